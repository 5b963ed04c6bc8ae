//! The partitions that a write changed, named by their values.

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

/// A partition that a write changed.
///
/// ```no_run
/// # use pgwright::*;
/// # async fn example(writer: Writer, load: Load) -> Result<()> {
/// let report = writer.write(&load, Source::query("TABLE incoming", &[])).await?;
/// for new in report.partitions().iter().filter(|partition| partition.created()) {
///     println!("{:?}", new.values().collect::<Vec<_>>());
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WrittenPartition {
    pub(crate) values: PartitionValues,
    pub(crate) created: bool,
}

impl WrittenPartition {
    /// Each partition column with its value, outermost first: a LIST level's value or a RANGE level's
    /// lower bound. Dates and times are ISO 8601, and `None` is NULL.
    pub fn values(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.values.pairs()
    }

    /// Whether this write created the partition.
    pub fn created(&self) -> bool {
        self.created
    }
}

/// A JSON object that keeps the order of the levels.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct PartitionValues(pub Vec<(String, Option<String>)>);

impl PartitionValues {
    pub fn pairs(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.0
            .iter()
            .map(|(column, value)| (column.as_str(), value.as_deref()))
    }

    pub fn json(&self) -> String {
        serde_json::to_string(self).expect("partition values are strings")
    }

    /// Puts 2 before 10.
    fn sort_key(&self) -> impl Iterator<Item = (&str, Option<i128>, Option<&str>)> {
        self.0.iter().map(|(column, value)| {
            (
                &**column,
                value.as_ref().and_then(|text| text.parse().ok()),
                value.as_deref(),
            )
        })
    }
}

impl Ord for PartitionValues {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.sort_key().cmp(other.sort_key())
    }
}

impl PartialOrd for PartitionValues {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl std::fmt::Display for PartitionValues {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let pairs = self
            .0
            .iter()
            .map(|(column, value)| format!("{column} = {}", value.as_deref().unwrap_or("NULL")));
        f.write_str(&crate::syntax::name::listed(pairs))
    }
}

impl Serialize for PartitionValues {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.0.len()))?;
        self.0
            .iter()
            .try_for_each(|(column, value)| map.serialize_entry(column, value))?;
        map.end()
    }
}

impl<'de> Deserialize<'de> for PartitionValues {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct InOrder;

        impl<'de> serde::de::Visitor<'de> for InOrder {
            type Value = PartitionValues;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("partition columns with their values")
            }

            fn visit_map<A: serde::de::MapAccess<'de>>(
                self,
                mut map: A,
            ) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose())
                    .collect::<Result<_, _>>()
                    .map(PartitionValues)
            }
        }

        deserializer.deserialize_map(InOrder)
    }
}
