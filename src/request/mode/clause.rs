//! The WHEN clauses of a merge.

/// One WHEN clause of a merge. A row takes the first clause of its case whose condition is true.
///
/// Conditions and SET expressions are SQL over `target.` and `source.`.
///
/// ```
/// use pgwright::{Action, Clause, Mode};
///
/// let stock = Mode::merge(["id"])
///     .when(Clause::matched(Action::Delete).only_if("target.n + source.n = 0"))
///     .when(Clause::matched(Action::Update).set("n", "target.n + source.n"))
///     .when(Clause::not_matched(Action::Insert));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Clause {
    pub(crate) case: Case,
    pub(crate) action: Action,
    pub(crate) condition: Option<String>,
    pub(crate) set: Vec<(String, String)>,
}

/// What a [`Clause`] does with a row.
///
/// ```
/// # use pgwright::*;
/// let clause = Clause::matched(Action::Nothing).only_if("target.frozen");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Action {
    /// Inserts the input row. [`Clause::set`] overrides columns.
    Insert,
    /// Sets the columns of [`Clause::set`] or, with none, every stored input column.
    Update,
    /// Deletes the target row.
    Delete,
    /// Leaves the row alone, and keeps later clauses from taking it.
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Case {
    Matched,
    NotMatched,
    NotMatchedBySource,
}

impl Clause {
    /// For an input row and a target row that match.
    ///
    /// ```
    /// # use pgwright::*;
    /// let clause = Clause::matched(Action::Update);
    /// ```
    pub fn matched(action: Action) -> Self {
        Self::new(Case::Matched, action)
    }

    /// For an input row that matches no target row.
    ///
    /// ```
    /// # use pgwright::*;
    /// let clause = Clause::not_matched(Action::Insert);
    /// ```
    pub fn not_matched(action: Action) -> Self {
        Self::new(Case::NotMatched, action)
    }

    /// For a target row that no input row matches.
    ///
    /// ```
    /// # use pgwright::*;
    /// let clause = Clause::not_matched_by_source(Action::Update).set("active", "false");
    /// ```
    pub fn not_matched_by_source(action: Action) -> Self {
        Self::new(Case::NotMatchedBySource, action)
    }

    /// Takes only the rows for which `condition` is true.
    ///
    /// ```
    /// # use pgwright::*;
    /// let clause = Clause::matched(Action::Delete).only_if("source.quantity = 0");
    /// ```
    pub fn only_if(mut self, condition: impl Into<String>) -> Self {
        self.condition = Some(condition.into());
        self
    }

    /// Gives `column` the value of `expression`.
    ///
    /// ```
    /// # use pgwright::*;
    /// let clause = Clause::matched(Action::Update).set("n", "target.n + source.n");
    /// ```
    pub fn set(mut self, column: impl Into<String>, expression: impl Into<String>) -> Self {
        self.set.push((column.into(), expression.into()));
        self
    }

    fn new(case: Case, action: Action) -> Self {
        Self {
            case,
            action,
            condition: None,
            set: Vec::new(),
        }
    }
}

impl Action {
    /// As `merge_action()` spells it.
    pub(crate) fn verb(self) -> &'static str {
        match self {
            Self::Insert => "INSERT",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Nothing => "NOTHING",
        }
    }
}

impl Case {
    pub fn name(self) -> &'static str {
        match self {
            Self::Matched => "matched",
            Self::NotMatched => "not_matched",
            Self::NotMatchedBySource => "not_matched_by_source",
        }
    }
}
