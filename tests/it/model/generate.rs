//! Random tables and writes. Values come from a few each, so that rows often meet.

use pgwright::{Action, NullKeys, OnDuplicate};

use super::dice::Dice;
use super::expr::{Cond, OPERATORS, Term};
use super::options;
use super::oracle::{State, expect};
use super::row::{Cell, Col, Row, STORED, UNSET, agree};
use super::table::{Form, Level, Spread, Table, Unique};
use super::write::{Case, Feed, Kind, MayLack, Preload, When, Write};

const LAYOUTS: [&[Level]; 9] = [
    &[],
    &[],
    &[Level::List(Col::P)],
    &[Level::List(Col::P), Level::List(Col::Q)],
    &[Level::Day],
    &[Level::List(Col::Q), Level::Day],
    &[Level::Hash],
    &[Level::List(Col::Q), Level::Hash],
    &[Level::List(Col::Q)],
];

const HAND_MADE: [&[Level]; 6] = [
    &[],
    &[],
    &[Level::List(Col::Q)],
    &[Level::Shared { default: false }],
    &[Level::Shared { default: true }],
    &[Level::TwoDays],
];

pub const KINDS: [Kind; 10] = {
    use Kind::*;
    [
        Append,
        Overwrite,
        RecreatePartition,
        Upsert,
        Upsert,
        Merge,
        Merge,
        Merge,
        Merge,
        Sync,
    ]
};

/// Those, and the ones that are not tried on Citus.
const ALL_KINDS: [Kind; 16] = {
    use Kind::*;
    [
        Append,
        Overwrite,
        Overwrite,
        RecreatePartition,
        InsertNew,
        InsertNew,
        Upsert,
        Upsert,
        Upsert,
        Merge,
        Merge,
        Merge,
        Merge,
        Sync,
        Sync,
        Delete,
    ]
};

/// An empty table, as someone else might have made it.
pub fn hand_made(dice: &mut Dice, spread: Spread) -> Table {
    let mut table = Table {
        levels: dice.pick(&spread.layouts(&HAND_MADE)).to_vec(),
        ..Table::default()
    };
    table.defaults[Col::Q as usize] = dice.maybe(50, |_| 1);
    table.defaults[Col::V as usize] = dice.maybe(50, |_| 2);
    table.not_null.extend(dice.maybe(20, |_| Col::V));
    for (column, percent) in [(Col::Id, 65), (Col::U, 30)] {
        if dice.chance(percent) {
            let primary = column == Col::Id && dice.chance(50);
            let mut columns = with_partition_columns(column, &table.levels);
            columns.extend((spread.is_sharded() && column != Col::Id).then_some(Col::Id));
            let form = if column == Col::Id && !primary && spread == Spread::Local {
                dice.pick(&[Form::Plain, Form::Partial, Form::Expression])
            } else {
                Form::Plain
            };
            table.unique.push(Unique {
                name: Some(if column == Col::Id { "by_id" } else { "by_u" }),
                form,
                columns,
                primary,
                nulls_match: !primary && dice.chance(40),
            });
        }
    }
    table
}

/// A write of one of these kinds, with none of the further [`options`].
pub fn write(dice: &mut Dice, state: &State, kinds: &[Kind]) -> Write {
    let kind = dice.pick(kinds);
    mostly_sound(dice, state, |dice, size| {
        any_write(dice, state, kind, size, false)
    })
}

/// A write of any kind and with any options, as far as the table's spread allows.
pub fn any(dice: &mut Dice, state: &State) -> Write {
    if state.spread != Spread::Local {
        return write(dice, state, &KINDS);
    }
    let mut kind = dice.pick(&ALL_KINDS);
    // Some kinds can only fail on some tables.
    let is_hopeless = |kind: Kind| match &state.table {
        None => kind == Kind::Delete,
        Some(table) => kind.needs_index() && table.unique.is_empty(),
    };
    while is_hopeless(kind) && dice.chance(80) {
        kind = dice.pick(&ALL_KINDS);
    }
    mostly_sound(dice, state, |dice, size| {
        any_write(dice, state, kind, size, true)
    })
}

/// Mostly an upsert, merge or sync that stores its rows as they are given, which chance alone
/// seldom gives.
pub fn plain(dice: &mut Dice, state: &State) -> Write {
    let is_plain = |write: &Write| {
        let is_bare = |when: &When| when.condition.is_none() && when.set.is_empty();
        let has_extras = write.has_op || write.listed || write.preload.is_some();
        write.feed == Feed::Slice && !has_extras && write.clauses.iter().all(is_bare)
    };
    let kind = dice.pick(&[Kind::Upsert, Kind::Merge, Kind::Sync]);
    mostly_sound(dice, state, |dice, size| {
        let mut writes = std::iter::repeat_with(|| any_write(dice, state, kind, size, false));
        writes.find(is_plain).expect("there is no end to them")
    })
}

