//! A bare table that is filled with a partition's rows, and then becomes that partition.

use super::copy;
use crate::error::Result;
use crate::plan::changes::Changes;
use crate::plan::dml::slice::Slice;
use crate::plan::logical::LogicalWrite;
use crate::plan::program::Program;
use crate::plan::routing::Route;
use crate::plan::sequences;
use crate::plan::step::{Effect, InPlan, Relayed, Step};
use crate::report::Method;
use crate::source::feed::CopyFormat;
use crate::sql::{
    self, AnalyzeAll, CloneIndexes, CopyDefaults, CreateLike, CreatePartition, Delete, Do, Expr,
    MoveRows, OneRow,
};
use crate::syntax::lexer;
use crate::syntax::name::{Ident, Literal, TableName, stable_hash};
use crate::table::{Column, Key, Node, PartitionStrategy, Table};

pub(super) const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "ctid", "xmin", "xmax", "cmin", "cmax"];

#[derive(Clone)]
pub(crate) struct LoadTable {
    pub name: TableName,
    /// The route of its rows.
    pub route: Route,
    /// Whether it replaces the partition that the route ends in. If not, that partition is new.
    pub is_swapped_in: bool,
}

impl LoadTable {
    /// Only one write at a time adds or swaps partitions of a table, so the name need not be
    /// random.
    pub fn new(table: &Table, route: Route, is_swapped_in: bool) -> Self {
        let hash = stable_hash(&format!("{} {:?}", table.name, route.values));
        let beside = if is_swapped_in {
            &table.tree.nodes[route.nodes[0]].name
        } else {
            &table.name
        };
        let name = TableName {
            schema: beside.schema.clone(),
            name: Ident::new(format!("pgwright_load_{hash:016x}")),
        };
        Self {
            name,
            route,
            is_swapped_in,
        }
    }

    /// The position in the tree of the partition that it becomes, once the tree has that.
    pub fn leaf(&self) -> usize {
        self.route.nodes[0]
    }

    /// Makes it like the partition that it replaces, or else like its parent, which may have
    /// constraints and generated columns of its own.
    pub fn create(&self, write: &LogicalWrite<'_>, root: &Table) -> Program<'static, ()> {
        let table = &self.name;
        let model = self.model(root);
        let like = &model.name;
        let access_method = model.storage.access_method.as_ref();
        let tablespace = model.storage.tablespace.as_ref();
        let sql = if self.is_swapped_in {
            CreateLike {
                table,
                like,
                access_method,
                tablespace,
            }
            .to_string()
        } else {
            CreatePartition {
                table,
                like,
                key: None,
                access_method,
                tablespace,
            }
            .to_string()
        };
        let create = Step::new("make a load table", sql, Effect::Define);
        // An insert takes the defaults of the table that it names, whatever the partition's are.
        let defaults = self.copy_defaults(write, root, &root.name);
        Program::of([create].into_iter().chain(defaults))
    }

    /// Once it is filled, gives it back the defaults that it was made with.
    pub fn restore_defaults(&self, write: &LogicalWrite<'_>, root: &Table) -> Option<Step> {
        self.copy_defaults(write, root, &self.model(root).name)
    }

    /// `None` if no row takes a default, or the load table was made like the root.
    fn copy_defaults(
        &self,
        write: &LogicalWrite<'_>,
        root: &Table,
        from: &TableName,
    ) -> Option<Step> {
        if self.model(root).parent.is_none() || write.absent_columns().next().is_none() {
            return None;
        }
        Some(self.take_defaults_of(from))
    }

    pub(super) fn take_defaults_of(&self, from: &TableName) -> Step {
        let body = CopyDefaults {
            table: &as_text(&self.name),
            model: &as_text(from),
        };
        let purpose = format!("give the load table the defaults of {}", from.plainly());
        do_block(purpose, body)
    }

    /// Builds the indexes of `model`. If it is to replace that, it gets its other properties too.
    pub(super) fn clone_indexes(&self, model: &TableName) -> Step {
        let body = CloneIndexes {
            model: &as_text(model),
            load_table: &as_text(&self.name),
            replaces_model: self.is_swapped_in,
        };
        let purpose = format!("give the load table the indexes of {}", model.plainly());
        do_block(purpose, body)
    }

    /// The table that it is made like. While rows are streamed, the route of a new partition still
    /// ends above it, at the last table that exists.
    pub(super) fn model<'t>(&self, root: &'t Table) -> &'t Node {
        let end = &root.tree.nodes[self.route.nodes[0]];
        match end.parent {
            Some(parent) if end.key.is_none() && !self.is_swapped_in => &root.tree.nodes[parent],
            _ => end,
        }
    }
}

