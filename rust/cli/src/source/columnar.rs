//! Parquet and ORC.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use arrow::array::RecordBatchReader;
use arrow::datatypes::{DataType, Schema, TimeUnit};
use orc_rust::schema::TimestampPrecision;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{ConvertedType, Type as PhysicalType};
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::schema::types::{SchemaDescriptor, Type};

use super::{Chunk, Hints, Position, Reader};

pub fn parquet<'a>(file: File, hints: Hints<'_>) -> Result<Reader<'a>> {
    let (reader, rows) = guarded(|| {
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let stored = with_strings_as_bytes(ParquetMetaDataReader::new().parse_and_finish(&file)?)?;
        let (rows, stored) = (stored.file_metadata().num_rows(), Arc::new(stored));
        let metadata = ArrowReaderMetadata::try_new(stored.clone(), options.clone())?;
        let options = options.with_schema(with_int96_as_microseconds(&metadata).into());
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            file,
            ArrowReaderMetadata::try_new(stored, options)?,
        );
        Ok((builder.with_batch_size(hints.chunk_rows).build()?, rows as u64))
    })
    .context("cannot read this as Parquet")?;
    Ok(numbered(reader, rows))
}

/// Some writers, ClickHouse among them, call any bytes a string, and the reader would refuse those as UTF-8.
fn with_strings_as_bytes(metadata: ParquetMetaData) -> Result<ParquetMetaData> {
    let file = metadata.file_metadata();
    let fields = file.schema().get_fields().iter().map(|field| {
        let info = field.get_basic_info();
        if info.converted_type() != ConvertedType::UTF8 {
            return Ok(field.clone());
        }
        let bytes = Type::primitive_type_builder(info.name(), PhysicalType::BYTE_ARRAY);
        bytes.with_repetition(info.repetition()).build().map(Arc::new)
    });
    let schema = Type::group_type_builder("schema").with_fields(fields.collect::<Result<_, _>>()?).build()?;
    let schema = Arc::new(SchemaDescriptor::new(schema.into()));
    let file = FileMetaData::new(file.version(), file.num_rows(), None, None, schema, None);
    Ok(ParquetMetaData::new(file, metadata.into_builder().take_row_groups()))
}

/// Hive's timestamps are INT96. Read as nanoseconds, those after 2262 would wrap around with no error.
fn with_int96_as_microseconds(metadata: &ArrowReaderMetadata) -> Schema {
    let stored = metadata.parquet_schema().root_schema().get_fields();
    let fields = metadata.schema().fields().iter().zip(stored).map(|(field, stored)| {
        let field = field.as_ref().clone();
        if stored.is_primitive() && stored.get_physical_type() == PhysicalType::INT96 {
            field.with_data_type(DataType::Timestamp(TimeUnit::Microsecond, None))
        } else {
            field
        }
    });
    Schema::new(fields.collect::<Vec<_>>())
}

pub fn orc<'a>(file: File, hints: Hints<'_>) -> Result<Reader<'a>> {
    let reader = guarded(|| {
        let builder = orc_rust::ArrowReaderBuilder::try_new(file)?.with_batch_size(hints.chunk_rows);
        Ok(builder.with_timestamp_precision(TimestampPrecision::Microsecond).build())
    })
    .context("cannot read this as ORC")?;
    let rows = reader.total_row_count();
    Ok(numbered(reader, rows))
}

fn numbered<'a>(mut reader: impl RecordBatchReader + 'a, total: u64) -> Reader<'a> {
    let declared = Some((reader.schema().as_ref().clone(), total));
    let mut done = 0;
    let mut next = move || {
        let rows = guarded(|| Ok(reader.next().transpose()?));
        let Some(rows) = rows.with_context(|| format!("cannot decode the rows after row {done}"))? else {
            ensure!(done == total, "the file is damaged: it claims {total} rows, but holds {done}");
            return Ok(None);
        };
        let first = done + 1;
        done += rows.num_rows() as u64;
        Ok(Some(Chunk { rows, positions: (first..=done).map(|row| Position { row, line: None }).collect() }))
    };
    Reader { declared, chunks: Box::new(std::iter::from_fn(move || next().transpose())) }
}

/// Both libraries panic on some damaged files, which must end as any other bad input does.
fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(anyhow!("the decoder gave up")))
}