/// The same write with other rows and other values in its predicate. Most need no new partition.
pub fn again(dice: &mut Dice, state: &State, earlier: &Write) -> Write {
    let table = state.table.as_ref().expect("the earlier write's table");
    let may_add_partitions = dice.chance(10);
    mostly_sound(dice, state, |dice, size| {
        let mut write = earlier.clone();
        if !write.scope_as_text {
            write.scope = earlier.scope.as_ref().map(|scope| revalued(dice, scope));
        }
        write.input = input(dice, &write, &table.rows, size);
        if !may_add_partitions && write.kind != Kind::Delete {
            write.input.retain(|row| table.has_room_for(row));
        }
        options::suit_feed(&mut write);
        write
    })
}

/// Most random writes are faulty, so this is usually one that is not. `make` is given a size.
fn mostly_sound(dice: &mut Dice, state: &State, make: impl Fn(&mut Dice, usize) -> Write) -> Write {
    let tries = if dice.chance(85) { 20 } else { 0 };
    let size = if dice.chance(8) { 0 } else { 1 + dice.below(7) };
    for _ in 0..tries {
        let write = make(dice, size);
        if expect(state, &write).faults.is_empty() {
            return write;
        }
    }
    make(dice, size)
}

fn any_write(dice: &mut Dice, state: &State, kind: Kind, size: usize, has_options: bool) -> Write {
    let mut write = Write {
        kind,
        preload: dice.maybe(12, |dice| match dice.below(20) {
            0 => Preload::Both,
            1..10 => Preload::Recreate,
            _ => Preload::Truncate,
        }),
        has_op: dice.chance(30),
        dry_run: dice.chance(10),
        feed: dice.pick(&[Feed::Slice, Feed::Stream, Feed::Query]),
        scope_as_text: dice.chance(40),
        ..Write::default()
    };
    let kept = state
        .table
        .as_ref()
        .filter(|_| state.reloaded || write.preload != Some(Preload::Recreate));
    match kept {
        Some(table) if dice.chance(30) && !table.levels.contains(&Level::TwoDays) => {
            write.partition_by = table.levels.clone();
        }
        Some(table) if table.levels.contains(&Level::TwoDays) || dice.chance(96) => {
            write.missing = dice.maybe(25, |dice| dice.pick(&[Col::Q, Col::V]));
            if write.missing.is_some() && dice.chance(95) {
                write.may_lack = MayLack::Any;
            }
        }
        _ => write.partition_by = dice.pick(&state.spread.layouts(&LAYOUTS)).to_vec(),
    }
    if matches!(kind, Kind::Overwrite | Kind::Sync) {
        let columns = if kind == Kind::Sync {
            write.stored()
        } else {
            STORED.to_vec()
        };
        write.scope = dice.maybe(60, |dice| condition(dice, &columns, &[]));
    }
    choose_key(dice, &mut write, kept);
    if has_options {
        options::choose_input(dice, &mut write, kept);
    }
    if kind == Kind::InsertNew {
        choose_rules(dice, &mut write);
        write.clauses = vec![When::new(Case::NotMatched, Action::Insert, None)];
    }
    if kind.updates() {
        choose_rules(dice, &mut write);
        write.listed = kind == Kind::Merge && dice.chance(45);
        write.clauses = if write.listed {
            clause_list(dice, &write)
        } else {
            flag_clauses(dice, &write)
        };
    }
    if has_options {
        options::choose_update(dice, &mut write, kept);
        options::choose_returning(dice, &mut write);
    }
    write.input = input(
        dice,
        &write,
        state.table.as_ref().map_or(&[], |table| &table.rows),
        size,
    );
    options::suit_feed(&mut write);
    write
}

fn with_partition_columns(first: Col, levels: &[Level]) -> Vec<Col> {
    [first]
        .into_iter()
        .chain(
            levels
                .iter()
                .map(|level| level.column())
                .filter(|c| *c != first),
        )
        .collect()
}

