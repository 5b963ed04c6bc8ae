//! The partition tree and layouts, which need no server.

use super::axis::PartitionInterval;
use super::layout::{Level, RecordedLayout, Scheme};
use super::{Column, Growth, Key, KeyPart, PartitionStrategy, Table};
use crate::error::{ErrorKind, OptionName};
use crate::sql::Bound;
use crate::syntax::name::{Ident, TableName};
use PartitionStrategy::{Hash, List, Range};

const ROOT: usize = 0;
const JANUARY: &str = "FROM ('2026-01-01') TO ('2026-02-01')";
const FEBRUARY: &str = "FROM ('2026-02-01') TO ('2026-03-01')";
const A_WEEK: &str = "FROM ('2026-03-02') TO ('2026-03-09')";

fn name(table: &str) -> TableName {
    TableName {
        schema: Ident::new("shop"),
        name: Ident::new(table),
    }
}

fn table() -> Table {
    let columns = [("n", "smallint"), ("region", "text"), ("dt", "date")];
    let columns = columns.map(|(name, sql)| Column::assumed(Ident::new(name), sql));
    Table::planned(name("t"), columns.to_vec())
}

/// Reads `DEFAULT`, or what follows `FOR VALUES`.
fn bound(text: &str) -> Bound {
    if text == "DEFAULT" {
        return Bound::Default;
    }
    Bound::parse(&format!("FOR VALUES {text}")).expect(text)
}

/// Partitions `node` by `column`, and returns its new children.
fn split<const N: usize>(
    table: &mut Table,
    node: usize,
    strategy: PartitionStrategy,
    column: &str,
    bounds: [&str; N],
) -> [usize; N] {
    let parts = vec![KeyPart::of(table.find(column).unwrap())];
    let tree = &mut table.tree;
    tree.nodes[node].key = Some(tree.intern(Key { strategy, parts }));
    bounds.map(|text| {
        let oid = tree.nodes.len() as u32;

        tree.add(node, oid, name(&format!("t_{oid}")), bound(text))
    })
}

fn levels(texts: &[&str]) -> Vec<Level> {
    texts
        .iter()
        .map(|text| Level::parse(text).unwrap())
        .collect()
}

fn every(scheme: Scheme) -> Growth {
    Growth::Range(PartitionInterval::of(scheme).unwrap())
}

#[test]
fn a_row_descends_as_far_as_it_has_partitions() {
    let mut table = table();
    let [north, null, other] = split(
        &mut table,
        ROOT,
        List,
        "region",
        ["IN ('no', 'se')", "IN (NULL)", "DEFAULT"],
    );
    let [early, january] = split(
        &mut table,
        north,
        Range,
        "dt",
        ["FROM (MINVALUE) TO ('2026-01-01')", JANUARY],
    );
    let cases = [
        (Some("no"), Some("2026-01-01"), january),
        (Some("se"), Some("2026-01-31"), january),
        (Some("se"), Some("2025-12-31"), early),
        (Some("se"), Some("-infinity"), early),
        (Some("no"), Some("2026-02-01"), north),
        (Some("no"), None, north),
        (None, Some("2026-01-01"), null),
        (Some("dk"), Some("2026-01-01"), other),
    ];
    for (region, dt, expected) in cases {
        let values = [region, dt].map(|value| value.map(str::to_owned));
        assert_eq!(table.tree.descend(&values), expected, "{values:?}");
    }
}

#[test]
fn a_default_partition_takes_only_what_no_other_does() {
    let mut table = table();
    let [default, seven] = split(&mut table, ROOT, List, "n", ["DEFAULT", "IN (7)"]);
    assert_eq!(table.tree.descend(&[Some("7".to_owned())]), seven);
    assert_eq!(table.tree.descend(&[Some("8".to_owned())]), default);
}

