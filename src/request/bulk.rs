//! Whether a write may take the bulk methods.

/// When a write takes the bulk methods: direct COPY, attach and swap. The result is the same either
/// way.
///
/// A [`Writer`](crate::Writer) starts with what the variable `PGWRIGHT_BULK` says, `always` or
/// `never`, and with `Auto` if it says neither. A write in your own transaction has no `Writer`,
/// and follows the variable.
///
/// ```no_run
/// # use pgwright::*;
/// # async fn example() -> Result<()> {
/// let writer = Writer::connect("postgres://localhost/shop").await?.bulk(Bulk::Never);
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Bulk {
    /// When the input is large enough to gain from them.
    Auto,
    /// For an input of any size, wherever the table and the mode allow them.
    Always,
    /// Never. Every row is written by the mode's own statements.
    Never,
}

impl Bulk {
    pub(crate) fn from_environment() -> Self {
        match std::env::var("PGWRIGHT_BULK").as_deref() {
            Ok("always") => Self::Always,
            Ok("never") => Self::Never,
            _ => Self::Auto,
        }
    }
}
