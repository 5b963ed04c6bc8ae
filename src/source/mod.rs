//! Where rows come from.

pub(crate) mod feed;

use postgres_types::ToSql;

use feed::Feed;

/// The rows of a write.
pub struct Source<'a>(pub(crate) Input<'a>);

pub(crate) enum Input<'a> {
    Query(Query<'a>),
    Feed(Box<dyn Feed + 'a>),
}

pub(crate) struct Query<'a> {
    pub sql: String,
    pub params: Vec<&'a (dyn ToSql + Sync)>,
}

impl<'a> Source<'a> {
    /// The result of a SQL query, which runs on the server with `params` bound to `$1`, `$2` and so on.
    ///
    /// It sees the database as it was before this write, the target included.
    pub fn query(sql: impl Into<String>, params: &[&'a (dyn ToSql + Sync)]) -> Self {
        Self(Input::Query(Query { sql: sql.into(), params: params.to_vec() }))
    }
}
