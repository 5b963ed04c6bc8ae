//! A field of a Rust row that may be left out.

use std::sync::LazyLock;

use bytes::BytesMut;
use postgres_types::{Format, IsNull, Kind, ToSql, Type, to_sql_checked};
use serde::{Deserialize, Deserializer};

use crate::error::Cause;

/// A field that a row may leave unset, as the body of a PATCH request does.
///
/// Under [`Load::sparse`](crate::Load::sparse), an unset field takes the column's default in a row
/// that is inserted, and is left alone in a row that is updated. Any other write refuses it.
///
/// Unset is not NULL: a `Maybe<Option<T>>` can be either. With serde, mark the field
/// `#[serde(default)]`, so that a missing key is `Unset`.
///
/// ```
/// use pgwright::{Maybe, record};
///
/// #[derive(serde::Deserialize)]
/// struct Patch {
///     id: i64,
///     #[serde(default)]
///     status: Maybe<String>,
///     #[serde(default)]
///     note: Maybe<Option<String>>,
/// }
/// record!(Patch { id, status, note });
///
/// let patch: Patch = serde_json::from_str(r#"{"id": 7, "note": null}"#)?;
/// assert_eq!(patch.status, Maybe::Unset);
/// assert_eq!(patch.note, Maybe::Set(None));
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Maybe<T> {
    /// The row says nothing about this column.
    #[default]
    Unset,
    /// The column gets this value.
    Set(T),
}

impl<T> From<T> for Maybe<T> {
    fn from(value: T) -> Self {
        Self::Set(value)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Maybe<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Serde reads a missing key as `None` for a bare `Option`. A forgotten `#[serde(default)]`
        // would then erase the column. Inside a newtype, a missing key is an error.
        #[derive(Deserialize)]
        struct Given<T>(T);

        Given::deserialize(deserializer).map(|Given(value)| Self::Set(value))
    }
}

/// `Unset` cannot be sent as a statement's parameter, and fails there.
impl<T: ToSql> ToSql for Maybe<T> {
    fn to_sql(&self, to: &Type, out: &mut BytesMut) -> Result<IsNull, Cause> {
        match self {
            Self::Unset => Err(Box::new(IsUnset)),
            Self::Set(value) => value.to_sql(to, out),
        }
    }

    fn accepts(to: &Type) -> bool {
        match to.name() {
            ACCEPTED => true,
            REFUSED => false,
            _ => T::accepts(to),
        }
    }

    fn encode_format(&self, to: &Type) -> Format {
        match self {
            Self::Unset => Format::Binary,
            Self::Set(value) => value.encode_format(to),
        }
    }

    to_sql_checked!();
}

/// How `to_sql` says that there is no value.
#[derive(Debug, thiserror::Error)]
#[error("`Maybe::Unset` has no value, and can only be a whole field of a record")]
pub(super) struct IsUnset;

// A field is known only as some `ToSql`. These name two made-up types that only `Maybe` tells
// apart. One would not do, because a dynamic value accepts every type.
const ACCEPTED: &str = "pgwright: may be unset";
const REFUSED: &str = "pgwright: is always set";

/// Whether the Rust type with this `ToSql::accepts` is a `Maybe`, or a pointer to one.
pub(super) fn may_be_unset(accepts: fn(&Type) -> bool) -> bool {
    static PROBES: LazyLock<[Type; 2]> = LazyLock::new(|| {
        [ACCEPTED, REFUSED].map(|name| Type::new(name.to_owned(), 0, Kind::Pseudo, String::new()))
    });
    let [accepted, refused] = &*PROBES;
    accepts(accepted) && !accepts(refused)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_field_may_be_unset() {
        assert!(may_be_unset(Maybe::<Option<String>>::accepts));
        assert!(may_be_unset(<&Maybe<i32>>::accepts));
        assert!(!may_be_unset(Option::<String>::accepts));
        assert!(!may_be_unset(Vec::<Maybe<i32>>::accepts));
        assert!(!may_be_unset(|_| true));
    }

    #[test]
    fn a_missing_key_is_never_taken_for_null() {
        #[derive(Debug, Deserialize)]
        struct Forgetful {
            note: Maybe<Option<String>>,
        }
        let read = serde_json::from_str::<Forgetful>;
        assert_eq!(read(r#"{"note": null}"#).unwrap().note, Maybe::Set(None));
        assert!(read("{}").unwrap_err().to_string().contains("missing"));
    }
}
