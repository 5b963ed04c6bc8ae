//! A partition layout: the levels that the option `partition_by` names.

use std::fmt;

use chrono_tz::{TZ_VARIANTS, Tz};
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, OptionName, Result, message};

const MAX_MODULUS: u32 = 1024;

/// One level of a layout. Its serialized form is stored with the table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Level {
    pub column: String,
    pub by: Scheme,
    /// Where its days begin, unless that is in UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<Tz>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Scheme {
    List,
    Hour,
    Day,
    Month,
    Year,
    Hash(u32),
}

impl Level {
    pub fn list(column: &str) -> Self {
        Self {
            column: column.to_owned(),
            by: Scheme::List,
            zone: None,
        }
    }

    /// Reads `dt`, `month(ts)`, `day(ts, 'Europe/Oslo')` or `hash(id, 8)`. Text of any other shape is a
    /// column's name.
    pub fn parse(text: &str) -> Result<Self> {
        let call = text
            .trim()
            .strip_suffix(')')
            .and_then(|call| call.split_once('('));
        let (function, argument) = call.unwrap_or(("", text));
        let (by, column) = match function.trim().to_ascii_lowercase().as_str() {
            "hour" => (Scheme::Hour, argument),
            "day" => (Scheme::Day, argument),
            "month" => (Scheme::Month, argument),
            "year" => (Scheme::Year, argument),
            "hash" => {
                let parts = argument
                    .rsplit_once(',')
                    .map(|(column, count)| (column, count.trim().parse()));
                let Some((column, Ok(modulus @ 1..=MAX_MODULUS))) = parts else {
                    return Err(Error::invalid_options(message!(
                        "{} {text}: write hash(COLUMN, N), with N from 1 to {MAX_MODULUS}",
                        OptionName::PartitionBy
                    )));
                };
                (Scheme::Hash(modulus), column)
            }
            _ => (Scheme::List, text),
        };
        let (column, zone) = match by {
            Scheme::List | Scheme::Hash(_) => (column, None),
            _ => without_zone(column, by).map_err(|fault| {
                Error::invalid_options(message!("{} {text}: {fault}", OptionName::PartitionBy))
            })?,
        };
        Ok(Self {
            column: column.to_owned(),
            by,
            zone,
        })
    }
}

/// The zone with this name, in any case.
pub(crate) fn zone_named(name: &str) -> Option<Tz> {
    let mut zones = TZ_VARIANTS.into_iter();
    zones.find(|zone| zone.name().eq_ignore_ascii_case(name))
}

/// Splits `ts, 'Europe/Oslo'`. A column's name may have a comma too.
fn without_zone(arguments: &str, by: Scheme) -> Result<(&str, Option<Tz>), &'static str> {
    let Some((column, last)) = arguments.rsplit_once(',') else {
        return Ok((arguments, None));
    };
    let last = last.trim();
    match zone_named(last.trim_matches('\'')) {
        None if last.starts_with('\'') => Err("give the zone by its name, such as 'Europe/Oslo'"),
        None => Ok((arguments, None)),
        Some(Tz::UTC | Tz::Etc__UTC) => Ok((column, None)),
        Some(_) if by == Scheme::Hour => Err("only day, month and year take a zone"),
        zone => Ok((column, zone)),
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let column = &match self.zone {
            Some(zone) => format!("{}, '{zone}'", self.column),
            None => self.column.clone(),
        };
        match self.by {
            Scheme::List => f.write_str(column),
            Scheme::Hour => write!(f, "hour({column})"),
            Scheme::Day => write!(f, "day({column})"),
            Scheme::Month => write!(f, "month({column})"),
            Scheme::Year => write!(f, "year({column})"),
            Scheme::Hash(modulus) => write!(f, "hash({column}, {modulus})"),
        }
    }
}

/// The layout that a table was created with. It is kept as JSON in a CHECK constraint that is
/// always true, which needs no ledger, leaves the table's comment to its owner and survives a dump.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RecordedLayout {
    format: u32,
    levels: Vec<Level>,
}

impl RecordedLayout {
    pub const CONSTRAINT: &str = "pgwright_layout";
    const IN_UTC: u32 = 1;
    /// A version that knows no zones must refuse the table, or it would add partitions in UTC.
    const WITH_ZONE: u32 = 2;

    pub fn write(levels: &[Level]) -> String {
        let has_zone = levels.iter().any(|level| level.zone.is_some());
        let layout = Self {
            format: if has_zone {
                Self::WITH_ZONE
            } else {
                Self::IN_UTC
            },
            levels: levels.to_vec(),
        };
        serde_json::json!(layout).to_string()
    }

    pub fn read(json: &str) -> Result<Vec<Level>> {
        match serde_json::from_str(json) {
            Ok(Self {
                format: Self::IN_UTC | Self::WITH_ZONE,
                levels,
            }) => Ok(levels),
            _ => Err(Error::new(
                ErrorKind::UnsupportedTarget,
                format!(
                    "this version of pgwright cannot read the layout in constraint {}: {json}. \
                     Upgrade pgwright",
                    Self::CONSTRAINT
                ),
            )),
        }
    }
}
