//! The modes. Each is one file that answers the questions of [`Operation`], and no other code asks
//! which mode it has.

mod append;
mod custom;
mod delete;
mod insert_new;
mod merge;
mod operation;
mod overwrite;
mod recreate_partition;
mod scd2;
mod sync;
mod upsert;

pub(crate) use operation::Operation;

use crate::request::mode::{Kind, Mode};

pub(crate) fn of(mode: &Mode) -> &dyn Operation {
    of_kind(&mode.kind)
}

pub(crate) fn of_kind(kind: &Kind) -> &dyn Operation {
    match kind {
        Kind::Append => &append::Append,
        Kind::Overwrite => &overwrite::Overwrite,
        Kind::RecreatePartition => &recreate_partition::RecreatePartition,
        Kind::InsertNew => &insert_new::InsertNew,
        Kind::Upsert => &upsert::Upsert,
        Kind::Merge => &merge::Merge,
        Kind::Sync => &sync::Sync,
        Kind::Delete => &delete::Delete,
        Kind::Scd2 => &scd2::Scd2,
        Kind::Custom(mode) => mode,
    }
}

/// The modes that an error lists when it says which ones take an option. Keep it in step with the
/// match above.
pub(crate) static BUILT_IN: &[Kind] = &[
    Kind::Append,
    Kind::Overwrite,
    Kind::RecreatePartition,
    Kind::InsertNew,
    Kind::Upsert,
    Kind::Merge,
    Kind::Sync,
    Kind::Delete,
    Kind::Scd2,
];
