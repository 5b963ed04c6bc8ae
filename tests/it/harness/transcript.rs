//! The SQL that a client sent, read from its protocol messages.

use std::collections::{BTreeSet, HashMap};

/// One connection's prepared statements, by name.
pub type Prepared = HashMap<String, String>;

#[derive(Debug)]
pub struct Statement {
    pub sql: String,
    /// If not, it was only prepared, as for the types of its columns.
    pub ran: bool,
}

/// A way to write that is faster than staging the rows for the mode's own statements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FastPath {
    DirectCopy,
    /// The client copies rows into a load table.
    RoutedOnClient,
    /// The server moves staged rows into a load table.
    MovedOnServer,
    /// The client reads staged rows back, to copy them into a load table frozen.
    Relayed,
    Attach,
    Swap,
    /// The write sees how much of a partition a keyed mode changes, to swap it.
    Rewrite,
    /// Another connection makes a load table.
    Job,
    /// The client reads the table's rows, to compare them with the input's.
    ReadBack,
    /// It has found identical ones, and left them out.
    LeftOut,
    LargeUpsert,
    SmallWrite,
}

impl Statement {
    /// The fast path that alone sends such a statement, for a table in the schema `public`.
    fn fast_path(&self) -> Option<FastPath> {
        let has = |words: &str| self.sql.contains(words);
        let opens = |words: &str| self.sql.starts_with(words);
        let names_load_table = has("pgwright_load_");
        if opens("COPY (SELECT target.") {
            Some(FastPath::ReadBack)
        } else if opens("SELECT count(*)") && has("pgwright_keys_") {
            Some(FastPath::LeftOut)
        } else if opens("COPY (SELECT ") && has("ctid >=") {
            Some(FastPath::Relayed)
        } else if has("GROUP BY xmin") {
            Some(FastPath::Rewrite)
        } else if opens(r#"COPY "public"."pgwright_job_"#) {
            Some(FastPath::Job)
        } else if names_load_table && opens("COPY ") {
            Some(FastPath::RoutedOnClient)
        } else if names_load_table && has("WITH moved AS ") {
            Some(FastPath::MovedOnServer)
        } else if names_load_table && has("DROP TABLE %s") {
            Some(FastPath::Swap)
        } else if names_load_table && has(" RENAME TO ") {
            Some(FastPath::Attach)
        } else if opens(r#"COPY "public"."#) {
            Some(FastPath::DirectCopy)
        } else if opens("WITH updated AS ") && has("pgwright_rest") {
            Some(FastPath::LargeUpsert)
        } else if has(r#"INSERT INTO "public"."#) && has("unnest($") {
            Some(FastPath::SmallWrite)
        } else {
            None
        }
    }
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

    /// The fast paths that the statements show.
    pub fn fast_paths(&self) -> BTreeSet<FastPath> {
        let ran = self.statements.iter().filter(|statement| statement.ran);
        ran.filter_map(Statement::fast_path).collect()
    }

    fn push(&mut self, sql: String, ran: bool) {
        self.statements.push(Statement { sql, ran });
    }
}