#[test]
fn a_leaf_is_reported_by_the_bounds_above_it() {
    let mut table = table();
    let [north, _] = split(
        &mut table,
        ROOT,
        List,
        "region",
        ["IN ('no', 'se')", "DEFAULT"],
    );
    let [january] = split(&mut table, north, Range, "dt", [JANUARY]);
    let pair = |label: &str, value: &str| (label.to_owned(), Some(value.to_owned()));

    let mut places = table.tree.bounded_places();
    places.sort();
    let expected = ["no", "se"].map(|region| (january, vec![Some(region.to_owned()), None]));
    assert_eq!(places, expected);
    assert_eq!(
        table.tree.report(january, &places[1].1).0,
        [pair("region", "se"), pair("dt", "2026-01-01")]
    );
    assert_eq!(table.tree.ends(january).0, [pair("dt", "2026-02-01")]);
}

#[test]
fn a_free_range_stops_at_its_neighbours_and_at_the_ends_of_the_type() {
    let mut table = table();
    split(
        &mut table,
        ROOT,
        Range,
        "n",
        ["FROM (0) TO (120)", "FROM (180) TO (200)"],
    );
    let hundreds = PartitionInterval::Fixed {
        width: 100,
        phase: 0,
    };
    let cases = [
        ("200", "FROM ('200') TO ('300')"),
        ("-1", "FROM ('-100') TO ('0')"),
        ("120", "FROM ('120') TO ('180')"),
        ("32767", "FROM ('32700') TO (MAXVALUE)"),
        ("-32768", "FROM (MINVALUE) TO ('-32700')"),
    ];
    for (value, expected) in cases {
        let found = table.tree.free_range(ROOT, hundreds, value);
        assert_eq!(found, Some(bound(expected)), "{value}");
    }
    assert_eq!(table.tree.free_range(ROOT, hundreds, "NaN"), None);
}

#[test]
fn a_node_without_children_grows_like_the_others_at_its_depth() {
    let mut table = table();
    let [full, empty] = split(&mut table, ROOT, List, "region", ["IN ('no')", "IN ('se')"]);
    let [leaf, _] = split(&mut table, full, Range, "dt", [JANUARY, FEBRUARY]);
    split(&mut table, empty, Range, "dt", []);
    table.settle(&[]).unwrap();
    assert_eq!(table.tree.growth(ROOT), Growth::List);
    assert_eq!(table.tree.growth(empty), every(Scheme::Month));
    assert_eq!(table.tree.growth(leaf), Growth::Unknown);
}

#[test]
fn nodes_that_disagree_each_follow_their_own_children() {
    let mut table = table();
    let [monthly, weekly, empty] =
        split(&mut table, ROOT, List, "n", ["IN (1)", "IN (2)", "IN (3)"]);
    split(&mut table, monthly, Range, "dt", [JANUARY]);
    split(&mut table, weekly, Range, "dt", [A_WEEK]);
    split(&mut table, empty, Range, "dt", []);
    table.settle(&[]).unwrap();
    assert_eq!(table.tree.growth(monthly), every(Scheme::Month));
    assert!(matches!(
        table.tree.growth(weekly),
        Growth::Range(PartitionInterval::Fixed { .. })
    ));
    assert_eq!(table.tree.growth(empty), Growth::Unknown);

    let (intervals, regular) = table.tree.intervals(1);
    assert_eq!(intervals.len(), 2);
    assert!(!regular);
}

#[test]
fn missing_hash_partitions_are_made_unless_one_was_split() {
    let first = "WITH (modulus 2, remainder 0)";
    let mut whole = table();
    split(&mut whole, ROOT, Hash, "n", [first]);
    whole.settle(&[]).unwrap();
    assert_eq!(
        whole.tree.missing_hashes(ROOT, usize::MAX),
        [bound("WITH (modulus 2, remainder 1)")]
    );

    let mut by_hand = table();
    split(
        &mut by_hand,
        ROOT,
        Hash,
        "n",
        [first, "WITH (modulus 4, remainder 1)"],
    );
    by_hand.settle(&[]).unwrap();
    assert_eq!(by_hand.tree.growth(ROOT), Growth::Unknown);
    by_hand.settle(&levels(&["hash(n, 2)"])).unwrap();
    assert_eq!(by_hand.tree.missing_hashes(ROOT, usize::MAX), []);
}

