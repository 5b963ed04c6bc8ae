//! The model: what a write must do, worked out row by row from the documented rules.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use pgwright::{Action, ErrorKind, NullKeys, OnDuplicate};

use super::expr::Term;
use super::row::{Col, Row, UNSET, agree};
use super::table::{Form, Spread, Table, Unique};
use super::write::{Case, Kind, MayLack, Preload, When, Write};

const NO_ROW: Row = [None; 7];

#[derive(Clone, Debug, Default)]
pub struct State {
    pub table: Option<Table>,
    /// Whether the open batch has applied a pre-load flag.
    pub reloaded: bool,
    pub spread: Spread,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub read: u64,
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
    pub unchanged: u64,
    pub skipped: u64,
}

/// Changes sort by their input rows, as a report lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    /// Counted from 1.
    pub row: Option<u64>,
    pub old: Option<Row>,
    pub new: Option<Row>,
}

#[derive(Debug, Default)]
pub struct Expected {
    /// If there are any, the write fails with one of them. No rule says which fault is found first.
    pub faults: Vec<ErrorKind>,
    /// Postgres checks constraints row by row, so some writes fail or not by the order of their
    /// rows.
    pub may_break_constraint: bool,
    pub counts: Counts,
    pub written: Vec<String>,
    pub changes: Vec<Change>,
    /// The input rows that a change may name in the place of another, with that other.
    pub stand_ins: BTreeMap<u64, u64>,
    /// The state after a write that succeeds and is no dry run.
    pub after: State,
}

/// How an input row is counted. One that matches several target rows counts once, as the greatest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Unchanged,
    Skipped,
    Written,
}

/// One write under way.
struct Run<'a> {
    write: &'a Write,
    table: Table,
    key: Vec<(Col, Col)>,
    nulls: Option<NullKeys>,
    /// The index that the write names, which then says which rows match.
    arbiter: Option<Unique>,
    /// Each changed row, by its position in the table, with what it becomes.
    changes: BTreeMap<usize, Option<Row>>,
    /// The position of the input row that has caused such a change, where one has.
    causes: BTreeMap<usize, usize>,
    /// Each new row, by the position of its input row.
    inserts: BTreeMap<usize, Row>,
    expected: Expected,
}

pub fn expect(state: &State, write: &Write) -> Expected {
    let preload = write.preload.filter(|_| !state.reloaded);
    let kept = state
        .table
        .clone()
        .filter(|_| preload != Some(Preload::Recreate));
    let creates = kept.is_none();
    let mut run = Run {
        write,
        table: kept.unwrap_or_else(|| Table {
            levels: write.partition_by.clone(),
            ..Table::default()
        }),
        key: write.key.clone(),
        nulls: write.null_keys,
        changes: BTreeMap::new(),
        arbiter: None,
        causes: BTreeMap::new(),
        inserts: BTreeMap::new(),
        expected: Expected::default(),
    };
    run.expected.counts.read = write.input.len() as u64;
    let mut written = BTreeMap::new();
    if let Some(old) = state.table.as_ref().filter(|_| preload.is_some()) {
        written.extend(old.rows.iter().map(|row| (old.label(row), false)));
        run.expected.counts.deleted = old.rows.len() as u64;
        run.table.rows.clear();
    }
    run.check_options(creates);
    run.check_scope();
    match write.kind {
        Kind::Append | Kind::Overwrite | Kind::RecreatePartition => run.replace(),
        Kind::InsertNew | Kind::Upsert | Kind::Merge | Kind::Sync => run.merge(),
        Kind::Delete => run.delete(),
    }
    if state.spread.is_sharded() {
        run.check_shards();
    }
    run.finish(
        written,
        creates,
        State {
            table: None,
            reloaded: state.reloaded || preload.is_some(),
            spread: state.spread,
        },
    )
}

