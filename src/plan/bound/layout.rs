//! How an input's columns are laid out in array parameters.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use postgres_types::{Kind, Type};

use super::parameters::FIRST_ARRAY;
use crate::plan::logical::LogicalWrite;
use crate::sql::Expr;
use crate::table::Column;

pub(crate) struct Layout {
    pub arrays: Vec<Array>,
    /// The subquery that gives the rows, as a staging table would have them.
    pub rows: Expr,
}

/// It has an element for each row.
pub(crate) struct Array {
    pub ty: Type,
    pub element_oid: u32,
    pub element: Element,
}

pub(crate) enum Element {
    /// The value at this position in the input.
    Value(usize),
    /// A row of the table's own type. Each field is its type's oid, and the position of its value
    /// unless it is left NULL.
    ///
    /// This carries the columns that an array of their own would not: `unnest` flattens an array of
    /// arrays, and a cast to `varchar(3)` cuts a value where COPY refuses it.
    Row(Vec<(u32, Option<usize>)>),
}

#[derive(askama::Template)]
#[template(path = "bound/rows.sql")]
struct Unnest {
    columns: Vec<Expr>,
    parameters: Range<usize>,
}

impl Layout {
    /// `None` if a column has no array of its own, and the table's row type cannot carry it.
    pub fn of(write: &LogicalWrite<'_>) -> Option<Self> {
        let input = &write.columns.input;
        let unnested = |at: usize| Expr::trusted(format!("array{}", FIRST_ARRAY + at));
        let own_arrays = input.iter().filter_map(array_of).count();
        let mut arrays = Vec::new();
        let mut columns = Vec::new();
        for (at, column) in input.iter().enumerate() {
            let value = match array_of(column) {
                Some(ty) => {
                    arrays.push(Array {
                        ty,
                        element_oid: column.ty.wire.oid(),
                        element: Element::Value(at),
                    });
                    unnested(arrays.len() - 1)
                }
                None if write.stores(&column.name) => {
                    Expr::field(unnested(own_arrays).parenthesized(), &column.name)
                }
                None => return None,
            };
            columns.push(value.named(&column.name));
        }
        if own_arrays < input.len() {
            arrays.push(array_of_rows(write)?);
        }
        let parameters = FIRST_ARRAY..FIRST_ARRAY + arrays.len();
        let rows = Expr::trusted(
            Unnest {
                columns,
                parameters,
            }
            .to_string(),
        );
        Some(Self { arrays, rows })
    }
}

/// `None` if a domain would refuse the NULL that stands for a column which the input lacks.
fn array_of_rows(write: &LogicalWrite<'_>) -> Option<Array> {
    let table = write.table();
    let refuses_null = |column: &Column| {
        let is_domain = matches!(column.ty.wire.kind(), Kind::Domain(_));
        is_domain && column.traits.not_null && !write.stores(&column.name)
    };
    if table.columns.iter().any(refuses_null) {
        return None;
    }
    let field = |column: &Column| {
        let is_carried = |given: &Column| given.name == column.name && write.stores(&given.name);
        let position = write.columns.input.iter().position(is_carried);
        let position = position.filter(|at| array_of(&write.columns.input[*at]).is_none());
        (column.ty.wire.oid(), position)
    };
    let (element_oid, array_oid) = table.traits.row_types;
    Some(Array {
        ty: Type::new(String::new(), array_oid, Kind::Simple, String::new()),
        element_oid,
        element: Element::Row(table.columns.iter().map(field).collect()),
    })
}

/// The built-in array that holds the column's values just as the column would.
fn array_of(column: &Column) -> Option<Type> {
    static ARRAYS: LazyLock<HashMap<u32, Type>> = LazyLock::new(|| {
        let built_in = (1..10_000).filter_map(Type::from_oid);
        let by_element = |array: Type| match array.kind() {
            // `int2vector` counts as an array too.
            Kind::Array(element) if array.name().starts_with('_') => Some((element.oid(), array)),
            _ => None,
        };
        built_in.filter_map(by_element).collect()
    });
    if column.ty.modifier >= 0 || column.traits.collation.is_some() {
        return None;
    }
    ARRAYS.get(&column.ty.wire.oid()).cloned()
}