#[test]
fn a_layout_must_be_the_one_that_the_partitions_show() {
    let cases: [(&[&str], bool); 5] = [
        (&[], true),
        (&["month(dt)"], true),
        (&["day(dt)"], false),
        (&["dt"], false),
        (&["month(dt)", "region"], false),
    ];
    for (asked, accepted) in cases {
        let mut table = table();
        split(&mut table, ROOT, Range, "dt", [JANUARY, FEBRUARY]);
        assert_eq!(table.settle(&levels(asked)).is_ok(), accepted, "{asked:?}");
    }
}

#[test]
fn a_table_without_partitions_may_gain_levels_unless_its_layout_is_recorded() {
    let asked = levels(&["day(dt)", "region"]);
    let mut by_hand = table();
    split(&mut by_hand, ROOT, Range, "dt", []);
    by_hand.settle(&asked).unwrap();
    assert_eq!(by_hand.tree.growth(ROOT), every(Scheme::Day));

    let mut recorded = table();
    recorded.partition(&levels(&["day(dt)"])).unwrap();
    assert!(recorded.settle(&asked).is_err());
}

#[test]
fn a_recorded_layout_survives_the_renaming_of_its_column() {
    let mut table = table();
    split(&mut table, ROOT, Range, "dt", []);
    table.recorded = Some(levels(&["year(old_name)"]));
    table.settle(&[]).unwrap();
    assert_eq!(table.tree.growth(ROOT), every(Scheme::Year));
}

#[test]
fn another_layout_is_refused_in_both_spellings() {
    let error = table().settle(&levels(&["region"])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PartitionMismatch);
    assert_eq!(
        error.to_string(),
        "shop.t is not partitioned, but `partition_by` asks for region. Leave the option out to \
         keep the layout, or pass `recreate_table` to drop the table and its rows"
    );
    assert_eq!(
        error.message_with_flags(),
        "shop.t is not partitioned, but --partition-by asks for region. Leave the flag out to \
         keep the layout, or pass --recreate-table to drop the table and its rows"
    );
}

#[test]
fn a_level_needs_a_column_of_a_type_that_it_can_cut() {
    let cases = [
        ("hour(dt)", "needs a timestamp column"),
        ("month(n)", "needs a date or timestamp column"),
        ("nothing", "the columns are"),
    ];
    for (level, expected) in cases {
        let error = table().partition(&levels(&[level])).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn a_level_is_a_known_function_or_else_a_name() {
    let cases = [
        ("dt", "dt", Scheme::List),
        (" MONTH (ts) ", "ts", Scheme::Month),
        ("hash(a,b, 1024)", "a,b", Scheme::Hash(1024)),
        ("price (net)", "price (net)", Scheme::List),
    ];
    for (text, column, by) in cases {
        let level = Level::parse(text).unwrap();
        assert_eq!((level.column.as_str(), level.by), (column, by));
        assert_eq!(Level::parse(&level.to_string()).unwrap(), level);
    }
    for text in ["hash(id)", "hash(id, 0)", "hash(id, 1025)", "hash(id, x)"] {
        let error = Level::parse(text).unwrap_err();
        assert_eq!(error.options(), [OptionName::PartitionBy], "{text}");
    }
}

#[test]
fn a_recorded_layout_is_read_only_in_a_known_format() {
    let levels = levels(&["day(dt)", "hash(n, 4)"]);
    let stored = r#"{"format":1,"levels":[{"by":"day","column":"dt"},
                                          {"by":{"hash":4},"column":"n"}]}"#;
    assert_eq!(RecordedLayout::read(stored).unwrap(), levels);
    let written = RecordedLayout::write(&levels);
    assert_eq!(RecordedLayout::read(&written).unwrap(), levels);

    let error = RecordedLayout::read(r#"{"format":3,"levels":[]}"#).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::UnsupportedTarget);
}
