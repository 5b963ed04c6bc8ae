//! Replaces each partition, or each group of rows with one key, that the input has rows for.

use super::operation::{Operation, of_input};
use crate::error::{Error, OptionName, Result, message};
use crate::plan::changes::Changes;
use crate::plan::citus;
use crate::plan::dml::operands::{Classified, Dml, Operands};
use crate::plan::dml::{insert, replace};
use crate::plan::locked::Sharing;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::{Obstacles, Reason};
use crate::plan::program::Program;
use crate::plan::rules::{Conditions, Deletes, KeyRule, ModeRules};
use crate::report::Method;
use crate::request::mode::Mode;
use crate::table::{Growth, PartitionStrategy};

pub(super) struct RecreatePartition;

impl Operation for RecreatePartition {
    fn rules(&self, _: &Mode) -> ModeRules {
        ModeRules {
            key: KeyRule::Groups,
            on_duplicate: None,
            keeps_first: false,
            conditions: Conditions::None,
            clauses: Vec::new(),
            deletes: Deletes::Groups,
            stores_rows: true,
            can_share: true,
            keeps_versions: false,
            own_columns: None,
        }
    }

    fn check(&self, write: &LogicalWrite<'_>) -> Result<()> {
        if !write.key.is_empty() {
            return Ok(());
        }
        let table = write.table();
        if table
            .tree
            .keys
            .iter()
            .all(|key| key.strategy == PartitionStrategy::Hash)
        {
            let name = table.name.plainly();
            let why = if table.tree.is_partitioned() {
                "is partitioned only by hash"
            } else {
                "has no partitions"
            };
            return Err(Error::invalid_options(message!(
                "{name} {why}, so recreate-partition needs {}: the columns whose values mark a \
                 group to replace",
                OptionName::Key
            )));
        }
        let absent = table
            .partition_columns()
            .into_iter()
            .find(|column| !write.stores(&column.name));
        if let Some(column) = absent.filter(|column| column.fills_itself()) {
            let column = &column.name;
            return Err(Error::invalid_options(message!(
                "recreate-partition needs the partition column {column} in the input, or {}",
                OptionName::Key
            )));
        }
        Ok(())
    }

    fn sharing(&self, write: &LogicalWrite<'_>) -> Sharing {
        let table = write.table();
        let stays_in_routes = write.key.is_empty() || write.key_fixes_partition_values(table);
        if table.tree.is_partitioned() && stays_in_routes {
            Sharing::ReplacesPartitions
        } else {
            Sharing::Exclusive
        }
    }

    fn obstacles(&self, write: &LogicalWrite<'_>) -> Obstacles {
        if write.key.is_empty() || write.columns.is_sparse {
            return of_input(write);
        }
        let reason = Reason::new("the groups that --key names are found by a join with the input");
        let mut obstacles = Obstacles::against(Method::Copy, reason);
        let table = write.table();
        // One value of an expression stands for many of its columns'.
        let mut parts = table.tree.keys.iter().flat_map(|key| &key.parts);
        let names_partitions = parts.all(|part| part.column.is_some())
            && write.key.target.len() == table.partition_columns().len()
            && write.key_fixes_partition(table)
            && table
                .tree
                .rules
                .iter()
                .all(|rule| rule.growth == Growth::List);
        if !names_partitions {
            obstacles.swap = Some(Reason::new("--key does not name whole partitions"));
        }
        obstacles
    }

    fn classify<'a>(&self, _: Operands<'a>) -> Program<'a, Option<Classified>> {
        Program::ready(None)
    }

    fn statements<'a>(&self, dml: Dml<'a>) -> Result<Program<'a, Changes>> {
        let write = dml.operands.write;
        let delete = if write.key.is_empty() {
            replace::delete_partitions(dml)?
        } else if write.is_distributed() {
            citus::replace::delete_groups(dml)
        } else {
            replace::delete_groups(dml)
        };
        Ok(delete.plus(insert::staged_rows(dml)))
    }
}
