//! Rust structs as rows.

use postgres_types::{ToSql, Type};

use super::feed::{Declared, SourceColumn};
use super::row_writer::RowWriter;
use super::rust_type;
use crate::error::Result;

/// A struct whose fields are the columns of a row. Implement it with `#[derive(Record)]`, which
/// needs the feature `derive`, or with [`record!`](crate::record).
///
/// ```
/// # use pgwright::*;
/// struct Order { id: i64 }
/// record!(Order { id });
/// fn columns<R: Record>(_: &[R]) -> Schema {
///     Schema::of::<R>()
/// }
/// let schema = columns(&[Order { id: 1 }]);
/// ```
#[diagnostic::on_unimplemented(
    note = "add `#[derive(pgwright::Record)]` to the struct, or list its fields with `pgwright::record!`"
)]
pub trait Record {
    #[doc(hidden)]
    fn fields() -> Vec<Field>;

    /// Writes one value for each of `fields`, in their order.
    #[doc(hidden)]
    fn write(&self, row: &mut RowWriter) -> Result<()>;
}

impl<R: Record> Record for &R {
    fn fields() -> Vec<Field> {
        R::fields()
    }

    fn write(&self, row: &mut RowWriter) -> Result<()> {
        R::write(self, row)
    }
}

/// Makes a struct a [`Record`](crate::Record), so that it can be written as a row. With the feature
/// `derive`, `#[derive(Record)]` does the same.
///
/// List every field. Each may have any type that is [`ToSql`](postgres_types::ToSql), and `None` is
/// NULL.
///
/// | Entry | Meaning |
/// |---|---|
/// | `id` | The column `id`. A new table gives it the natural type: `bigint` for an `i64`. |
/// | `amount: "numeric(12,2)"` | The same, with the column's type stated. |
/// | `dt as "Order Date"` | Another name for the column. A type may follow. |
/// | `cache: skip` | Not written. It need not be `ToSql`. |
///
/// A string also fits an enum, `uuid`, `json` or `jsonb` column, and a domain counts as its base
/// type. The same goes for the elements of an array.
///
/// ```
/// struct Order<'a> {
///     id: i64,
///     r#type: &'a str,
///     note: Option<String>,
///     seen: std::time::Instant,
/// }
/// pgwright::record!(Order<'a> { id, r#type: "varchar(10)", note as "Order Note", seen: skip });
/// ```
///
/// A field that is added to the struct and forgotten here does not compile:
///
/// ```compile_fail,E0063
/// struct Order { id: i64, note: String }
/// pgwright::record!(Order { id });
/// ```
#[macro_export]
macro_rules! record {
    ($name:ident<'_> { $($fields:tt)* }) => {
        $crate::__record!(@impl [] $name<'_> { $($fields)* });
    };
    ($name:ident<$($lifetime:lifetime),+> { $($fields:tt)* }) => {
        $crate::__record!(@impl [$($lifetime),+] $name<$($lifetime),+> { $($fields)* });
    };
    ($type:ty { $($fields:tt)* }) => {
        $crate::__record!(@impl [] $type { $($fields)* });
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __record {
    (@impl [$($lifetime:lifetime),*] $type:ty {
        $($field:ident $(as $column:literal)? $(: $how:tt)?),+ $(,)?
    }) => {
        impl<$($lifetime),*> $crate::Record for $type {
            fn fields() -> ::std::vec::Vec<$crate::__private::Field> {
                // Never called: it is here so that the compiler names any field that was left out.
                let _ = || Self { $($field: $crate::__private::any_value()),+ };
                let fields = [$($crate::__record!(@field $field [$($column)?] $($how)?)),+];
                ::std::iter::Iterator::collect(::std::iter::Iterator::flatten(
                    ::std::iter::IntoIterator::into_iter(fields),
                ))
            }

            fn write(&self, row: &mut $crate::__private::RowWriter) -> $crate::Result<()> {
                $($crate::__record!(@write row, &self.$field, $($how)?);)+
                ::std::result::Result::Ok(())
            }
        }
    };
    (@field $field:ident [] skip) => {
        ::std::option::Option::None
    };
    (@field $field:ident [$($column:literal)?] $($stated:literal)?) => {
        ::std::option::Option::Some(
            $crate::__private::Field::new(::std::stringify!($field), |row: &Self| &row.$field)
                $(.named($column))?
                $(.stated($stated))?
        )
    };
    (@write $row:ident, $value:expr, skip) => {
        let _ = $value;
    };
    (@write $row:ident, $value:expr, $($stated:literal)?) => {
        $row.value($value)?
    };
}

/// One field of a record.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub(super) name: &'static str,
    stated: Option<&'static str>,
    pub(super) accepts: fn(&Type) -> bool,
    fits: fn(&Type) -> bool,
}

impl Field {
    /// The getter is never called. It tells the field's type, which the macro cannot name.
    pub fn new<R, T: ToSql>(identifier: &'static str, _getter: fn(&R) -> &T) -> Self {
        Self {
            name: identifier.strip_prefix("r#").unwrap_or(identifier),
            stated: None,
            accepts: T::accepts,
            fits: |wire| rust_type::encoded_as(T::accepts, wire).is_some(),
        }
    }

    /// Names the column.
    pub fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// States the column's type.
    pub fn stated(self, stated: &'static str) -> Self {
        Self {
            stated: Some(stated),
            ..self
        }
    }
}

/// Stands for a value of any type, in code that is only type-checked.
pub fn any_value<T>() -> T {
    unreachable!("record! never calls this")
}

pub(crate) fn columns_of<R: Record>() -> Vec<SourceColumn> {
    let column = |field: Field| SourceColumn {
        name: field.name.to_owned(),
        declared: Declared::Rust {
            fits: field.fits,
            stated: field.stated,
            natural: rust_type::natural(field.accepts),
        },
    };
    R::fields().into_iter().map(column).collect()
}
