//! From a file's bytes to UTF-8.

use std::io::{self, BufReader, Read};

use super::options::Options;
use super::part::{Part, unreadable};
use crate::error::Result;

/// The text of one file, from its first character. It is not yet checked to be UTF-8.
pub(super) type Bytes = BufReader<Box<dyn Read + Send>>;

pub(super) struct Text {
    pub bytes: Bytes,
}

impl Text {
    pub fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

pub(super) fn open(part: &Part, _options: &Options) -> Result<Text> {
    let (mut raw, mut start) = (part.bytes()?, Vec::new());
    raw.by_ref().take(3).read_to_end(&mut start).map_err(|cause| unreadable(&part.name, cause))?;
    let start = start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&start).to_vec();
    Ok(Text { bytes: BufReader::with_capacity(64 << 10, Box::new(io::Cursor::new(start).chain(raw))) })
}
