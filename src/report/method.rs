//! How a write's rows get into their partitions.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};

/// A way to get rows into a partition. All give the same result.
///
/// ```
/// # use pgwright::*;
/// assert_eq!(Method::Attach.to_string(), "attach");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Method {
    /// The mode's own statements: INSERT, UPDATE, DELETE or MERGE. It is always possible, and the
    /// slowest.
    Dml,
    /// COPY straight into the partition.
    Copy,
    /// The rows fill a bare table, which is then indexed and attached as a new partition.
    Attach,
    /// The rows fill a bare table, which is then indexed and takes the place of the old partition.
    Swap,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Dml => "dml",
            Self::Copy => "copy",
            Self::Attach => "attach",
            Self::Swap => "swap",
        })
    }
}

/// A method that a write takes for some of its partitions, and why it takes no faster one.
///
/// ```
/// # use pgwright::*;
/// let load = Load::new(Target::new("orders")?, Mode::append());
/// let plan = load.compile(&Schema::new([("id", "bigint")]), ServerVersion::V18)?;
/// let [chosen] = plan.methods() else { panic!("one method") };
/// assert_eq!((chosen.method(), chosen.partitions()), (Method::Dml, 1));
/// assert_eq!(chosen.why(), Some("there are no rows to look at"));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChosenMethod {
    pub(crate) method: Method,
    pub(crate) partitions: u64,
    /// Empty for none, so that JSON always has a string.
    pub(crate) why: String,
}

impl ChosenMethod {
    /// The method.
    pub fn method(&self) -> Method {
        self.method
    }

    /// How many partitions get their input rows this way. A table with no partitions counts as one.
    /// A merge may leave out those where it finds nothing to write.
    pub fn partitions(&self) -> u64 {
        self.partitions
    }

    /// What ruled out a faster method, for a person. `None` if there is no faster one.
    pub fn why(&self) -> Option<&str> {
        (!self.why.is_empty()).then_some(&self.why)
    }
}

/// Such as `dml for 3 partitions, because the table has the trigger audit_rows`.
impl fmt::Display for ChosenMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.method)?;
        match self.partitions {
            0 => {}
            1 => write!(f, " for 1 partition")?,
            count => write!(f, " for {count} partitions")?,
        }
        if let Some(why) = self.why() {
            write!(f, ", because {why}")?;
        }
        Ok(())
    }
}

/// Reads the methods of a stored report, and leaves out any that only a later version knows.
pub(super) fn known_methods<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<ChosenMethod>, D::Error> {
    let stored = Vec::<serde_json::Value>::deserialize(deserializer)?;
    let known = stored.into_iter().map(serde_json::from_value);
    Ok(known.filter_map(Result::ok).collect())
}
