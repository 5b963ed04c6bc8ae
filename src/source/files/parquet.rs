//! Parquet files as a feed.

use super::part::Part;
use crate::error::{Error, Result};
use crate::source::feed::Feed;

pub(super) fn feed(parts: Vec<Part>) -> Result<Box<dyn Feed>> {
    Err(Error::input(format!("{} is Parquet, which cannot be read yet", parts[0].name)))
}
