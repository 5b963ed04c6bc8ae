//! The schema rule: whether a source's columns fit the table, and what the table needs if so.
//!
//! A [`SourceSchema`] starts a [`ColumnBinder`]. Once that has learnt every type, it gives a
//! [`ColumnMap`].

mod binder;
mod fit;
mod map;
mod offline;
mod source;

pub(crate) use binder::ColumnBinder;
pub(crate) use map::ColumnMap;
pub(crate) use offline::assume_columns;
pub(crate) use source::SourceSchema;
