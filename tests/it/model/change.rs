//! The rows that a write returns, in the model's terms.

use chrono::{DateTime, Utc};
use pgwright::{Action, Report, ReturnedRow};

use super::oracle::{Change, Expected};
use super::row::{Cell, Col, Row, STORED, instant};
use super::write::Returning;

/// A report's changes, sorted.
pub fn found(report: &Report, expected: &Expected, returning: Option<&Returning>) -> Vec<Change> {
    let columns = columns(returning);
    let change = |change: &pgwright::Change| {
        let old = change.old_row().map(|row| read(row, columns));
        let new = change.new_row().map(|row| read(row, columns));
        let action = match (old, new) {
            (None, _) => Action::Insert,
            (_, None) => Action::Delete,
            _ => Action::Update,
        };
        assert_eq!(change.action(), action);
        Change {
            row: change
                .row()
                .map(|row| *expected.stand_ins.get(&row).unwrap_or(&row)),
            old,
            new,
        }
    };
    let mut changes: Vec<Change> = report.changes().iter().map(change).collect();
    changes.sort();
    changes
}

/// The changes that the report must list, sorted.
pub fn wanted(report: &Report, expected: &Expected, returning: Option<&Returning>) -> Vec<Change> {
    let columns = columns(returning);
    let cut = |row: Row| row_of(columns, |column| column.of(&row));
    let cut = |change: &Change| Change {
        row: change.row,
        old: change.old.map(cut),
        new: change.new.map(cut),
    };
    let most = match returning {
        None => 0,
        Some(Returning::Columns(_)) => usize::MAX,
        Some(Returning::Diff(most)) => *most,
    };
    // A diff may end among the changes of one input row, and then lists any of them.
    let mut listed = found(report, expected, returning);
    let mut ranked = Vec::new();
    for change in expected.changes.iter().map(cut) {
        let at = listed.iter().position(|other| *other == change);
        let is_left_out = at.map(|at| listed.remove(at)).is_none();
        ranked.push((change.row, is_left_out, change));
    }
    ranked.sort();
    let mut changes: Vec<Change> = ranked
        .iter()
        .take(most)
        .map(|(.., change)| *change)
        .collect();
    changes.sort();
    changes
}

fn columns(returning: Option<&Returning>) -> &[Col] {
    match returning {
        Some(Returning::Columns(columns)) => columns,
        _ => &STORED,
    }
}

fn row_of(columns: &[Col], cell: impl Fn(Col) -> Cell) -> Row {
    let mut row = [None; 7];
    for column in columns {
        row[*column as usize] = cell(*column);
    }
    row
}

fn read(row: &ReturnedRow, columns: &[Col]) -> Row {
    assert_eq!(row.values().count(), columns.len(), "{row:?}");
    row_of(columns, |column| {
        let name = column.name();
        if column == Col::Ts {
            let time: Option<DateTime<Utc>> = row.get(name).expect("a time");
            return time.map(|time| ((time - instant(0)).num_hours() / 12) as i32);
        }
        let text = row.text(name).expect("a text");
        let cell = text.map(|text| text.parse().expect("a number"));
        if column.sql_type() == "int" {
            assert_eq!(row.get::<Cell>(name).expect("a number"), cell);
        }
        cell
    })
}