impl Run<'_> {
    fn fault_if(&mut self, found: bool, kind: ErrorKind) {
        self.expected.faults.extend(found.then_some(kind));
    }

    fn check_options(&mut self, creates: bool) {
        let write = self.write;
        self.fault_if(
            write.preload == Some(Preload::Both),
            ErrorKind::InvalidOptions,
        );
        let deletes = write.kind == Kind::Delete;
        self.fault_if(
            write.preload.is_some() && (deletes || write.returning.is_some()),
            ErrorKind::InvalidOptions,
        );
        self.fault_if(deletes && creates, ErrorKind::UnsupportedTarget);
        let may_lack_any = deletes || !write.sparse.is_empty() || write.may_lack == MayLack::Any;
        let is_needed = |column| !may_lack_any && write.may_lack != MayLack::Only(column);
        self.fault_if(
            write.missing.is_some_and(is_needed),
            ErrorKind::SchemaMismatch,
        );
        let differs = !write.partition_by.iter().map(|l| l.flag()).eq(self
            .table
            .levels
            .iter()
            .map(|l| l.flag()));
        self.fault_if(
            !write.partition_by.is_empty() && differs,
            ErrorKind::PartitionMismatch,
        );

        let needs_key = deletes || (!write.clauses.is_empty() && write.on.is_none());
        if self.key.is_empty() && needs_key {
            self.key = self
                .table
                .primary_key()
                .unwrap_or_default()
                .iter()
                .map(|c| (*c, *c))
                .collect();
            let absent = self
                .key
                .iter()
                .any(|(column, _)| Some(*column) == write.missing);
            self.fault_if(self.key.is_empty() || absent, ErrorKind::InvalidOptions);
        }
        let columns: Vec<Col> = self.key.iter().map(|(target, _)| *target).collect();
        let allowed = self
            .table
            .partition_columns()
            .iter()
            .all(|column| columns.contains(column));
        if creates && allowed && (write.kind.needs_index() || write.kind == Kind::Sync) {
            let primary = self.nulls.is_none();
            let nulls_match = self.nulls == Some(NullKeys::Match);
            self.table.unique.push(Unique {
                name: None,
                form: Form::Plain,
                columns: columns.clone(),
                primary,
                nulls_match,
            });
        }
        if write.key_index.is_some() {
            let mut indexes = self.table.unique.iter();
            self.arbiter = indexes.find(|index| index.name == write.key_index).cloned();
            self.fault_if(self.arbiter.is_none(), ErrorKind::InvalidOptions);
        }
        if write.kind.needs_index() {
            let on_key = self.table.unique.iter().find(|index| index.is_on(&columns));
            let index = self.arbiter.as_ref().or(on_key);
            match (index.map(|index| index.nulls_match), self.nulls) {
                (None, _)
                | (Some(false), Some(NullKeys::Match))
                | (Some(true), Some(NullKeys::Distinct)) => {
                    self.fault_if(true, ErrorKind::UnsupportedTarget);
                }
                (Some(true), _) => self.nulls = Some(NullKeys::Match),
                (Some(false), _) => {}
            }
        }
    }

    /// Every input row must be inside the predicate as it would be stored.
    fn check_scope(&mut self) {
        let is_outside = |row: &Row| {
            let is_matched = |old: &&Row| {
                self.write.kind == Kind::Sync && self.in_scope(old) && self.matches(old, row)
            };
            let matched = self.table.rows.iter().filter(is_matched);
            let mut stored: Vec<Row> = matched.map(|old| self.updated(old, row)).collect();
            if stored.is_empty() {
                stored.push(self.as_stored(row));
            }
            stored.iter().any(|new| !self.in_scope(new))
        };
        let found = self.write.input.iter().any(is_outside);
        self.fault_if(found, ErrorKind::OutsidePredicate);
    }

    /// On a table that is distributed by `id`, rows match and stay within their shard.
    fn check_shards(&mut self) {
        let write = self.write;
        let source = match &write.on {
            _ if write.clauses.is_empty() => Some(Col::Id),
            Some(on) => on.equates(Col::Id).then_some(Col::Id),
            None => self
                .key
                .iter()
                .find(|(target, _)| *target == Col::Id)
                .map(|(_, source)| *source),
        };
        let moves = |when: &When| match when.set.iter().find(|(column, _)| *column == Col::Id) {
            _ if when.action != Action::Update => false,
            // Only an update that sets nothing else takes the input's id.
            None => when.set.is_empty() && source != Some(Col::Id),
            Some(_) => true,
        };
        self.fault_if(
            source.is_none() || write.clauses.iter().any(moves),
            ErrorKind::UnsupportedTarget,
        );
        let null = |rows: &[Row], column: Col| rows.iter().any(|row| column.of(row).is_none());
        let inserts: Vec<Row> = self.inserts.values().copied().collect();
        self.fault_if(
            null(&write.input, source.unwrap_or(Col::Id)) || null(&inserts, Col::Id),
            ErrorKind::NullKey,
        );
    }

    fn in_scope(&self, row: &Row) -> bool {
        self.write
            .scope
            .as_ref()
            .is_none_or(|scope| scope.holds(row, &NO_ROW))
    }

    fn with_input(&self, mut row: Row, input: &Row) -> Row {
        for column in self.write.stored() {
            if column.of(input) != UNSET {
                row[column as usize] = column.of(input);
            }
        }
        row
    }

    /// What an update makes of a row, unless its clause has values of its own.
    fn updated(&self, old: &Row, input: &Row) -> Row {
        let update = &self.write.update;
        let mut new = self.with_input(*old, input);
        for column in self.write.stored() {
            if !update.copies(column) {
                new[column as usize] = column.of(old);
            }
        }
        let is_unset =
            |term: &Term| matches!(term, Term::Source(column) if column.of(input) == UNSET);
        for (column, value) in &update.set {
            new[*column as usize] = if value.reads(&is_unset) {
                column.of(old)
            } else {
                value.eval(old, input)
            };
        }
        new
    }

    fn as_stored(&self, input: &Row) -> Row {
        self.with_input(self.table.defaults, input)
    }

    fn replace(&mut self) {
        self.inserts = self
            .write
            .input
            .iter()
            .map(|row| self.as_stored(row))
            .enumerate()
            .collect();
        let key: Vec<Col> = self.key.iter().map(|(target, _)| *target).collect();
        let by_partition = self.write.kind == Kind::RecreatePartition && key.is_empty();
        self.fault_if(
            by_partition && self.table.values(&NO_ROW).is_empty(),
            ErrorKind::InvalidOptions,
        );
        for (at, old) in self.table.rows.iter().enumerate() {
            let goes = match self.write.kind {
                Kind::Append => false,
                Kind::Overwrite => self.in_scope(old),
                _ if by_partition => self
                    .inserts
                    .values()
                    .any(|new| self.table.values(new) == self.table.values(old)),
                _ => self.inserts.values().any(|new| agree(&key, new, old, true)),
            };
            self.changes.extend(goes.then_some((at, None)));
        }
    }

    /// A row goes for the first input row with its key. As many are skipped as exceed the deletes.
    fn delete(&mut self) {
        self.check_null_keys();
        let input = &self.write.input;
        for (at, old) in self.table.rows.iter().enumerate() {
            if let Some(cause) = input.iter().position(|row| self.matches(old, row)) {
                self.changes.insert(at, None);
                self.causes.insert(at, cause);
                let others = (cause..input.len()).filter(|other| self.matches(old, &input[*other]));
                let pairs: Vec<_> = others
                    .map(|other| (number(&other), number(&cause)))
                    .collect();
                self.expected.stand_ins.extend(pairs);
            }
        }
        self.expected.counts.skipped = input.len().saturating_sub(self.changes.len()) as u64;
    }

    fn duplicate_rule(&self) -> Option<OnDuplicate> {
        match self.write.kind {
            _ if self.write.on_duplicate.is_some() => self.write.on_duplicate,
            _ if self.write.update.reads_target() => Some(OnDuplicate::Fail),
            _ if self.write.order_by.is_some() => Some(OnDuplicate::Last),
            _ if self.write.update.newer_by.is_some() => Some(OnDuplicate::Last),
            Kind::InsertNew | Kind::Upsert => Some(OnDuplicate::Last),
            Kind::Sync => Some(OnDuplicate::Fail),
            _ => None,
        }
    }

    /// Of rival input rows, the newest or the first in the given order. Of equals it is the last,
    /// and for an insert-new the first.
    fn winner(&self, rivals: &[usize]) -> Option<usize> {
        let write = self.write;
        let keeps_first = write.kind == Kind::InsertNew && write.on_duplicate.is_none();
        rivals.iter().copied().min_by_key(|at| {
            let row = &write.input[*at];
            let age = Reverse(write.update.newer_by.map(|column| column.of(row)));
            let rank = write.order_by.map(|(column, descends)| {
                let value = column.of(row).unwrap_or(i32::MAX);
                if descends { -value } else { value }
            });
            (age, rank, if keeps_first { *at } else { usize::MAX - *at })
        })
    }

    fn check_null_keys(&mut self) {
        let lacks_key = |row: &Row| self.key.iter().any(|(_, source)| source.of(row).is_none());
        let has_null = self.write.input.iter().any(lacks_key);
        self.fault_if(has_null && self.nulls.is_none(), ErrorKind::NullKey);
    }

    /// Whether two input rows have the same key.
    fn are_rivals(&self, one: &Row, other: &Row) -> bool {
        if let Some(index) = &self.arbiter {
            return index.collide(&self.as_stored(one), &self.as_stored(other));
        }
        let key: Vec<Col> = self.key.iter().map(|(_, source)| *source).collect();
        agree(&key, one, other, self.nulls == Some(NullKeys::Match))
    }

    /// The input rows that do not lose to another with the same key.
    fn survivors(&mut self) -> Vec<usize> {
        let input = &self.write.input;
        self.check_null_keys();
        let mut survivors: Vec<usize> = (0..input.len()).collect();
        if let Some(rule) = self.duplicate_rule().filter(|_| !self.key.is_empty()) {
            survivors.retain(|at| {
                let rivals =
                    (0..input.len()).filter(|other| self.are_rivals(&input[*at], &input[*other]));
                self.winner(&rivals.collect::<Vec<_>>())
                    .is_none_or(|winner| winner == *at)
            });
            self.fault_if(
                rule == OnDuplicate::Fail && survivors.len() < input.len(),
                ErrorKind::DuplicateKey,
            );
        }
        survivors
    }

    fn matches(&self, target: &Row, source: &Row) -> bool {
        if let Some(index) = &self.arbiter {
            return index.collide(target, &self.as_stored(source));
        }
        let equal = |(left, right): &(Col, Col)| {
            left.of(target) == right.of(source)
                && (left.of(target).is_some() || self.nulls == Some(NullKeys::Match))
        };
        self.key.iter().all(equal)
            && self
                .write
                .on
                .as_ref()
                .is_none_or(|on| on.holds(target, source))
    }

    /// The first clause that applies, unless it does nothing.
    fn clause(&self, case: Case, target: &Row, source: &Row) -> Option<When> {
        // NULL is older than any value, as `None` is less than any.
        let newer_by = self.write.update.newer_by;
        let is_stale = newer_by.is_some_and(|column| column.of(source) <= column.of(target));
        let applies = |when: &&When| {
            when.case == case
                && !(is_stale && when.action == Action::Update)
                && when.condition.iter().all(|c| c.holds(target, source))
        };
        self.write
            .clauses
            .iter()
            .find(applies)
            .filter(|when| when.action != Action::Nothing)
            .cloned()
    }

    fn merge(&mut self) {
        let input = &self.write.input;
        let survivors = self.survivors();
        let mut fates = vec![None; input.len()];
        for (at, old) in self.table.rows.clone().iter().enumerate() {
            if !self.in_scope(old) {
                continue;
            }
            let rivals: Vec<_> = survivors
                .iter()
                .copied()
                .filter(|at| self.matches(old, &input[*at]))
                .collect();
            let settled = self.duplicate_rule() == Some(OnDuplicate::Last);
            self.fault_if(rivals.len() > 1 && !settled, ErrorKind::DuplicateKey);
            let winner = self.winner(&rivals);
            let (case, source) =
                winner.map_or((Case::BySource, &NO_ROW), |at| (Case::Matched, &input[at]));
            let fate = self
                .clause(case, old, source)
                .map_or(Fate::Skipped, |when| {
                    let base = if when.set.is_empty() {
                        self.updated(old, source)
                    } else {
                        *old
                    };
                    let new =
                        (when.action == Action::Update).then(|| assign(base, &when, old, source));
                    if new == Some(*old) {
                        return Fate::Unchanged;
                    }
                    self.changes.insert(at, new);
                    self.causes.extend(winner.map(|winner| (at, winner)));
                    Fate::Written
                });
            for rival in rivals {
                fates[rival] = fates[rival].max(Some(if winner == Some(rival) {
                    fate
                } else {
                    Fate::Skipped
                }));
            }
        }
        for at in survivors {
            if let (None, Some(when)) = (
                fates[at],
                self.clause(Case::NotMatched, &NO_ROW, &input[at]),
            ) {
                self.inserts.insert(
                    at,
                    assign(self.as_stored(&input[at]), &when, &NO_ROW, &input[at]),
                );
                fates[at] = Some(Fate::Written);
            }
        }
        let count = |wanted| {
            fates
                .iter()
                .filter(|fate| fate.unwrap_or(Fate::Skipped) == wanted)
                .count() as u64
        };
        self.expected.counts.unchanged = count(Fate::Unchanged);
        self.expected.counts.skipped = count(Fate::Skipped);
        // ON CONFLICT checks a row for NULLs before it asks whether to use it.
        self.expected.may_break_constraint = self.write.kind.needs_index()
            && input.iter().any(|row| {
                self.table
                    .refuses_null_in(&self.with_input([Some(0); 7], row))
            });
    }

    /// Whether a row takes a unique value that another gives up by an update.
    fn takes_a_value_in_use(&self) -> bool {
        let updates = || {
            self.changes
                .iter()
                .filter_map(|(at, new)| Some((*at, new.as_ref()?)))
        };
        updates().any(|(at, _)| {
            let others = updates()
                .filter(|(other, _)| *other != at)
                .map(|(_, new)| new);
            let inserts = self
                .inserts
                .values()
                .filter(|_| self.write.kind == Kind::Upsert);
            others
                .chain(inserts)
                .any(|new| self.table.collide(new, &self.table.rows[at]))
        })
    }

    fn listed_changes(&self) -> Vec<Change> {
        let changed = self.changes.iter().map(|(at, new)| Change {
            row: self.causes.get(at).map(number),
            old: Some(self.table.rows[*at]),
            new: *new,
        });
        let inserted = self.inserts.iter().map(|(at, new)| Change {
            row: Some(number(at)),
            old: None,
            new: Some(*new),
        });
        changed.chain(inserted).collect()
    }

    /// `written` says of each partition whether it is new.
    fn finish(
        mut self,
        mut written: BTreeMap<String, bool>,
        creates: bool,
        after: State,
    ) -> Expected {
        self.expected.may_break_constraint |= self.takes_a_value_in_use();
        self.expected.changes = self.listed_changes();
        let Self {
            mut table,
            changes,
            inserts,
            mut expected,
            ..
        } = self;
        let arrivals: Vec<Row> = changes
            .values()
            .flatten()
            .chain(inserts.values())
            .copied()
            .collect();
        expected.counts.inserted = inserts.len() as u64;
        expected.counts.updated = changes.values().flatten().count() as u64;
        expected.counts.deleted += changes.values().filter(|new| new.is_none()).count() as u64;
        written.extend(
            changes
                .keys()
                .map(|at| (table.label(&table.rows[*at]), false)),
        );
        written.extend(
            arrivals
                .iter()
                .map(|row| (table.label(row), creates || !table.has_room_for(row))),
        );
        expected.written = written
            .into_iter()
            .map(|(label, new)| label + if new { "+" } else { "" })
            .collect();
        expected.written.sort();

        let stays = table
            .rows
            .iter()
            .enumerate()
            .filter(|(at, _)| !changes.contains_key(at));
        table.rows = stays
            .map(|(_, row)| row)
            .chain(&arrivals)
            .copied()
            .collect();
        table.rows.sort();
        for row in &arrivals {
            table.made.insert(table.values(row));
        }
        expected
            .faults
            .extend(table.breaks_a_constraint().then_some(ErrorKind::Constraint));
        expected.after = State {
            table: Some(table),
            ..after
        };
        expected
    }
}

/// The number of the input row at this position.
fn number(at: &usize) -> u64 {
    *at as u64 + 1
}

fn assign(mut row: Row, when: &When, target: &Row, source: &Row) -> Row {
    for (column, value) in &when.set {
        row[*column as usize] = value.eval(target, source);
    }
    row
}