fn choose_key(dice: &mut Dice, write: &mut Write, table: Option<&Table>) {
    let levels = table.map_or(&write.partition_by, |table| &table.levels);
    let mut columns = match (write.kind, table) {
        (Kind::Append | Kind::Overwrite, _) => Vec::new(),
        (Kind::RecreatePartition, _) => dice
            .pick(&[&[][..], &[], &[], &[Col::P], &[Col::Q, Col::Ts]])
            .to_vec(),
        (_, Some(_)) if write.preload != Some(Preload::Recreate) && dice.chance(15) => Vec::new(),
        (_, Some(table)) if !table.unique.is_empty() && dice.chance(50) => {
            dice.pick(&table.unique).columns
        }
        _ if dice.chance(40) => with_partition_columns(Col::Id, levels),
        _ => dice
            .pick(&[
                &[Col::Id][..],
                &[Col::Id],
                &[Col::Id, Col::P],
                &[Col::U],
                &[Col::P],
            ])
            .to_vec(),
    };
    if write
        .missing
        .is_some_and(|missing| columns.contains(&missing))
    {
        write.missing = Some(Col::V).filter(|_| write.scope.is_none());
    }
    if write.kind == Kind::Merge && dice.chance(25) {
        columns.clear();
        let on = Cond::Compare(
            Term::Target(Col::Id),
            dice.pick(&["=", "=", "=", ">"]),
            Term::Source(Col::Id),
        );
        write.on = Some(match dice.below(4) {
            0 => on.or(Cond::Compare(
                Term::Target(Col::U),
                "=",
                Term::Source(Col::U),
            )),
            1 => on.and(condition(dice, &STORED, &write.columns())),
            _ => on,
        });
    }
    write.key = columns.into_iter().map(|column| (column, column)).collect();
    if write.kind == Kind::Merge && write.has_op && dice.chance(50) {
        write
            .key
            .iter_mut()
            .filter(|pair| pair.0 == Col::Id)
            .for_each(|pair| pair.1 = Col::Op);
    }
}

fn choose_rules(dice: &mut Dice, write: &mut Write) {
    match dice.below(8) {
        0 => write.on_duplicate = Some(OnDuplicate::Fail),
        1 => write.on_duplicate = Some(OnDuplicate::Last),
        2 => write.order_by = Some((dice.pick(&write.always_set()), dice.chance(50))),
        _ => {}
    }
    if write.on.is_none() {
        write.null_keys = dice.maybe(40, |dice| dice.pick(&[NullKeys::Match, NullKeys::Distinct]));
    }
}

/// The columns of the target and of the source that a clause may read.
fn visible(case: Case, write: &Write) -> (Vec<Col>, Vec<Col>) {
    match case {
        Case::Matched => (STORED.to_vec(), write.always_set()),
        Case::NotMatched => (Vec::new(), write.always_set()),
        Case::BySource => (STORED.to_vec(), Vec::new()),
    }
}

fn conditional(dice: &mut Dice, write: &Write, case: Case, action: Action, percent: usize) -> When {
    let (target, source) = visible(case, write);
    When::new(
        case,
        action,
        dice.maybe(percent, |dice| condition(dice, &target, &source)),
    )
}

fn flag_clauses(dice: &mut Dice, write: &Write) -> Vec<When> {
    let merge = if write.kind == Kind::Merge { 25 } else { 0 };
    let update = if write.kind == Kind::Sync { 0 } else { 25 };
    let mut clauses = Vec::new();
    clauses.extend(dice.maybe(merge, |dice| {
        conditional(dice, write, Case::Matched, Action::Delete, 100)
    }));
    clauses.push(conditional(
        dice,
        write,
        Case::Matched,
        Action::Update,
        update,
    ));
    clauses.push(conditional(
        dice,
        write,
        Case::NotMatched,
        Action::Insert,
        merge,
    ));
    if write.kind == Kind::Sync || dice.chance(merge) {
        clauses.push(conditional(
            dice,
            write,
            Case::BySource,
            Action::Delete,
            2 * merge,
        ));
    }
    clauses
}

fn clause_list(dice: &mut Dice, write: &Write) -> Vec<When> {
    let mut clauses: Vec<When> = Vec::new();
    for _ in 0..2 + dice.below(5) {
        let case = dice.pick(&[
            Case::Matched,
            Case::Matched,
            Case::NotMatched,
            Case::NotMatched,
            Case::BySource,
        ]);
        if clauses
            .iter()
            .any(|earlier| earlier.case == case && earlier.condition.is_none())
        {
            continue;
        }
        let action = match case {
            Case::NotMatched => dice.pick(&[
                Action::Insert,
                Action::Insert,
                Action::Insert,
                Action::Nothing,
            ]),
            _ => dice.pick(&[
                Action::Update,
                Action::Update,
                Action::Delete,
                Action::Nothing,
            ]),
        };
        let mut when = conditional(dice, write, case, action, 55);
        if matches!(action, Action::Insert | Action::Update)
            && (case == Case::BySource || dice.chance(50))
        {
            let (target, source) = visible(case, write);
            let columns = dice.pick(&[
                &[Col::V][..],
                &[Col::P],
                &[Col::Q, Col::V],
                &[Col::Id],
                &[Col::U, Col::Ts],
            ]);
            when.set = columns
                .iter()
                .map(|column| (*column, value(dice, *column, &target, &source)))
                .collect();
        }
        clauses.push(when);
    }
    clauses
}

