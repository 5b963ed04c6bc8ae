//! The SQL that a client sent, read from its protocol messages.

use std::collections::HashMap;

/// One connection's prepared statements, by name.
pub type Prepared = HashMap<String, String>;

#[derive(Debug)]
pub struct Statement {
    pub sql: String,
    /// If not, it was only prepared, as for the types of its columns.
    pub ran: bool,
}

#[derive(Debug, Default)]
pub struct Transcript {
    pub statements: Vec<Statement>,
}

impl Transcript {
    /// Adds the statement that a client's message prepares or runs, if any.
    pub fn note(&mut self, message: &[u8], prepared: &mut Prepared) {
        let mut strings = message[5..].split(|byte| *byte == 0);
        let mut next = || String::from_utf8_lossy(strings.next().expect("a string")).into_owned();
        match message[0] {
            b'Q' => self.push(next(), true),
            b'P' => {
                let name = next();
                let sql = next();
                prepared.insert(name, sql.clone());
                self.push(sql, false);
            }
            b'B' => {
                let _portal = next();
                let sql = prepared[&next()].clone();
                self.statements.pop_if(|last| !last.ran && last.sql == sql);
                self.push(sql, true);
            }
            _ => {}
        }
    }

    fn push(&mut self, sql: String, ran: bool) {
        self.statements.push(Statement { sql, ran });
    }
}
