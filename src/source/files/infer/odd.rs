//! Notices the few values that make a column text, when the others would give it a type.

use super::Inferred;
use crate::source::encode::number::Decimal;
use crate::source::files::batch::{Batch, Kind};
use crate::source::files::nulls::is_usual_marker;

/// A column with more different odd values than this is text by nature.
const MOST_DIFFERENT: usize = 3;

#[derive(Default)]
pub(super) struct OddCells {
    /// The type of the other values, and how many they are.
    rest: Option<Inferred>,
    typed: u64,
    odd: u64,
    different: Vec<String>,
    /// The start of a sentence about the first.
    first: String,
    are_many: bool,
}

impl OddCells {
    pub fn are_many(&self) -> bool {
        self.are_many
    }

    /// Counts the value if it is known to be odd.
    pub fn counts_again(&mut self, value: &str) -> bool {
        let is_known = self.different.iter().any(|known| known == value);
        self.odd += u64::from(is_known);
        is_known
    }

    /// Takes the value whose span is at this index, and which by itself has the type `own`.
    #[inline]
    pub fn add(&mut self, batch: &Batch, at: usize, value: &str, own: Inferred) {
        let widened = self.rest.map_or(own, |rest| rest.widened(own));
        if widened < Inferred::Text {
            self.rest = Some(widened);
            self.typed += 1;
            return;
        }
        // Such as `007`, which is meant to be text.
        let is_code = own == Inferred::Text
            && Decimal::parse(value).is_some()
            && batch.kinds.get(at) != Some(&Kind::String);
        self.are_many |=
            is_code || own == Inferred::Jsonb || self.different.len() == MOST_DIFFERENT;
        if self.are_many {
            return;
        }
        if self.different.is_empty() {
            self.first = batch.remark(at, "makes the column text");
        }
        self.different.push(value.to_owned());
        self.odd += 1;
    }

    pub fn warning(&self) -> Option<String> {
        let rest = self.rest.filter(|_| !self.are_many)?.name();
        let are_markers = self.different.iter().all(|value| is_usual_marker(value));
        let remedy = if are_markers {
            format!(
                "if it stands for NULL, give --null '{}'",
                self.different.first()?
            )
        } else if self.typed > self.odd {
            "--null reads it as NULL, and --skip-footer passes over a last row".to_owned()
        } else {
            return None;
        };
        Some(format!(
            "{}, which would else be {rest}; {remedy}",
            self.first
        ))
    }
}
