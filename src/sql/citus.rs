//! The statements in `templates/citus/`.

use askama::Template;

use super::{Expr, templates};
use crate::syntax::name::{Ident, Literal, TableName};

templates! {
    /// Makes a reference table if there is no `column`.
    Distribute "citus/distribute.sql" {
        table: Literal<'a>,
        column: Option<Literal<'a>>,
        peer: Option<Literal<'a>>,
        shards: Option<u32>,
    }
    CreateUnlogged "citus/create.sql" { table: &'a TableName, columns: &'a [Expr] }
    Classify "citus/classify.sql" {
        changes: &'a TableName,
        columns: &'a [Expr],
        staging: &'a TableName,
        join: &'static str,
        target: &'a Expr,
        on: &'a Expr,
        keep: &'a Expr,
    }
    KeepOneMatch "citus/keep_one_match.sql" {
        changes: &'a TableName,
        staging: &'a TableName,
        address: &'a [Ident],
        order: &'a [Expr],
        same_shard: &'a Expr,
    }
    Delete "citus/delete.sql" {
        table: &'a TableName,
        alias: &'a Ident,
        rows: Option<&'a Expr>,
        condition: &'a Expr,
    }
    Update "citus/update.sql" {
        table: &'a TableName,
        set: &'a [(Ident, Expr)],
        changes: &'a TableName,
        condition: &'a Expr,
    }
    /// The distinct values of `key`, as a subquery.
    Groups "citus/groups.sql" { staging: &'a TableName, key: &'a [Ident] }
}
