//! A field that a row may leave out.

/// A field that a row may leave out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Maybe<T> {
    /// The row says nothing about the column.
    #[default]
    Unset,
    /// The row gives this value.
    Set(T),
}
