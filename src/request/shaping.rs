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

    /// The zone as the server's `TimeZone` takes it. `None` also if it is neither a name nor an
    /// offset.
    ///
    /// The server reads `+02:00`, `UTC+2` and `CET+1` by the POSIX rule, as west of Greenwich.
    /// People mean east, so the sign is turned, and all else that has figures is held to be a name.
    pub fn zone_setting(&self) -> Option<String> {
        let zone = self.timezone.as_deref()?.trim();
        let upper = zone.to_ascii_uppercase();
        let offset = upper.trim_start_matches("UTC").trim_start_matches("GMT");
        let (sign, size) = match offset.trim_start().split_at_checked(1) {
            Some(("+", size)) => ('-', size),
            Some(("-", size)) => ('+', size),
            _ => return is_zone_name(zone).then(|| zone.to_owned()),
        };
        let (hours, minutes) = match size.split_once(':') {
            Some(parts) => parts,
            None if size.len() == 4 => size.split_at_checked(2)?,
            None => (size, "00"),
        };
        let hours = hours.parse().ok().filter(|hours: &u8| *hours < 24)?;
        let minutes = minutes.parse().ok().filter(|minutes: &u8| *minutes < 60)?;
        Some(format!("UTC{sign}{hours}:{minutes:02}"))
    }
}

/// Such as `Europe/Oslo`, `Etc/GMT+1`, `CET` and `EST5EDT`.
fn is_zone_name(zone: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_alphabetic();
    zone.starts_with(is_letter)
        && (zone.contains('/') || zone.ends_with(is_letter))
        && !zone.contains('\0')
}
