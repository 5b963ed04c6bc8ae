//! Prints a list that may be too long to hold in memory.

use std::io::{self, BufWriter, Seek, Write};
use std::pin::pin;

use futures_util::{Stream, TryStreamExt};
use pgwright::{Error, ErrorKind, Result};
use serde::Serialize;

use crate::escape::printable;
use crate::output::{Output, answered, json};

/// A longer answer waits in a temporary file.
const JSON_BYTES_IN_MEMORY: usize = 1 << 20;

/// The answer of a command that lists `T`s.
pub struct Listing<T> {
    /// The JSON object's key for the list.
    pub key: &'static str,
    /// A number that follows the list there.
    pub extra: Option<(&'static str, u64)>,
    /// An item, for people.
    pub line: fn(&T) -> String,
}

impl<T: Serialize> Listing<T> {
    /// For people, `ending` gives the lines that follow so many items.
    pub async fn print(
        &self,
        items: impl Stream<Item = Result<T>>,
        ending: impl FnOnce(u64) -> Vec<String>,
        output: Output,
    ) -> Result<()> {
        if output.is_json() {
            return self.print_json(items).await;
        }
        let mut items = pin!(items);
        let mut stdout = BufWriter::new(io::stdout());
        let mut count = 0;
        while let Some(item) = items.try_next().await? {
            let printed = writeln!(stdout, "{}", printable(&(self.line)(&item)));
            if printed.is_err() {
                return answered(printed);
            }
            count += 1;
        }
        let printed = ending(count)
            .iter()
            .try_for_each(|line| writeln!(stdout, "{}", printable(line)));
        answered(printed.and_then(|()| stdout.flush()))
    }

    /// Prints nothing until the list is whole, so that a failure is still the only line of JSON.
    async fn print_json(&self, items: impl Stream<Item = Result<T>>) -> Result<()> {
        let mut items = pin!(items);
        let mut spool = BufWriter::new(tempfile::spooled_tempfile(JSON_BYTES_IN_MEMORY));
        write!(spool, "{{\"{}\":[", self.key).map_err(no_room)?;
        let mut separator = "";
        while let Some(item) = items.try_next().await? {
            json(&item)
                .and_then(|item| write!(spool, "{separator}{item}"))
                .map_err(no_room)?;
            separator = ",";
        }
        let extra = self.extra.map(|(key, value)| format!(",\"{key}\":{value}"));
        writeln!(spool, "]{}}}", extra.unwrap_or_default()).map_err(no_room)?;
        // Seeking also flushes.
        spool.rewind().map_err(no_room)?;

        let mut stdout = io::stdout().lock();
        answered(io::copy(spool.get_mut(), &mut stdout).and_then(|_| stdout.flush()))
    }
}

fn no_room(cause: io::Error) -> Error {
    Error::new(
        ErrorKind::Database,
        format!(
            "cannot keep the answer in a temporary file: {cause}. Set TMPDIR to a folder with room \
             for it"
        ),
    )
}
