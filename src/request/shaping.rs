//! What is done to a source's columns before the rest of a write sees them.

use crate::syntax::lexer;

#[derive(Clone, Debug, Default)]
pub(crate) struct Shaping {
    /// Each old name, with the new one.
    pub renamed: Vec<(String, String)>,
    pub snake_case: bool,
    /// Each column, with its SQL.
    pub derived: Vec<(String, String)>,
    pub timezone: Option<String>,
}

impl Shaping {
    /// Whether a derived column has a subquery, which may read any table.
    pub fn reads_tables(&self) -> bool {
        let mut derived = self.derived.iter();
        derived.any(|(_, sql)| lexer::has_keyword(sql, &["select", "table"]))
    }

    /// The zone as the server's `TimeZone` takes it.
    ///
    /// The server reads `+02:00` and `UTC+2` by the POSIX rule, as west of Greenwich. People mean
    /// east, so the sign is turned.
    pub fn zone_setting(&self) -> Option<String> {
        let zone = self.timezone.as_deref()?.trim();
        let upper = zone.to_ascii_uppercase();
        let offset = upper.trim_start_matches("UTC").trim_start_matches("GMT");
        let (sign, size) = match offset.trim_start().split_at_checked(1) {
            Some(("+", size)) => ('-', size),
            Some(("-", size)) => ('+', size),
            _ => return Some(zone.to_owned()),
        };
        Some(match size.split_at_checked(2) {
            Some((hours, minutes)) if size.len() == 4 && !size.contains(':') => {
                format!("UTC{sign}{hours}:{minutes}")
            }
            _ => format!("UTC{sign}{size}"),
        })
    }
}