pub fn value(dice: &mut Dice, column: Col, target: &[Col], source: &[Col]) -> Term {
    let mut terms = vec![Term::Value(column, cell(dice, column, 15))];
    terms.extend(target.contains(&column).then_some(Term::Target(column)));
    terms.extend(source.contains(&column).then_some(Term::Source(column)));
    if column.sql_type() == "int" && dice.chance(40) {
        return Term::Sum(Box::new(dice.pick(&terms)), Box::new(dice.pick(&terms)));
    }
    dice.pick(&terms)
}

fn condition(dice: &mut Dice, target: &[Col], source: &[Col]) -> Cond {
    let column = dice.pick(&[target, source].concat());
    let both = target.contains(&column) && source.contains(&column);
    let of_target = if both {
        dice.chance(50)
    } else {
        target.contains(&column)
    };
    let left = if of_target {
        Term::Target(column)
    } else {
        Term::Source(column)
    };
    let operator = dice.pick(&OPERATORS);
    let test = match dice.below(10) {
        0 => Cond::IsNull(left),
        1..5 if both => Cond::Compare(Term::Source(column), operator, Term::Target(column)),
        _ => Cond::Compare(left, operator, Term::Value(column, cell(dice, column, 0))),
    };
    match dice.below(10) {
        0 => test.and(condition(dice, target, source)),
        1 | 2 => test.or(condition(dice, target, source)),
        _ => test,
    }
}

/// The same condition with other constants.
fn revalued(dice: &mut Dice, condition: &Cond) -> Cond {
    match condition {
        Cond::Compare(left, operator, Term::Value(column, _)) => {
            let value = Term::Value(*column, cell(dice, *column, 0));
            Cond::Compare(left.clone(), operator, value)
        }
        Cond::In(column, _) => list(dice, *column),
        Cond::And(left, right) => revalued(dice, left).and(revalued(dice, right)),
        Cond::Or(left, right) => revalued(dice, left).or(revalued(dice, right)),
        _ => condition.clone(),
    }
}

pub fn list(dice: &mut Dice, column: Col) -> Cond {
    let length = dice.pick(&[0, 1, 2, 2, 3, 4]);
    Cond::In(
        column,
        (0..length).filter_map(|_| cell(dice, column, 0)).collect(),
    )
}

/// A time is never NULL, because no range holds that.
fn cell(dice: &mut Dice, column: Col, null_percent: usize) -> Cell {
    let values = match column {
        Col::Id | Col::Op => 8,
        Col::U => 16,
        Col::Ts => 6,
        Col::P | Col::V => 3,
        Col::Q => 2,
    };
    (column == Col::Ts || !dice.chance(null_percent)).then(|| dice.below(values) as i32)
}

/// New rows, and copies of the table's and of each other with some cells changed.
fn input(dice: &mut Dice, write: &Write, existing: &[Row], size: usize) -> Vec<Row> {
    let nulls = dice.pick(&[0, 5, 25]);
    let duplicates = dice.chance(50);
    let strays = dice.chance(15);
    let key: Vec<Col> = write.key.iter().map(|(_, source)| *source).collect();
    let key = if key.is_empty() { vec![Col::Id] } else { key };
    let mut rows: Vec<Row> = Vec::new();
    for _ in 0..4 * size {
        let (mut row, changed) = match dice.below(10) {
            0..5 if !existing.is_empty() => (dice.pick(existing), dice.pick(&[0, 15, 40])),
            5 if !rows.is_empty() => (dice.pick(&rows), 30),
            _ => ([None; 7], 100),
        };
        row[Col::Op as usize] = Col::Id.of(&row);
        for column in STORED.into_iter().chain([Col::Op]) {
            if dice.chance(changed) {
                row[column as usize] = cell(dice, column, nulls);
            }
        }
        let inside = strays || write.scope.iter().all(|scope| scope.holds(&row, &row));
        if rows.len() < size
            && inside
            && (duplicates || !rows.iter().any(|other| agree(&key, &row, other, true)))
        {
            rows.push(row);
        }
    }
    for row in &mut rows {
        for column in &write.sparse {
            if dice.chance(45) {
                row[*column as usize] = UNSET;
            }
        }
    }
    rows
}
