//! A write's SQL with no server at hand.

use crate::error::Result;
use crate::execute;
use crate::plan::explain::Plan;
use crate::request::load::Load;
use crate::request::schema::Schema;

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
    /// unqualified name is in `public`. Steps that depend on the rows, such as each new
    /// partition's, are left out.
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
    /// Those of a write whose options contradict each other or the schema. Only a server can check
    /// SQL.
    pub fn compile(&self, schema: &Schema, version: ServerVersion) -> Result<Plan> {
        execute::compile(self, schema, version as i32 * 10_000)
    }
}
