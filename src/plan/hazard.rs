//! What a plan warns its reader of.

use serde::Serialize;

/// Something in a [`Plan`](crate::Plan) to think about before running it.
///
/// ```
/// # use pgwright::*;
/// # let load = Load::new(Target::new("orders")?, Mode::overwrite());
/// let plan = load.compile(&Schema::new([("id", "bigint")]), ServerVersion::V18)?;
/// for hazard in plan.hazards() {
///     println!("{:?}: {}", hazard.kind(), hazard.message());
/// }
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Hazard {
    kind: HazardKind,
    message: String,
}

/// What a [`Hazard`] puts at stake.
///
/// ```
/// # use pgwright::*;
/// # let load = Load::new(Target::new("orders")?, Mode::overwrite());
/// let plan = load.compile(&Schema::new([("id", "bigint")]), ServerVersion::V18)?;
/// assert!(plan.hazards().iter().any(|hazard| hazard.kind() == HazardKind::DeletesRows));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HazardKind {
    /// Rows are deleted.
    DeletesRows,
    /// The table is dropped, with whatever belongs to it.
    DropsTable,
    /// Queries on the table wait.
    BlocksReaders,
    /// Other writes to the table wait.
    BlocksWriters,
}

impl Hazard {
    pub(crate) fn new(kind: HazardKind, message: String) -> Self {
        Self { kind, message }
    }

    /// What is at stake.
    pub fn kind(&self) -> HazardKind {
        self.kind
    }

    /// The same for a person.
    pub fn message(&self) -> &str {
        &self.message
    }
}
