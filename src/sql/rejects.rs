//! The statements that find bad rows among the staged ones, and set them aside.

use askama::Template;

use super::{Expr, templates};
use crate::syntax::name::{Ident, TableName};

templates! {
    /// Removes the bad rows, and returns the number, the reason and the values of so many.
    TakeOut "rejects/take_out.sql" { staging: &'a TableName, is_bad: &'a Expr, reason: &'a Expr, limit: u64 }
    LacksParent "rejects/lacks_parent.sql" { table: &'a TableName, only: bool, matches: &'a Expr }
    /// The body of a DO block that converts rows one by one, and moves up to `limit` that fail to
    /// `faults`. Each column comes with the start of its reasons, and its SQL if it is derived. The
    /// other rows go `to` their table if it `inserts`.
    Sieve "rejects/sieve.sql" {
        from: &'a TableName,
        to: &'a TableName,
        faults: &'a TableName,
        columns: &'a [(&'a Ident, Expr, Option<&'a Expr>)],
        limit: u64,
        inserts: bool,
    }
    ReadFaults "rejects/read_faults.sql" { faults: &'a TableName }
    /// Makes a JSON object of its parameters, under these names.
    ShowRow "rejects/show.sql" { names: &'a [Expr] }
    CreateRejects "rejects/create.sql" { table: &'a TableName }
    InsertRejects "rejects/insert.sql" { table: &'a TableName, columns: &'a [&'a str] }
}
