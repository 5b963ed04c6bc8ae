//! What is known of a mode before there is a table.

use crate::request::mode::{Action, Clause, OnDuplicate};

/// It has no default, so that a new mode must answer each question.
#[derive(Debug)]
pub(crate) struct ModeRules {
    pub key: KeyRule,
    /// What happens to input rows with equal keys unless the load says. `None` leaves it to what
    /// they match.
    pub on_duplicate: Option<OnDuplicate>,
    /// Whether the earlier of two such rows wins, unless the load says.
    pub keeps_first: bool,
    pub conditions: Conditions,
    /// The WHEN clauses that it amounts to, if it matches rows. The logical write has them with their values resolved.
    pub clauses: Vec<Clause>,
    pub deletes: Deletes,
    /// Whether it may store input rows. If not, it needs only their key, and creates nothing.
    pub stores_rows: bool,
    /// Whether it can ever run beside other writers of the table. If not, a source query runs under
    /// the table's lock: of two such writes, the later must also have read later.
    pub can_share: bool,
    /// Whether it closes a row where others change or delete it.
    pub keeps_versions: bool,
    /// Columns that it fills itself, as in CREATE TABLE.
    pub own_columns: Option<String>,
}

/// What a key means to a mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeyRule {
    /// It takes no key.
    None,
    /// An optional key marks groups of rows. Keys may repeat, and NULL is a value like any other.
    Groups,
    /// An optional key tells the input's rows apart, for statements that pgwright knows nothing
    /// about.
    Identifies,
    /// The key, by default the primary key, matches input rows with the table's.
    Matches(IndexRule),
    /// The key, by default the primary key, picks rows of the table. Keys may repeat.
    Selects,
}

/// The index that a mode wants on its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IndexRule {
    /// A new table gets one that is not unique.
    Plain,
    /// A new table gets a unique one if its partitioning allows that.
    UniqueIfPossible,
    /// The table must have a unique one, for ON CONFLICT.
    Arbiter,
}

/// The settings that narrow what a mode does with a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Conditions {
    None,
    UpdateIf,
    /// Any clause or condition, and a key that pairs different columns.
    Any,
}

/// The rows that a mode deletes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Deletes {
    Nothing,
    /// All rows in scope, before it inserts the input.
    Scope,
    /// The partitions or groups that the input has rows for, before it inserts the input.
    Groups,
    /// Those that a clause takes.
    ByClause,
    /// Those that its own statements choose.
    ByStatement,
}

impl ModeRules {
    pub fn matches_rows(&self) -> bool {
        matches!(self.key, KeyRule::Matches(_))
    }

    /// Whether it cannot do without a key, so that the primary key stands in for one.
    pub fn needs_key(&self) -> bool {
        matches!(self.key, KeyRule::Matches(_) | KeyRule::Selects)
    }

    /// Whether its statements join the input with the table, row by row.
    pub fn joins_rows(&self) -> bool {
        matches!(self.key, KeyRule::Matches(_) | KeyRule::Identifies)
    }

    /// Whether a partition may come out so changed that it is worth swapping.
    pub fn can_swap(&self) -> bool {
        let updates = self
            .clauses
            .iter()
            .any(|clause| clause.action == Action::Update);
        self.replaces() || updates || self.conditions == Conditions::Any
    }

    /// Whether it deletes rows wholesale and inserts the input.
    pub fn replaces(&self) -> bool {
        matches!(self.deletes, Deletes::Scope | Deletes::Groups)
    }
}
