//! A write's SQL with no server at hand.

use super::draft::Draft;
use super::intent::{Context, Goal, Host, Intent};
use super::listing::Plan;
use super::offer::Offer;
use super::staging::Staging;
use crate::error::Result;
use crate::request::load::Load;
use crate::request::schema::Schema;
use crate::syntax::name::{Ident, TableName};
use crate::table::{CatalogSnapshot, CitusNode, Column, Ledger, Table};

/// A major version of Postgres, for [`Load::compile`].
///
/// ```
/// # use pgwright::*;
/// assert!(ServerVersion::V15 < ServerVersion::V17);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ServerVersion {
    /// Postgres 15.
    V15 = 15,
    /// Postgres 16.
    V16,
    /// Postgres 17, the first with WHEN NOT MATCHED BY SOURCE.
    V17,
    /// Postgres 18.
    V18,
}

impl Load {
    /// The steps of this load's first write, with no server: the table does not exist yet, and an
    /// unqualified name is in `public`. Steps that depend on the rows, such as each new partition's, are left out.
    ///
    /// ```
    /// use pgwright::{Load, Mode, Schema, ServerVersion, Target};
    ///
    /// let sync = Load::new(Target::new("shop.orders")?, Mode::sync(["id"]));
    /// let schema = Schema::new([("id", "bigint"), ("amount", "numeric(12,2)")]);
    /// assert!(sync.compile(&schema, ServerVersion::V17)?.to_string().contains("WHEN NOT MATCHED BY SOURCE"));
    /// # Ok::<(), pgwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of a write whose options contradict each other or the schema. Only a server can check SQL.
    pub fn compile(&self, schema: &Schema, version: ServerVersion) -> Result<Plan> {
        self.validate()?;
        let given = &self.target.name;
        let name = TableName {
            schema: given.schema.clone().unwrap_or_else(|| Ident::new("public")),
            name: given.name.clone(),
        };
        let lookup = CatalogSnapshot {
            name,
            schema_exists: true,
            table: None,
            role: Ident::new(""),
            ledger: Ledger {
                runs: true,
                events: false,
            },
            citus: self.target.distributes().then_some(CitusNode::Coordinator),
        };
        let mut offer = Offer::new(self, None, &schema.0)?;
        for (at, sql) in offer.name_types(Vec::new())? {
            offer.learn(at, &Column::assumed(Ident::new(""), &sql.to_string()));
        }
        let defined = offer.definitions().map(|all| {
            Table::planned(
                lookup.name.clone(),
                all.iter()
                    .filter_map(|sql| assume(&sql.to_string()))
                    .collect(),
            )
        });
        let context = Context {
            bulk: crate::request::bulk::Bulk::Auto,
            goal: Goal::Plan,
            host: Host::Own,
            version: version as i32 * 10_000,
            preload: true,
            dry_run: self.dry_run,
        };
        let intent = Intent::new(
            self,
            context,
            &lookup,
            offer.fit(&lookup.name, defined.as_ref())?,
        )?;

        let staging = Staging::new(&intent);
        let mut steps = [
            super::record::claim(self, Goal::Plan, self.dry_run, &lookup)?,
            staging.create.clone(),
        ]
        .concat();
        steps.extend([staging.copy()].into_iter().chain(staging.convert));
        let mut draft = Draft::new(&intent, lookup);
        // With no rows to look at, suppose ordinary ones: enough of them, and no two with one key.
        (draft.done.rows.read, draft.found.duplicates) = (u64::MAX, Some(false));
        for phase in [intent.checks(), &intent.attempt()].concat() {
            steps.extend(phase(&mut draft)?);
        }
        Ok(Plan::new(&draft, steps))
    }
}

/// What a column's definition seems to say.
fn assume(definition: &str) -> Option<Column> {
    let (name, _, rest) = Ident::take(definition)?;
    let words: Vec<&str> = rest.split_whitespace().collect();
    let constraints = [
        "not",
        "null",
        "default",
        "primary",
        "unique",
        "check",
        "references",
        "generated",
        "collate",
        "constraint",
    ];
    let length = words
        .iter()
        .position(|word| constraints.contains(&&*word.to_lowercase()))
        .unwrap_or(words.len());
    let mut column = Column::assumed(name, &words[..length].join(" "));
    column.traits.generated = rest.to_lowercase().contains("always as (");
    Some(column)
}
