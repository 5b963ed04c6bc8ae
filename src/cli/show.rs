//! A table's description, for people.

use comfy_table::{CellAlignment, Table, presets};
use pgwright::{DescribedColumn, DescribedIndex, DescribedPartition, Description};

use crate::escape::printable;
use crate::text::{cell, counted, grouped};

/// A longer list of partitions keeps only its two ends.
const LISTED_PARTITIONS: usize = 50;

pub fn text(description: &Description) -> String {
    let columns = grid(
        ["column", "type", ""],
        description.columns().iter().map(column),
    );
    let mut sections = vec![headline(description), columns.trim_fmt()];
    if !description.indexes().is_empty() {
        let indexes = description.indexes().iter().map(index);
        sections.push(grid(["index", "on", ""], indexes).trim_fmt());
    }
    if !description.partitions().is_empty() {
        sections.push(partitions(description.partitions()));
    }
    sections.push(match description.first_rows() {
        [] => "No rows.".to_owned(),
        rows => {
            let header = description
                .columns()
                .iter()
                .map(|column| printable(column.name()));
            let rows = rows
                .iter()
                .map(|row| row.iter().map(|value| cell(value.as_deref())).collect());
            format!("First rows:\n{}", grid(header, rows).trim_fmt())
        }
    });
    sections.join("\n\n")
}

/// Aligned columns under a header, with no borders.
pub fn grid(
    header: impl IntoIterator<Item = impl ToString>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> Table {
    let header: Vec<String> = header.into_iter().map(|title| title.to_string()).collect();
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(header)
        .add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((2, 0));
    }
    table
}

fn headline(description: &Description) -> String {
    let mut facts = vec![counted(description.columns().len() as u64, "column")];
    if let Some(rows) = description.estimated_rows() {
        facts.push(format!("about {}", counted(rows, "row")));
    }
    if description.bytes() > 0 {
        facts.push(size(description.bytes()));
    }
    if let Some(column) = description.distribute_by() {
        facts.push(format!("distributed by {column}"));
    }
    if description.is_reference() {
        facts.push("a reference table".to_owned());
    }
    if !description.partition_by().is_empty() {
        let count = counted(description.partitions().len() as u64, "partition");
        facts.push(format!(
            "{count} by {}",
            description.partition_by().join(", ")
        ));
    }
    printable(&format!("{}: {}", description.table(), facts.join(", ")))
}

fn column(column: &DescribedColumn) -> Vec<String> {
    let note = match (column.in_primary_key(), column.is_nullable()) {
        (true, _) => "primary key",
        (false, false) => "not null",
        (false, true) => "",
    };
    [column.name(), column.type_name(), note]
        .map(printable)
        .into()
}

fn index(index: &DescribedIndex) -> Vec<String> {
    let definition = index.definition();
    let on = definition
        .split_once(" USING ")
        .map_or(definition, |(_, on)| on);
    let is_unique = definition.starts_with("CREATE UNIQUE");
    let note = if is_unique { "unique" } else { "" };
    [index.name(), on.trim_start_matches("btree "), note]
        .map(printable)
        .into()
}

fn partitions(all: &[DescribedPartition]) -> String {
    let row = |partition: &DescribedPartition| {
        vec![
            printable(&partition.bounds().join(", ")),
            partition
                .estimated_rows()
                .map_or_else(|| "?".to_owned(), grouped),
            size(partition.bytes()),
            printable(partition.name()),
        ]
    };
    let mut rows: Vec<Vec<String>> = all.iter().map(row).collect();
    if all.len() > LISTED_PARTITIONS {
        let hidden = LISTED_PARTITIONS / 2..all.len() - LISTED_PARTITIONS / 2;
        let note = format!(
            "... {} more (--json lists all)",
            grouped(hidden.len() as u64)
        );
        rows.splice(hidden, [vec![note]]);
    }
    let mut table = grid(["partition", "rows (est.)", "size", "table"], rows);
    for numbers in table.column_iter_mut().skip(1).take(2) {
        numbers.set_cell_alignment(CellAlignment::Right);
    }
    table.trim_fmt()
}

/// In the units of `pg_size_pretty`.
fn size(bytes: u64) -> String {
    let units = ["bytes", "kB", "MB", "GB", "TB"];
    let step = (bytes.checked_ilog(1024).unwrap_or(0) as usize).min(units.len() - 1);
    let decimals = usize::from(step > 1);
    format!(
        "{:.decimals$} {}",
        bytes as f64 / 1024_f64.powi(step as i32),
        units[step]
    )
}