/// Makes the load tables, and moves their rows out of `staging`. Returns what those rows
/// mean for the table's sequences, and how many they were.
pub(crate) fn fill_from_staging(
    write: &LogicalWrite<'_>,
    table: &Table,
    staging: &TableName,
    load_tables: &[LoadTable],
) -> Result<Program<'static, (Changes, u64)>> {
    if load_tables.is_empty() {
        return Ok(Program::ready((Changes::default(), 0)));
    }
    let mut programs = Vec::new();
    for load_table in load_tables {
        let slice = Slice::of(table, load_table.leaf(), &load_table.route.values)?;
        let rows = Relayed {
            staging: staging.clone(),
            columns: write.columns.stored.clone(),
            condition: slice.condition(table),
        };
        let fill = if load_table.is_swapped_in {
            move_frozen(write, &load_table.name, rows)
        } else {
            move_on_server(&load_table.name, &rows)
        };
        programs.push(load_table.create(write, table).then(fill));
    }
    let moved = Program::all(programs).map(|moved| moved.iter().sum());
    Ok(sequences::edges(write, table, staging).zip(moved))
}

fn move_on_server(load_table: &TableName, rows: &Relayed) -> Program<'static, u64> {
    let sql = MoveRows {
        staging: &rows.staging,
        load_table,
        columns: &rows.columns,
        condition: &rows.condition,
    };
    let step = Step::new("move rows to the load table", sql, Effect::Write);
    Program::count(step.in_plan(InPlan::RunsInstead(unstage(rows))), 0, Ok)
}

fn move_frozen(
    write: &LogicalWrite<'_>,
    load_table: &TableName,
    rows: Relayed,
) -> Program<'static, u64> {
    let unstage = Step::new(
        "take those rows out of the staging table",
        unstage(&rows),
        Effect::Scratch,
    );
    Program::from(relay(write, load_table, rows)).then(Program::count(unstage, 0, Ok))
}

/// Loads `rows` frozen, which makes them visible to every snapshot. One that is older than the swap
/// would else find neither them nor the rows that they replace.
pub(super) fn relay(write: &LogicalWrite<'_>, load_table: &TableName, rows: Relayed) -> Step {
    let format = CopyFormat::Text;
    let sql = copy::statement(write, load_table, &rows.columns, Method::Swap, format);
    let purpose = "copy staged rows through the client to the load table";
    Step::new(purpose, sql, Effect::Relay(rows))
}

fn unstage(rows: &Relayed) -> String {
    let delete = Delete {
        table: &rows.staging,
        condition: Some(&rows.condition),
    };
    delete.to_string()
}

pub(super) fn as_text(table: &TableName) -> Expr {
    Expr::literal(&table.to_string())
}

pub(super) fn do_block(purpose: impl Into<String>, body: impl ToString) -> Step {
    let body = Literal(&body.to_string());
    Step::new(purpose, Do { body }, Effect::Define)
}

pub(super) fn analyze(table: &TableName) -> Step {
    Step::new("gather statistics", AnalyzeAll { table }, Effect::Define)
}

/// The rows of a partition or a load table that the predicate must be tried on. One stands for all
/// if it reads only columns that are the same throughout.
pub(super) fn sample_rows(table: &Table, scope: &Expr, rows: &TableName) -> Expr {
    if varies_within_partition(table, scope) {
        rows.into()
    } else {
        Expr::trusted(OneRow { table: rows }.to_string())
    }
}

fn varies_within_partition(table: &Table, scope: &Expr) -> bool {
    let sql = scope.to_string();
    let is_fixed = |column: &Column| {
        let lists_it = |key: &Key| {
            key.strategy == PartitionStrategy::List
                && key.parts[0].column.as_ref() == Some(&column.name)
        };
        column.equal_means_identical() && table.tree.keys.iter().any(lists_it)
    };
    // The table's own name may stand for the whole row.
    let mut whole_row = SYSTEM_COLUMNS.into_iter().chain([table.name.name.as_str()]);
    whole_row.any(|name| lexer::mentions(&sql, name))
        || table
            .columns
            .iter()
            .any(|column| !is_fixed(column) && column.appears_in(&sql))
}

/// These rows with the number that a check expects them to have.
pub(super) fn numbered(rows: &Expr) -> Expr {
    sql::subquery(
        &[Expr::word("0::int8 AS pgwright_row, *")],
        Some(&rows.named("loaded")),
        None,
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures::days;

    #[test]
    fn one_row_stands_for_a_partition_only_if_the_predicate_reads_just_its_key() {
        let varies = |sql: &str| varies_within_partition(&days(), &Expr::trusted(sql));
        assert!(!varies("day = 1 AND 'v' <> 'valid' /* id */"));
        for sql in [
            "day = 1 AND V = 'a'",
            "t IS NOT NULL",
            "xmin <> '0'",
            "\"id\" > 0",
        ] {
            assert!(varies(sql), "{sql}");
        }
    }
}
