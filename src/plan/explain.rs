//! A write's steps, for people and programs to read.

use std::fmt;

use serde::Serialize;

use super::hazard::Hazard;
use super::step::Step;
use crate::report::{ChosenMethod, Report};
use crate::table::Table;

/// What a write would run. It displays as commented SQL, and serializes to the command line's JSON.
///
/// ```
/// # use pgwright::*;
/// # let load = Load::new(Target::new("orders")?, Mode::overwrite());
/// let plan = load.compile(&Schema::new([("id", "bigint")]), ServerVersion::V18)?;
/// assert_eq!((plan.table(), plan.columns().next()), ("public.orders", Some(("id", "bigint"))));
/// assert!(!plan.steps().is_empty() && !plan.hazards().is_empty() && plan.warnings().is_empty());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Serialize)]
pub struct Plan {
    status: &'static str,
    table: String,
    mode: String,
    columns: Vec<PlannedColumn>,
    methods: Vec<ChosenMethod>,
    steps: Vec<Step>,
    hazards: Vec<Hazard>,
    warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
struct PlannedColumn {
    name: String,
    #[serde(rename = "type")]
    type_name: String,
}

impl Plan {
    /// `report` is that of the write whose `steps` these are.
    pub(crate) fn new(report: Report, table: &Table, steps: Vec<Step>) -> Self {
        let mut hazards: Vec<Hazard> = Vec::new();
        for hazard in steps.iter().filter_map(|step| step.hazard.as_ref()) {
            if !hazards.contains(hazard) {
                hazards.push(hazard.clone());
            }
        }
        let columns = table.columns.iter().map(|column| PlannedColumn {
            name: column.name.as_str().to_owned(),
            type_name: column.ty.name.clone(),
        });
        Self {
            status: "planned",
            table: report.table,
            mode: report.mode,
            columns: columns.collect(),
            methods: report.methods,
            steps,
            hazards,
            warnings: report.warnings,
        }
    }

    /// The table's name with its schema, quoted where SQL needs it.
    pub fn table(&self) -> &str {
        &self.table
    }

    /// The name and type of each column that the table would have.
    pub fn columns(&self) -> impl Iterator<Item = (&str, &str)> {
        self.columns
            .iter()
            .map(|column| (column.name.as_str(), column.type_name.as_str()))
    }

    /// How the rows would get into their partitions, and why by no faster way.
    pub fn methods(&self) -> &[ChosenMethod] {
        &self.methods
    }

    /// The statements between BEGIN and COMMIT, less those that only read the catalog or set up the
    /// session.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// What to think about before running it.
    pub fn hazards(&self) -> &[Hazard] {
        &self.hazards
    }

    /// The warnings that the write would give.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// Text that cannot end the `--` comment that it stands in.
pub(super) fn one_line(text: &str) -> String {
    text.replace(['\n', '\r'], " ")
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "-- {}",
            one_line(&format!(
                "{} into {}: the input fits",
                self.mode, self.table
            ))
        )?;
        for (name, type_name) in self.columns() {
            write!(f, "\n--   {}", one_line(&format!("{name} {type_name}")))?;
        }
        for chosen in &self.methods {
            write!(f, "\n-- Method: {}", one_line(&chosen.to_string()))?;
        }
        for hazard in &self.hazards {
            write!(f, "\n-- Hazard: {}", one_line(hazard.message()))?;
        }
        self.steps
            .iter()
            .try_for_each(|step| write!(f, "\n\n-- {}\n{};", one_line(&step.purpose), step.sql))
    }
}
