//! Parquet.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelector};
use parquet::arrow::{
    FieldLevels, ProjectionMask, parquet_to_arrow_field_levels, parquet_to_arrow_schema_by_columns,
};
use parquet::basic::{ConvertedType, LogicalType, Type as PhysicalType};
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::columnar::{self, guarded};
use super::pages::Group;
use super::times::Writer;
use super::{CHUNK_ROWS, Hints, Partitions, Reader};
use crate::find::Blob;
use crate::names::is_utc;
use crate::nested::map_type;

/// Marks a column of a type that would lose its meaning, with the type's name.
pub const UNREADABLE: &str = "unreadable";
/// Marks a column that has Hive's timestamps, with the zone that they must be turned back into, if any.
pub const INT96: &str = "int96";
/// Marks a column that the file calls text, though it is decoded as bytes.
pub const CALLED_TEXT: &str = "called text";

pub fn read<'a>(file: Blob, hints: Hints<'_>, partitions: &Partitions) -> Result<Reader<'a>> {
    let unreadable = "cannot read this as Parquet";
    let metadata =
        guarded(|| Ok(ParquetMetaDataReader::new().parse_and_finish(&file)?)).context(unreadable)?;
    // Some writers leave the footer's own count at zero.
    let rows =
        metadata.row_groups().iter().fold(0, |rows: u64, group| rows.saturating_add(group.num_rows() as u64));
    let (stored, writer) =
        (metadata.file_metadata().schema().get_fields().to_vec(), writer(metadata.file_metadata()));
    let names = columnar::names(stored.iter().map(|it| it.name()), hints, partitions)?;
    let wanted = columnar::wanted(&names, hints);
    let decodable = stored.iter().zip(&names).map(|(it, name)| decodable(it, hints.is_sketch(name)));
    let (decoded, mut decoder) =
        guarded(|| Decoder::new(file, metadata, decodable.collect::<Result<_>>()?, &wanted))
            .context(unreadable)?;

    let meant = wanted.iter().zip(&decoded).map(|(&index, field)| {
        let (mut leaves, mut field) = (leaves_of(&stored[index]).into_iter(), meaning(field, &stored[index]));
        let data_type = map_type(&field.data_type().clone(), &mut |leaf| match leaves
            .next()
            .map(Type::get_physical_type)
        {
            Some(PhysicalType::INT96) => {
                field.metadata_mut().insert(INT96.to_owned(), writer.int96_zone.clone().unwrap_or_default());
                DataType::Timestamp(hints.time_unit(&names[index]), None)
            }
            _ => leaf.clone(),
        });
        field.with_data_type(data_type)
    });
    let meant: Vec<Field> = meant.collect();
    let are_texts: Vec<bool> = meant.iter().map(|it| *it.data_type() == DataType::Utf8).collect();
    Ok(columnar::numbered((&names, hints), meant, (rows, writer), move || {
        let Some(rows) = decoder.next()? else { return Ok(None) };
        if !are_texts.contains(&true) {
            return Ok(Some(rows));
        }
        let columns =
            rows.columns().iter().zip(&are_texts).map(|(cells, &is_text)| ("", spell_uuids(cells, is_text)));
        Ok(Some(RecordBatch::try_from_iter(columns)?))
    }))
}

/// From what Hive, Trino and Spark say in the footer.
fn writer(file: &FileMetaData) -> Writer {
    let value = |key: &str| {
        file.key_value_metadata()?
            .iter()
            .find(|it| it.key == key)
            .map(|it| it.value.as_deref().unwrap_or_default())
    };
    let is_spark_before = |version: &str| value("org.apache.spark.version").is_some_and(|it| it < version);
    let has_older_dates = value("org.apache.spark.legacyDateTime").is_some()
        || value("writer.date.proleptic") == Some("false")
        || is_spark_before("3.0");
    let has_int96 = file.schema_descr().columns().iter().any(|it| it.physical_type() == PhysicalType::INT96);
    Writer {
        int96_zone: value("writer.time.zone").filter(|it| !is_utc(it)).map(String::from),
        orc_zones: Vec::new(),
        has_older_dates,
        has_older_times: has_older_dates
            || has_int96 && (value("org.apache.spark.legacyINT96").is_some() || is_spark_before("3.1")),
    }
}

/// For the logical types that the library reads as something else.
fn meaning(field: &Field, stored: &Type) -> Field {
    let info = stored.get_basic_info();
    let unreadable =
        |name: &str| field.clone().with_metadata([(UNREADABLE.to_owned(), name.to_owned())].into());
    match (info.logical_type_ref(), field.data_type()) {
        (Some(LogicalType::Uuid), DataType::FixedSizeBinary(16)) => {
            field.clone().with_data_type(DataType::Utf8)
        }
        (_, DataType::Float16) => field.clone().with_data_type(DataType::Float32),
        // The library drops the months.
        (_, DataType::Interval(_)) => unreadable("INTERVAL"),
        (Some(LogicalType::Variant { .. }), _) => unreadable("VARIANT"),
        (_, DataType::Binary) if info.converted_type() != ConvertedType::NONE => {
            field.clone().with_metadata([(CALLED_TEXT.to_owned(), String::new())].into())
        }
        _ => field.clone(),
    }
}

