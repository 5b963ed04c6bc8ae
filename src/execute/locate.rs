//! Says where in the source a value that COPY rejected came from.

use postgres_types::Type;

use super::fields::{Encoded, binary_field, text_field};
use super::packer::{Parcel, Places};
use super::session::Session;
use crate::error::{Error, ErrorKind};
use crate::source::feed::CopyFormat;
use crate::source::shown;
use crate::syntax::name::TableName;
use crate::table::Column;

/// Restates the server's refusal of a value in terms of the source.
pub(super) async fn locate(
    session: &Session<'_>,
    error: Error,
    table: &TableName,
    columns: &[Column],
    parcel: &Parcel,
    places: &Places,
    savepoint: &str,
) -> Error {
    let about_a_value = matches!(error.kind(), ErrorKind::Database | ErrorKind::Constraint)
        && !error.in_class("53")
        && !error.in_class("57");
    // Such as `COPY t, line 3, column c: "x"`, in the server's language.
    let context = error
        .server()
        .and_then(|server| server.where_()?.split_once(table.name.as_str()));
    let Some((_, context)) = context.filter(|_| about_a_value) else {
        return error;
    };
    let context = context.trim_start_matches(|c: char| !c.is_ascii_digit());
    let rest = context.trim_start_matches(|c: char| c.is_ascii_digit());
    let line = context[..context.len() - rest.len()]
        .parse::<usize>()
        .unwrap_or_default();
    let Some(&(start, number)) = parcel.rows.get(line.wrapping_sub(1)) else {
        return error;
    };

    let mut place = places.name(number);
    let named = rest
        .trim_start_matches([',', ' '])
        .split_once(' ')
        .map_or("", |(_, name)| name);
    let candidates = columns
        .iter()
        .enumerate()
        .filter(|(_, column)| named.starts_with(column.name.as_str()));
    let Some((at, column)) = candidates.max_by_key(|(_, column)| column.name.as_str().len()) else {
        return error
            .advise(ErrorKind::InvalidInput, "Correct the row")
            .at(place);
    };
    place = format!("{place}, column {}", column.name);
    let row = &parcel.data[start..];
    let value = match parcel.format {
        CopyFormat::Text => text_field(row, at + 1),
        CopyFormat::Binary => {
            binary_text(session, binary_field(row, at + 1), column, savepoint).await
        }
    };
    let message = match value.as_deref().map(shown) {
        Some(value) if error.to_string().contains(&value) => format!("{place}: {error}"),
        value => format!(
            "{place}: {} does not fit {}: {error}",
            value.as_deref().unwrap_or("the value"),
            column.ty.name
        ),
    };
    error.restated(ErrorKind::InvalidInput, message)
}

/// The text of a binary value. The server reads it without the modifier or domain that refused it.
async fn binary_text(
    session: &Session<'_>,
    field: Option<&[u8]>,
    column: &Column,
    savepoint: &str,
) -> Option<String> {
    let (field, base) = (field?, column.ty.base());
    let is_text = matches!(
        *base,
        Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::JSON | Type::JSONB
    ) || matches!(base.kind(), postgres_types::Kind::Enum(_));
    if is_text {
        return Some(
            String::from_utf8_lossy(&field[usize::from(*base == Type::JSONB).min(field.len())..])
                .into_owned(),
        );
    }
    session.undo(savepoint).await.ok()?;
    let row = session
        .client
        .query_typed_one(
            crate::sql::fixed!("stage/show.sql"),
            &[(&Encoded(field), base.clone())],
        )
        .await;
    row.ok()?.try_get(0).ok()
}
