//! Takes each batch's values from how the file has them to what their columns are to store.
//!
//! A batch mostly goes on as it comes. Only a spelling that is in doubt, or a key that loses a part
//! of itself, has the whole input read ahead.

mod fit;
mod merges;
mod numbers;
mod times;

use super::batch::Batch;
use super::nulls;
use super::scan::Scan;
use super::spelling::Spellings;
use crate::error::Result;
use crate::source::feed::TextRules;
use crate::table::types::ColumnType;
use fit::Fit;
use merges::Merges;

pub(super) struct Values<'a> {
    scan: &'a Scan,
    types: &'a [ColumnType],
    rules: &'a TextRules,
    still_wanted: &'a dyn Fn() -> Result<()>,
    spellings: Spellings,
    fits: Vec<Fit>,
    has_checked_keys: bool,
}

impl<'a> Values<'a> {
    pub fn new(
        scan: &'a Scan,
        types: &'a [ColumnType],
        rules: &'a TextRules,
        still_wanted: &'a dyn Fn() -> Result<()>,
    ) -> Self {
        let fit = |(column, to)| Fit::new(column, to, rules);
        Self {
            scan,
            types,
            rules,
            still_wanted,
            spellings: Spellings::new(types, scan.options(), rules),
            fits: types.iter().enumerate().filter_map(fit).collect(),
            has_checked_keys: false,
        }
    }

    /// The first half of [`Values::prepare`]. It returns its warnings.
    pub fn spell_plainly(&mut self, batch: &mut Batch) -> Result<Vec<String>> {
        self.observe(batch)?;
        if self.spellings.is_in_doubt() {
            self.settle_spellings()?;
        }
        self.spellings.respell(batch)
    }

    pub fn prepare(&mut self, batch: &mut Batch) -> Result<()> {
        let warnings = self.spell_plainly(batch)?;
        self.warn(warnings);
        let mut is_key_cut = false;
        for at in 0..self.fits.len() {
            let fit = &mut self.fits[at];
            let warning = fit.apply(batch)?;
            is_key_cut |= fit.has_dropped && self.rules.key.contains(&fit.column);
            self.warn(warning);
        }
        if is_key_cut && !self.has_checked_keys {
            self.has_checked_keys = true;
            self.check_keys()?;
        }
        Ok(())
    }

    fn observe(&mut self, batch: &mut Batch) -> Result<()> {
        nulls::apply(batch, self.types, &self.scan.options().nulls)?;
        self.spellings.observe(batch)
    }

    /// Afterwards no column is in doubt, now or in a later batch.
    fn settle_spellings(&mut self) -> Result<()> {
        self.read_ahead(|values, mut batch| values.observe(&mut batch))?;
        self.spellings.settle()
    }

    /// Fails if two rows have the same key only because their times lose a part.
    fn check_keys(&mut self) -> Result<()> {
        let mut merges = Merges::new(self.types, self.rules);
        self.read_ahead(|values, mut batch| {
            values.prepare(&mut batch)?;
            merges.add(&batch)
        })?;
        let Some(mut pair) = merges.find()? else {
            return Ok(());
        };
        self.read_ahead(|_, batch| pair.refuse_in(&batch))
    }

    fn read_ahead(&mut self, mut visit: impl FnMut(&mut Self, Batch) -> Result<()>) -> Result<()> {
        self.scan.pass(self.types.len(), self.types, |batch| {
            (self.still_wanted)()?;
            visit(self, batch)
        })
    }

    fn warn(&self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            self.scan.findings().add_for_column(warning);
        }
    }
}
