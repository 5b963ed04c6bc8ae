//! Opens one Parquet file so that the Arrow decoder loses nothing of it.
//!
//! Left alone, the decoder drops an INTERVAL's months, wraps an INT96 outside the years 1677 to
//! 2262, and takes a UUID or an ENUM for plain bytes. So the first two are decoded as bytes, and
//! the fields say what those mean.

use std::fmt::Display;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type, TypePtr};

use crate::error::{Error, Result};
use crate::source::arrow::chunks::{MAX_VALUE_BYTES, too_long};
use crate::source::arrow::typing::{JSON, UUID, VARIANT};

/// A batch has at most this many rows, and fewer if they would be much over this size.
const BATCH_ROWS: i64 = 4096;
const BATCH_BYTES: i64 = 4 << 20;
/// The last bytes of a file whose footer is encrypted.
const ENCRYPTED_END: &[u8; 4] = b"PARE";

pub(super) struct Reader {
    reader: ParquetRecordBatchReader,
    /// How many more rows the footer promises.
    left: i64,
}

impl Reader {
    /// Returns the file's columns too.
    pub fn new(mut file: File) -> Result<(Fields, Self)> {
        if file.metadata().is_ok_and(|metadata| metadata.len() == 0) {
            return Err(Error::input(
                "the file is empty; even with no rows, a Parquet file has a footer",
            ));
        }
        let mut end = [0; 4];
        let reading = file
            .seek(SeekFrom::End(-4))
            .and_then(|_| file.read_exact(&mut end));
        if reading.is_ok() && end == *ENCRYPTED_END {
            return Err(encrypted());
        }
        let failed = |cause: ParquetError| damaged(&cause).caused_by(cause);
        let footer = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new()).map_err(failed)?;
        let mut rows_before = 0_i64;
        for group in footer.metadata().row_groups() {
            check_group(group, rows_before)?;
            rows_before = rows_before.saturating_add(group.num_rows());
        }
        Self::read(file, footer).map_err(failed)
    }

    fn read(file: File, mut footer: ArrowReaderMetadata) -> Result<(Fields, Self), ParquetError> {
        let schema = footer.parquet_schema();
        let mut leaves = schema.columns().iter();
        let mut explain = |field| explained(field, leaves.next());
        let fields = footer
            .schema()
            .fields()
            .iter()
            .map(|field| with_leaves(field, &mut explain))
            .zip(schema.root_schema().get_fields())
            .map(|(field, node)| marked_if_variant(field, node))
            .collect();
        let root = undecoded(&schema.root_schema_ptr())?;
        if *root != *schema.root_schema() {
            let options = ArrowReaderOptions::new()
                .with_parquet_schema(Arc::new(SchemaDescriptor::new(root)));
            footer = ArrowReaderMetadata::load(&file, options)?;
        }
        let plain: Fields = footer
            .schema()
            .fields()
            .iter()
            .map(|field| with_leaves(field, &mut decodable))
            .collect();
        if plain != *footer.schema().fields() {
            let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(plain)));
            footer = ArrowReaderMetadata::try_new(Arc::clone(footer.metadata()), options)?;
        }
        let groups = footer.metadata().row_groups();
        let left = groups.iter().map(|group| group.num_rows()).sum();
        let widest = groups.iter().map(row_bytes).max();
        let rows = (BATCH_BYTES / widest.unwrap_or(1).max(1)).clamp(1, BATCH_ROWS);
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, footer);
        let reader = builder.with_batch_size(rows as usize).build()?;
        Ok((fields, Self { reader, left }))
    }

    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let batch = self
            .reader
            .next()
            .transpose()
            .map_err(|cause| damaged(&cause).caused_by(cause))?;
        match &batch {
            Some(batch) => self.left -= batch.num_rows() as i64,
            None if self.left != 0 => {
                return Err(damaged("its rows are not as many as its footer says"));
            }
            None => {}
        }
        Ok(batch)
    }
}

/// Refuses what the footer alone shows to be unreadable.
fn check_group(group: &RowGroupMetaData, rows_before: i64) -> Result<()> {
    for column in group.columns() {
        if column.crypto_metadata().is_some() {
            return Err(encrypted());
        }
        let bytes = column.unencoded_byte_array_data_bytes();
        let bytes = bytes.unwrap_or(column.uncompressed_size());
        if bytes / group.num_rows().max(1) > MAX_VALUE_BYTES as i64 {
            let name = column.column_path().string();
            let first = rows_before.saturating_add(1);
            let error = too_long().at(format_args!(
                "column {name:?}, in the row group from row {first}"
            ));
            return Err(error.in_column(&name));
        }
    }
    Ok(())
}

