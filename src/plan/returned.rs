//! The changed rows that come back: what a statement returns of each, and how that is read.

use postgres_types::{FromSql, Type};

use super::logical::LogicalWrite;
use super::rules::Deletes;
use super::wanted::Wanted;
use crate::error::{Error, ErrorKind, OptionName, Result, message};
use crate::report::{Change, Images, ReturnedRow, ReturnedValue};
use crate::sql::Expr;

/// Refuses a write that could not return all its changes, or not exactly.
pub(crate) fn check(write: &LogicalWrite<'_>) -> Result<()> {
    let option = match &write.wanted {
        None => return Ok(()),
        Some(wanted) if wanted.most.is_some() => OptionName::Diff,
        Some(_) => OptionName::Returning,
    };
    let (kind, why) = if write.is_distributed() {
        let why = "Citus writes rows in batches, and cannot say which input row each came from";
        (ErrorKind::UnsupportedTarget, why)
    } else if write.rules.deletes == Deletes::ByStatement {
        let why = "pgwright cannot follow the rows through the statements of scd2 or a custom mode";
        (ErrorKind::InvalidOptions, why)
    } else if write.load.target.reloads() {
        let why =
            "the rows that a pre-load flag removes cannot come back. Mode overwrite returns them";
        (ErrorKind::InvalidOptions, why)
    } else if write.context.is_script {
        (ErrorKind::InvalidOptions, "a script returns nothing")
    } else {
        return Ok(());
    };
    Err(Error::of(kind, message!("{} is refused: {why}", option)))
}

/// A change as one `bytea`, from its input row and its [images](Wanted::image). Changes sort by
/// their input rows.
pub(super) fn pack(row: Option<Expr>, old: Option<Expr>, new: Option<Expr>) -> Expr {
    let row = Expr::call("coalesce", row.into_iter().chain([Expr::number(0)]));
    let image = |image: Option<Expr>| image.unwrap_or(Expr::word("NULL").cast("bytea"));
    let record = Expr::call("ROW", [row.cast("int8"), image(old), image(new)]);
    Expr::call("record_send", [record]).named("pgwright_change")
}

pub(super) fn unpack(wanted: &Wanted, change: &[u8]) -> Result<Change> {
    read_change(wanted, change).ok_or_else(|| {
        let message = "the server returned a row in a form that pgwright cannot read";
        Error::new(ErrorKind::Database, message)
    })
}

/// Puts the changes of all the write's statements in order, and keeps as many as are wanted.
pub(crate) fn in_order(wanted: &Wanted, mut changes: Vec<Change>) -> Vec<Change> {
    changes.sort_by_key(Change::row);
    changes.truncate(wanted.most.unwrap_or(usize::MAX));
    changes
}

fn read_change(wanted: &Wanted, change: &[u8]) -> Option<Change> {
    let [row, old, new] = fields(change)?[..] else {
        return None;
    };
    let row = u64::from_be_bytes(row?.try_into().ok()?);
    let read = |image| read_image(wanted, image);
    let images = match (old, new) {
        (None, Some(new)) => Images::Inserted(read(new)?),
        (Some(old), None) => Images::Deleted(read(old)?),
        (old, new) => Images::Updated {
            old: read(old?)?,
            new: read(new?)?,
        },
    };
    Some(Change {
        row: (row > 0).then_some(row),
        images,
    })
}

fn read_image(wanted: &Wanted, image: &[u8]) -> Option<ReturnedRow> {
    let fields = fields(image)?;
    let (texts, binaries) = fields.split_first()?;
    let texts = Vec::<Option<String>>::from_sql(&Type::TEXT_ARRAY, (*texts)?).ok()?;
    let value = |(text, binary): (Option<String>, &Option<&[u8]>)| {
        Some(ReturnedValue {
            text: text?,
            binary: (*binary)?.to_vec(),
        })
    };
    Some(ReturnedRow {
        columns: wanted.columns.clone(),
        values: texts.into_iter().zip(binaries).map(value).collect(),
    })
}

/// A record in the binary format is a count, and then each field's type, length and bytes.
fn fields(record: &[u8]) -> Option<Vec<Option<&[u8]>>> {
    let mut rest = record.get(4..)?;
    let mut fields = Vec::new();
    while !rest.is_empty() {
        let (length, after) = rest.get(4..)?.split_first_chunk()?;
        let length = usize::try_from(i32::from_be_bytes(*length)).ok();
        let (field, after) = after.split_at_checked(length.unwrap_or(0))?;
        fields.push(length.map(|_| field));
        rest = after;
    }
    Some(fields)
}
