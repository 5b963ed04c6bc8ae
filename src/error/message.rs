//! Text that names options, in the library's words and in the command line's.

use std::fmt;

use super::length;
use super::option_name::OptionName;

/// A text in both spellings. Make one with [`message!`], or from a string that names no option.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Message {
    /// With options as the library names them: `max_delete`.
    pub with_names: String,
    /// With options as flags: `--max-delete`.
    pub with_flags: String,
    /// The options that it names, in order.
    pub options: Vec<OptionName>,
}

/// Like `format!`, except that each `{}` takes an [`OptionName`], a [`Message`] or an error. Put
/// any other value between the braces by its name:
/// `message!("{} allows {most} rows", OptionName::MaxDelete)`.
macro_rules! message {
    ($text:literal $(, $part:expr)* $(,)?) => {
        $crate::error::Message::compose(
            &[$($crate::error::Message::from(&$part)),*],
            |_parts| format!($text $(, $crate::error::message!(@next _parts $part))*),
        )
    };
    (@next $parts:ident $part:expr) => {
        $parts.next().unwrap_or_default()
    };
}
pub(crate) use message;

impl Message {
    /// Calls `format` once for each spelling, with the parts in that spelling.
    pub fn compose(
        parts: &[Self],
        format: impl Fn(&mut dyn Iterator<Item = &str>) -> String,
    ) -> Self {
        let mut options = Vec::new();
        for option in parts.iter().flat_map(|part| &part.options) {
            if !options.contains(option) {
                options.push(*option);
            }
        }
        Self {
            with_names: format(&mut parts.iter().map(|part| part.with_names.as_str())),
            with_flags: format(&mut parts.iter().map(|part| part.with_flags.as_str())),
            options,
        }
    }

    /// Without its middle, if it is too long to read.
    pub(super) fn shortened(mut self) -> Self {
        length::shorten(&mut self.with_names, length::MESSAGE);
        length::shorten(&mut self.with_flags, length::MESSAGE);
        self
    }

    /// The messages one after another, with `separator` between them.
    pub fn join(parts: &[Self], separator: &str) -> Self {
        Self::compose(parts, |parts| parts.collect::<Vec<_>>().join(separator))
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.with_names)
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self {
            with_names: text.clone(),
            with_flags: text,
            options: Vec::new(),
        }
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<OptionName> for Message {
    fn from(option: OptionName) -> Self {
        Self {
            with_names: format!("`{}`", option.as_str()),
            with_flags: option.flag(),
            options: vec![option],
        }
    }
}

impl From<&OptionName> for Message {
    fn from(option: &OptionName) -> Self {
        (*option).into()
    }
}

impl From<&Message> for Message {
    fn from(message: &Message) -> Self {
        message.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_options_are_respelled() {
        let value = "--key {}";
        let inner = message!("{} allows {value}", OptionName::MaxDelete);
        let outer = message!("{}: {}", OptionName::Where, inner);
        assert_eq!(outer.with_names, "`where`: `max_delete` allows --key {}");
        assert_eq!(outer.with_flags, "--where: --max-delete allows --key {}");
        assert_eq!(outer.options, [OptionName::Where, OptionName::MaxDelete]);
    }
}
