//! The columns and partitions of the table `t`, before it gets its features.

use crate::model::dice::Dice;

/// The table has the columns `id`, `k`, `j`, `v` and `w`. Its first level is by `k`, and its second
/// by `j`. Both have partitions for 0 and 1.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub levels: usize,
    pub has_primary_key: bool,
    k: KeyType,
    first_level: Level,
    has_default_partition: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum KeyType {
    Integer,
    Numeric,
    Citext,
    CaselessText,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Level {
    List,
    Range,
    /// By the spelling of `k`, which tells apart values that are equal.
    Spelling,
}

/// A value of `k`.
#[derive(Clone, Copy, Debug)]
pub enum K {
    Plain(u8),
    /// Equal to `Plain(0)`, and spelt otherwise if the type allows it.
    Twin,
}

impl Shape {
    pub fn two_levels() -> Self {
        Self {
            levels: 2,
            has_primary_key: true,
            k: KeyType::Integer,
            first_level: Level::List,
            has_default_partition: false,
        }
    }

    pub fn random(dice: &mut Dice) -> Self {
        let levels = dice.pick(&[0, 1, 1, 2, 2]);
        let (k, first_level) = dice.pick(&[
            (KeyType::Integer, Level::List),
            (KeyType::Integer, Level::List),
            (KeyType::Integer, Level::List),
            (KeyType::Integer, Level::List),
            (KeyType::Integer, Level::List),
            (KeyType::Integer, Level::List),
            (KeyType::Integer, Level::Range),
            (KeyType::Integer, Level::Spelling),
            (KeyType::Numeric, Level::List),
            (KeyType::Numeric, Level::Spelling),
            (KeyType::Citext, Level::List),
            (KeyType::Citext, Level::Spelling),
            (KeyType::CaselessText, Level::List),
            (KeyType::CaselessText, Level::Spelling),
        ]);
        Self {
            levels,
            has_primary_key: first_level != Level::Spelling && dice.chance(70),
            k,
            first_level,
            has_default_partition: levels > 0 && dice.chance(10),
        }
    }

    pub fn spell(self, k: K) -> String {
        match (self.k, k) {
            (KeyType::Integer | KeyType::Numeric, K::Plain(number)) => number.to_string(),
            (KeyType::Integer, K::Twin) => "0".to_owned(),
            (KeyType::Numeric, K::Twin) => "0.0".to_owned(),
            (_, K::Plain(number)) => char::from(b'a' + number).to_string(),
            (_, K::Twin) => "A".to_owned(),
        }
    }

    pub fn columns(self) -> String {
        let k = match self.k {
            KeyType::Integer => "int",
            KeyType::Numeric => "numeric",
            KeyType::Citext => "citext",
            KeyType::CaselessText => "text COLLATE caseless",
        };
        format!("id int, k {k}, j int, v text, w int")
    }

    /// What tells one partition's rows from another's, as a list of expressions.
    pub fn partition_keys(self) -> String {
        let first = match self.first_level {
            Level::Spelling => r#"((k || '') COLLATE "C")"#,
            _ => "k",
        };
        let first = match self.k {
            KeyType::Integer | KeyType::Numeric => first.replace("k || ''", "k::text"),
            _ => first.to_owned(),
        };
        [first.as_str(), "j"][..self.levels].join(", ")
    }

    /// Makes the table, with two rows in each partition.
    pub fn create(self) -> String {
        let mut sql = format!("CREATE TABLE t ({}", self.columns());
        if self.has_primary_key {
            sql += ", PRIMARY KEY (id, k, j)";
        }
        let key = Self { levels: 1, ..self }.partition_keys();
        sql += &match (self.levels, self.first_level) {
            (0, _) => ");".to_owned(),
            (_, Level::Range) => format!(") PARTITION BY RANGE ({key});"),
            _ => format!(") PARTITION BY LIST ({key});"),
        };
        if self.has_default_partition {
            sql += "CREATE TABLE rest PARTITION OF t DEFAULT;";
        }
        for (k, j) in [(0, 0), (0, 1), (1, 0)] {
            sql += &self.create_partitions(K::Plain(k), j);
            let value = self.spell(K::Plain(k));
            sql += &format!(
                "INSERT INTO t SELECT id, '{value}', {j}, 'old{k}{j}' || id, 1
                 FROM generate_series(1, 2) AS id;"
            );
        }
        sql
    }

    /// Makes what a row with these values lacks, under the names that pgwright would give.
    pub fn create_partitions(self, k: K, j: u8) -> String {
        let k = match k {
            K::Twin if self.first_level != Level::Spelling => K::Plain(0),
            other => other,
        };
        let value = self.spell(k);
        let name = match [0, 1].map(|old| self.spell(K::Plain(old)) == value) {
            [true, _] => "zero".to_owned(),
            [_, true] => "one".to_owned(),
            _ if self.has_default_partition => return String::new(),
            _ => format!("t_{}", value.to_lowercase().replace('.', "_")),
        };
        let bound = self.first_bound(k);
        let first = format!("CREATE TABLE IF NOT EXISTS {name} PARTITION OF t {bound}");
        match self.levels {
            0 => String::new(),
            1 => format!("{first};"),
            _ => format!(
                "{first} PARTITION BY LIST (j);
                 CREATE TABLE IF NOT EXISTS {name}_{j} PARTITION OF {name} FOR VALUES IN ({j});"
            ),
        }
    }

    /// Fills in the names that a feature's SQL has for the first leaf.
    pub fn fill_in(self, sql: &str) -> String {
        let (leaf, parent, bound) = match self.levels {
            0 => ("t", "t", String::new()),
            1 => ("zero", "t", self.first_bound(K::Plain(0))),
            _ => ("zero_0", "zero", "FOR VALUES IN (0)".to_owned()),
        };
        sql.replace("{leaf}", leaf)
            .replace("{parent}", parent)
            .replace("{bound}", &bound)
    }

    fn first_bound(self, k: K) -> String {
        match (self.first_level, k) {
            (Level::Range, K::Plain(from)) => format!("FOR VALUES FROM ({from}) TO ({})", from + 1),
            _ => format!("FOR VALUES IN ('{}')", self.spell(k)),
        }
    }
}
