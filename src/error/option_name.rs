//! The options that an error can name.

macro_rules! option_names {
    ($($variant:ident $name:literal)*) => {
        /// An option that an [`Error`](crate::Error) names.
        ///
        /// ```
        /// # use pgwright::*;
        /// assert_eq!(OptionName::MaxDelete.as_str(), "max_delete");
        /// assert_eq!(OptionName::MaxDelete.flag(), "--max-delete");
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum OptionName {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl OptionName {
            #[cfg(all(test, feature = "cli"))]
            pub(crate) const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its name in the library and in a job file, such as `max_delete`.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

option_names! {
    AddColumns "add_columns"
    AllowMissing "allow_missing"
    AllowMissingColumns "allow_missing_columns"
    Cast "cast"
    Columns "columns"
    CommitEach "commit_each"
    DateOrder "date_order"
    Decimal "decimal"
    DeleteIf "delete_if"
    DeleteMissing "delete_missing"
    DeleteMissingIf "delete_missing_if"
    Delimiter "delimiter"
    Diff "diff"
    DistributeBy "distribute_by"
    DryRun "dry_run"
    Each "each"
    Encoding "encoding"
    Exclude "exclude"
    Format "format"
    InsertIf "insert_if"
    Jobs "jobs"
    Key "key"
    KeyIndex "key_index"
    LockTimeout "lock_timeout"
    MaxDelete "max_delete"
    MaxNewPartitions "max_new_partitions"
    MinRows "min_rows"
    Mode "mode"
    NewerBy "newer_by"
    NoCreate "no_create"
    NoUpdate "no_update"
    Null "null"
    NullKeys "null_keys"
    On "on"
    OnDuplicate "on_duplicate"
    OrderBy "order_by"
    PartitionBy "partition_by"
    Query "query"
    Record "record"
    RecreateTable "recreate_table"
    Reference "reference"
    Returning "returning"
    RunId "run_id"
    Set "set"
    SkipRows "skip_rows"
    Sparse "sparse"
    Strategy "strategy"
    TruncateTable "truncate_table"
    UpdateIf "update_if"
    UpdateOnly "update_only"
    UpdateSet "update_set"
    Where "where"
    Derive "derive"
    Escape "escape"
    FileColumn "file_column"
    Glob "glob"
    Header "header"
    Names "names"
    NoHeader "no_header"
    NullPadding "null_padding"
    Quote "quote"
    RecordsPath "records_path"
    Rename "rename"
    SkipFooter "skip_footer"
    SnakeCase "snake_case"
    Timezone "timezone"
    UnionByName "union_by_name"
    ChangedFiles "changed_files"
    CloseMissing "close_missing"
    Index "index"
    MaxRejects "max_rejects"
    NewFiles "new_files"
    Rejects "rejects"
    Track "track"
    ValidAt "valid_at"
    ValidColumns "valid_columns"
    WidenColumns "widen_columns"
}

impl OptionName {
    /// Its flag on the command line, such as `--max-delete`.
    pub fn flag(self) -> String {
        format!("--{}", self.as_str().replace('_', "-"))
    }
}
