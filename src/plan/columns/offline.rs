//! Binds columns where there is no server to ask about types.

use super::binder::ColumnBinder;
use super::map::ColumnMap;
use crate::error::Result;
use crate::syntax::lexer;
use crate::syntax::name::{Ident, TableName};
use crate::table::{Column, Table};

/// The words that end a column's type, in its definition.
const AFTER_TYPE: [&str; 10] = [
    "not",
    "null",
    "default",
    "primary",
    "unique",
    "check",
    "references",
    "generated",
    "collate",
    "constraint",
];

/// Takes each type and definition to be what it seems to say.
pub(crate) fn assume_columns(mut binder: ColumnBinder<'_>, name: &TableName) -> Result<ColumnMap> {
    for (at, sql) in binder.name_types(Vec::new())? {
        binder.learn(at, &Column::assumed(Ident::new(""), &sql.to_string()));
    }
    binder.apply_zone();
    let defined = binder.definitions().map(|definitions| {
        let columns = definitions
            .iter()
            .filter_map(|sql| assume(&sql.to_string()));
        Table::planned(name.clone(), columns.collect())
    });
    binder.fit(name, defined.as_ref())
}

fn assume(definition: &str) -> Option<Column> {
    let (name, _, rest) = Ident::take(definition)?;
    let words = lexer::words(rest);
    let after_type = words
        .iter()
        .find(|(_, word)| AFTER_TYPE.contains(&word.as_str()));
    let type_sql = &rest[..after_type.map_or(rest.len(), |(at, _)| *at)];
    let mut column = Column::assumed(
        name,
        &type_sql.split_whitespace().collect::<Vec<_>>().join(" "),
    );
    // GENERATED ALWAYS AS is followed by an expression in brackets, or by IDENTITY.
    column.traits.generated = words.windows(2).any(|pair| {
        let (at, second) = &pair[1];
        pair[0].1 == "always"
            && second == "as"
            && rest[at + second.len()..].trim_start().starts_with('(')
    });
    Some(column)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_definition_is_read_by_its_words() {
        let cases = [
            ("n double  precision NOT NULL", "double precision", false),
            ("n int GENERATED ALWAYS AS(id + 1) STORED", "integer", true),
            ("n int GENERATED ALWAYS AS IDENTITY", "integer", false),
            ("n text DEFAULT 'always as (ever)'", "text", false),
        ];
        for (definition, type_name, generated) in cases {
            let column = assume(definition).unwrap();
            assert_eq!(
                (&*column.ty.name, column.traits.generated),
                (type_name, generated)
            );
        }
    }
}
