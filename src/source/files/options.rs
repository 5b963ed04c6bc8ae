//! What the user has said about how to read the files.

#[derive(Clone, Debug, Default)]
pub(super) struct Options {
    /// Unquoted fields that mean NULL, besides the empty one.
    pub nulls: Vec<String>,
}