fn encrypted() -> Error {
    Error::input(
        "the file is encrypted, and pgwright takes no keys; write it again without encryption",
    )
}

/// The decoder gives a VARIANT as a struct of bytes, with nothing to tell it by.
fn marked_if_variant(field: FieldRef, node: &Type) -> FieldRef {
    fn holds_variant(node: &Type) -> bool {
        let logical = node.get_basic_info().logical_type_ref();
        matches!(logical, Some(LogicalType::Variant(_)))
            || (node.is_group() && node.get_fields().iter().any(|inner| holds_variant(inner)))
    }
    if !holds_variant(node) {
        return field;
    }
    let mut field = field.as_ref().clone();
    field
        .metadata_mut()
        .insert(EXTENSION_TYPE_NAME_KEY, VARIANT);
    Arc::new(field)
}

/// The size of an average row. Long strings that repeat are far larger decoded than stored.
fn row_bytes(group: &RowGroupMetaData) -> i64 {
    let strings = group
        .columns()
        .iter()
        .filter_map(|column| column.unencoded_byte_array_data_bytes());
    strings
        .fold(0, i64::saturating_add)
        .max(group.total_byte_size())
        / group.num_rows().max(1)
}

pub(super) fn damaged(why: impl Display) -> Error {
    Error::input(format!(
        "the file is cut off, damaged or not Parquet ({why}); write or copy it again"
    ))
}

/// The schema with INT96 and INTERVAL as the twelve bytes that they are stored as, and ENUM as
/// text.
fn undecoded(node: &TypePtr) -> Result<TypePtr, ParquetError> {
    let info = node.get_basic_info();
    if node.is_group() {
        let fields = node
            .get_fields()
            .iter()
            .map(undecoded)
            .collect::<Result<_, _>>()?;
        return Ok(Arc::new(Type::GroupType {
            basic_info: info.clone(),
            fields,
        }));
    }
    let leaf = |physical| Type::primitive_type_builder(info.name(), physical);
    let leaf = match (node.get_physical_type(), info.converted_type()) {
        (Physical::INT96, _) | (_, ConvertedType::INTERVAL) => {
            leaf(Physical::FIXED_LEN_BYTE_ARRAY).with_length(12)
        }
        (_, ConvertedType::ENUM) => {
            leaf(Physical::BYTE_ARRAY).with_converted_type(ConvertedType::UTF8)
        }
        _ => return Ok(Arc::clone(node)),
    };
    leaf.with_repetition(info.repetition())
        .build()
        .map(Arc::new)
}

/// The field with each of its leaves changed. They come in the same order as in the Parquet schema.
fn with_leaves(field: &FieldRef, change: &mut impl FnMut(Field) -> Field) -> FieldRef {
    use DataType::*;
    let field = field.as_ref().clone();
    let data_type = match field.data_type() {
        List(item) => List(with_leaves(item, change)),
        LargeList(item) => LargeList(with_leaves(item, change)),
        ListView(item) => ListView(with_leaves(item, change)),
        LargeListView(item) => LargeListView(with_leaves(item, change)),
        FixedSizeList(item, size) => FixedSizeList(with_leaves(item, change), *size),
        Map(entry, sorted) => Map(with_leaves(entry, change), *sorted),
        Struct(fields) => Struct(
            fields
                .iter()
                .map(|field| with_leaves(field, change))
                .collect(),
        ),
        _ => return Arc::new(change(field)),
    };
    Arc::new(field.with_data_type(data_type))
}

/// The decoder fails on most dictionaries that are not of strings, so those are read as plain
/// values.
fn decodable(field: Field) -> Field {
    match field.data_type().clone() {
        DataType::Dictionary(_, values) if *values != DataType::Utf8 => {
            field.with_data_type(*values)
        }
        _ => field,
    }
}

/// The field of a leaf, with what only the Parquet schema says: that it is a UUID, JSON or an enum.
fn explained(mut field: Field, leaf: Option<&ColumnDescPtr>) -> Field {
    let leaf = leaf.map(|leaf| (leaf.logical_type_ref(), leaf.converted_type()));
    let extension = match leaf {
        Some((Some(LogicalType::Uuid), _)) => Some(UUID),
        Some((_, ConvertedType::JSON)) => Some(JSON),
        _ => None,
    };
    if let Some(name) = extension {
        field.metadata_mut().insert(EXTENSION_TYPE_NAME_KEY, name);
    }
    if matches!(leaf, Some((_, ConvertedType::ENUM))) {
        return field.with_data_type(DataType::Utf8);
    }
    match field.data_type().clone() {
        DataType::Dictionary(_, values) => field.with_data_type(*values),
        _ => field,
    }
}
