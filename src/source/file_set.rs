//! A source's files as the ledger knows them: by path, size and checksum.

use futures_util::future::BoxFuture;

use crate::error::Result;

/// Files go by their positions in the [list](FileSet::list), which is made once.
pub(crate) trait FileSet: Send {
    /// Finds the files, and opens none. `None` if a pipe is among them.
    fn list(&mut self) -> BoxFuture<'_, Result<Option<Vec<ListedFile>>>>;

    /// The SHA-256 of each of these files as it is stored, in hexadecimal.
    fn checksums(&mut self, positions: Vec<usize>) -> BoxFuture<'_, Result<Vec<String>>>;

    /// The column that says which file a row is from, if there is one.
    fn file_column(&self) -> Option<&str>;

    /// Has the source read only these files, and call them by their [paths](ListedFile::path).
    fn select(&mut self, positions: Vec<usize>);
}

#[derive(Clone, Debug)]
pub(crate) struct ListedFile {
    /// Absolute, and with no symbolic link.
    pub path: String,
    pub bytes: u64,
    /// What the file system says of it. It differs once the file may have changed.
    pub stamp: String,
}
