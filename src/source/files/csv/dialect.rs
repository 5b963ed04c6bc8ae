//! How a delimited file marks its fields. The user declares it, and a guess fills in the rest.

use crate::source::files::options::{Format, Options};

#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    pub delimiter: u8,
    /// Whether a space after the delimiter belongs to it.
    pub is_spaced: bool,
    pub quoting: Quoting,
    /// The last byte of a line's end. `None` leaves it to the first line.
    pub newline: Option<u8>,
    /// Whether the user has said that a program wrote the file by COPY's rules. It then has no
    /// titles, and no rows that only fill space.
    pub is_exact: bool,
}

/// How a value can hold a delimiter or a line break.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Quoting {
    /// It cannot.
    None,
    /// As in COPY's CSV format.
    Quotes { quote: u8, escape: u8 },
    /// As in COPY's text format.
    Backslashes,
}

impl Dialect {
    /// What the options say, with the defaults for the rest. They must have been checked.
    pub fn declared(format: Format, options: &Options) -> Self {
        let quoting = match options.quote.unwrap_or(Some('"')) {
            _ if format == Format::Text => Quoting::Backslashes,
            None => Quoting::None,
            Some(quote) => Quoting::Quotes {
                quote: quote as u8,
                escape: options.escape.unwrap_or(quote) as u8,
            },
        };
        let usual = if format == Format::Text { '\t' } else { ',' };
        Self {
            delimiter: options.delimiter.unwrap_or(usual) as u8,
            is_spaced: false,
            quoting,
            newline: None,
            is_exact: format == Format::Text
                || options.quote.flatten().or(options.escape).is_some(),
        }
    }

    pub fn quote(&self) -> Option<u8> {
        match self.quoting {
            Quoting::Quotes { quote, .. } => Some(quote),
            Quoting::None | Quoting::Backslashes => None,
        }
    }
}

/// A delimiter in the plural, for messages.
pub(super) fn spoken(delimiter: u8) -> String {
    match delimiter {
        b',' => "commas".to_owned(),
        b'\t' => "tabs".to_owned(),
        b';' => "semicolons".to_owned(),
        other => format!("{:?}", char::from(other)),
    }
}