fn spell_uuids(cells: &ArrayRef, is_text: bool) -> ArrayRef {
    let Some(uuids) = cells.as_fixed_size_binary_opt().filter(|_| is_text) else { return cells.clone() };
    let spell =
        |uuid: &[u8]| [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&uuid[part])).join("-");
    Arc::new(uuids.iter().map(|uuid| uuid.map(spell)).collect::<StringArray>())
}

struct Decoder {
    levels: FieldLevels,
    group: Group,
    /// The rows of the group that have been read.
    done: usize,
    reader: Option<ParquetRecordBatchReader>,
}

impl Decoder {
    /// Reads the `wanted` columns as if the file had these `types`. Also returns the fields that it will give.
    fn new(
        file: Blob,
        metadata: ParquetMetaData,
        types: Vec<TypePtr>,
        wanted: &[usize],
    ) -> Result<(Vec<Field>, Self)> {
        let schema = Arc::new(SchemaDescriptor::new(
            Type::group_type_builder("schema").with_fields(types).build()?.into(),
        ));
        let mask = ProjectionMask::roots(&schema, wanted.iter().copied());
        let fields = parquet_to_arrow_schema_by_columns(&schema, mask.clone(), None)?.fields;
        ensure!(fields.len() == wanted.len(), "a struct has no fields; leave it out with --skip");
        let levels = parquet_to_arrow_field_levels(&schema, mask.clone(), None)?;
        let old = metadata.file_metadata();
        let footer = FileMetaData::new(old.version(), old.num_rows(), None, None, schema, None);
        let metadata = Arc::new(ParquetMetaData::new(footer, metadata.into_builder().take_row_groups()));
        let (columns, row_bytes) = (Vec::new(), Arc::default());
        let group = Group { file, columns, metadata, mask, index: 0, chunk_rows: CHUNK_ROWS, row_bytes };
        Ok((
            fields.iter().map(|it| it.as_ref().clone()).collect(),
            Self { levels, group, done: 0, reader: None },
        ))
    }

    fn next(&mut self) -> Result<Option<RecordBatch>> {
        let Self { levels, group, done, reader } = self;
        while group.index < group.metadata.num_row_groups() {
            if reader.is_none() {
                group.start()?;
                let rest = vec![RowSelector::skip(*done), RowSelector::select(group.num_rows() - *done)];
                let rest = (*done > 0).then(|| rest.into());
                *reader = Some(ParquetRecordBatchReader::try_new_with_row_groups(
                    levels,
                    group,
                    group.chunk_rows,
                    rest,
                )?);
            }
            match reader.as_mut().and_then(Iterator::next) {
                Some(Ok(rows)) => {
                    *done += rows.num_rows();
                    return Ok(Some(rows));
                }
                Some(Err(error)) => group.chunk_rows = group.fewer_rows().ok_or(error)?,
                None => {
                    let claimed = group.num_rows();
                    ensure!(
                        *done == claimed,
                        "the file is damaged: a row group claims {claimed} rows, but holds {done}"
                    );
                    (group.index, group.chunk_rows, *done) = (group.index + 1, CHUNK_ROWS, 0);
                }
            }
            *reader = None;
        }
        Ok(None)
    }
}

fn leaves_of(of: &Type) -> Vec<&Type> {
    if of.is_group() { of.get_fields().iter().flat_map(|it| leaves_of(it)).collect() } else { vec![of] }
}

/// A column as the library is to read it.
///
/// Some writers, ClickHouse among them, call any bytes a string, which it would refuse as UTF-8. And it would cut or
/// wrap an INT96, whose pages are laid out as those of 12 plain bytes.
fn decodable(column: &TypePtr, is_sketch: bool) -> Result<TypePtr> {
    fn is_string(leaf: &Type) -> bool {
        leaf.get_basic_info().converted_type() == ConvertedType::UTF8
    }
    fn within(of: &TypePtr, are_strings_bytes: bool) -> Result<TypePtr> {
        let plain = |physical| {
            Type::primitive_type_builder(of.name(), physical)
                .with_repetition(of.get_basic_info().repetition())
        };
        Ok(Arc::new(match &**of {
            Type::GroupType { basic_info, fields } => Type::GroupType {
                basic_info: basic_info.clone(),
                fields: fields.iter().map(|it| within(it, are_strings_bytes)).collect::<Result<_>>()?,
            },
            Type::PrimitiveType { physical_type: PhysicalType::INT96, .. } => {
                plain(PhysicalType::FIXED_LEN_BYTE_ARRAY).with_length(12).build()?
            }
            leaf if are_strings_bytes && is_string(leaf) => plain(PhysicalType::BYTE_ARRAY).build()?,
            leaf => leaf.clone(),
        }))
    }
    let is_bytes = |leaf: &&Type| leaf.get_physical_type() == PhysicalType::BYTE_ARRAY && !is_string(leaf);
    within(column, column.is_primitive() || is_sketch && !leaves_of(column).iter().any(is_bytes))
}
