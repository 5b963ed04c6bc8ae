//! The schema rule: whether a source's columns fit the table, and what the table needs if so.
//!
//! A [`SourceSchema`] starts a [`ColumnBinder`]. Once that has learnt every type, it gives a
//! [`ColumnMap`].

mod binder;
mod derived;
mod fit;
mod input;
mod map;
mod naming;
mod offline;
mod source;
mod widen;

pub(crate) use binder::ColumnBinder;
pub(crate) use map::ColumnMap;
pub(crate) use naming::new_name;
pub(crate) use offline::assume_columns;
pub(crate) use source::SourceSchema;
