//! Between ClickHouse's type names and Arrow's types.

use std::ops::Range;

use arrow::datatypes::{DataType, Field, TimeUnit};

use super::identifier;

/// The types whose names are the same in both, or nearly.
const SIMPLE: [(&str, DataType); 13] = [
    ("Bool", DataType::Boolean),
    ("Int8", DataType::Int8),
    ("Int16", DataType::Int16),
    ("Int32", DataType::Int32),
    ("Int64", DataType::Int64),
    ("UInt8", DataType::UInt8),
    ("UInt16", DataType::UInt16),
    ("UInt32", DataType::UInt32),
    ("UInt64", DataType::UInt64),
    ("Float32", DataType::Float32),
    ("Float64", DataType::Float64),
    ("Date32", DataType::Date32),
    ("String", DataType::Binary),
];

const DAY: i64 = 86_400;
/// The years 1900 to 2299.
const WIDE_RANGE: Range<i64> = -25_567 * DAY..120_530 * DAY;

/// What a table's column can hold.
pub struct ColumnType {
    pub name: String,
    pub nullable: bool,
    pub shape: Shape,
    /// For dates and times, the seconds since 1970 that fit. ClickHouse would clamp or wrap the others.
    pub seconds: Option<Range<i64>>,
}

pub enum Shape {
    Scalar(DataType),
    Array(Box<ColumnType>),
    Map(Box<[ColumnType; 2]>),
    Tuple(Vec<(String, ColumnType)>),
    /// Only the server can convert to it, such as an Enum or a UUID.
    Other,
}

impl ColumnType {
    pub fn parse(name: &str) -> Self {
        let of = |shape| Self { name: name.to_owned(), nullable: false, shape, seconds: None };
        let scalar = |arrow: Option<DataType>| of(arrow.map_or(Shape::Other, Shape::Scalar));
        let time = |arrow, seconds| Self { seconds: Some(seconds), ..of(Shape::Scalar(arrow)) };
        let (head, arguments) = split_type(name);
        match (head, arguments.as_slice()) {
            ("Nullable", [inner]) => Self { name: name.to_owned(), nullable: true, ..Self::parse(inner) },
            ("LowCardinality", [inner]) | ("SimpleAggregateFunction", [_, inner]) => {
                Self { name: name.to_owned(), ..Self::parse(inner) }
            }
            ("Date", _) => time(DataType::Date32, 0..65_536 * DAY),
            ("Date32", _) => time(DataType::Date32, WIDE_RANGE),
            ("DateTime", _) => time(DataType::Timestamp(TimeUnit::Second, None), 0..1 << 32),
            ("DateTime64", [digits, ..]) => {
                let unit = match digits.parse().unwrap_or(9) {
                    0 => TimeUnit::Second,
                    1..=3 => TimeUnit::Millisecond,
                    4..=6 => TimeUnit::Microsecond,
                    _ => TimeUnit::Nanosecond,
                };
                time(DataType::Timestamp(unit, None), WIDE_RANGE)
            }
            ("Decimal", [digits, scale]) => {
                scalar(digits.parse().ok().zip(scale.parse().ok()).map(|(digits, scale)| match digits {
                    ..=38 => DataType::Decimal128(digits, scale),
                    _ => DataType::Decimal256(digits, scale),
                }))
            }
            ("Array", [element]) => of(Shape::Array(Self::parse(element).into())),
            ("Map", [key, value]) => of(Shape::Map([Self::parse(key), Self::parse(value)].into())),
            ("Tuple", elements) => {
                let field = |element: &&str| {
                    let (name, type_name) = match element.strip_prefix('`') {
                        Some(quoted) => quoted.split_once("` ")?,
                        None => element.split_once(' ').filter(|(name, _)| !name.contains('('))?,
                    };
                    Some((name.to_owned(), Self::parse(type_name)))
                };
                of(elements.iter().map(field).collect::<Option<_>>().map_or(Shape::Other, Shape::Tuple))
            }
            _ => scalar(SIMPLE.into_iter().find(|(simple, _)| *simple == head).map(|(_, arrow)| arrow)),
        }
    }

    pub fn is_string(&self) -> bool {
        matches!(self.shape, Shape::Scalar(DataType::Binary))
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self.shape, Shape::Scalar(_))
    }

    /// Whether the server would store NULL for a value that it cannot convert.
    pub fn hides_misfits(&self) -> bool {
        match &self.shape {
            Shape::Scalar(_) => false,
            Shape::Array(element) => element.hides_misfits(),
            Shape::Map(pair) => pair.iter().any(Self::hides_misfits),
            Shape::Tuple(fields) => fields.iter().any(|(_, field)| field.hides_misfits()),
            Shape::Other => self.nullable,
        }
    }
}

/// The type for a new column. ClickHouse has no NULL array, map or tuple: one arrives as an empty one.
pub fn type_name(data_type: &DataType, nullable: bool) -> String {
    let of = |field: &Field| type_name(field.data_type(), field.is_nullable());
    let name = match data_type {
        DataType::List(element) => return format!("Array({})", of(element)),
        DataType::Map(entries, _) => {
            let DataType::Struct(pair) = entries.data_type() else {
                unreachable!("a map's entries are pairs")
            };
            return format!("Map({}, {})", type_name(pair[0].data_type(), false), of(&pair[1]));
        }
        DataType::Struct(fields) => {
            let elements = fields.iter().map(|field| format!("{} {}", identifier(field.name()), of(field)));
            return format!("Tuple({})", elements.collect::<Vec<_>>().join(", "));
        }
        DataType::Decimal128(digits, scale) | DataType::Decimal256(digits, scale) => {
            format!("Decimal({digits}, {scale})")
        }
        // Presto's timestamp is a reading of a wall clock. In UTC it shows the same on every server.
        DataType::Timestamp(unit, _) => format!("DateTime64({}, 'UTC')", 3 * *unit as u8),
        _ => {
            SIMPLE.iter().find(|(_, arrow)| arrow == data_type).map_or("String", |(name, _)| name).to_owned()
        }
    };
    if nullable { format!("Nullable({name})") } else { name }
}

pub fn list_of(element: DataType) -> DataType {
    DataType::new_list(element, true)
}

pub fn map_of(key: DataType, value: DataType) -> DataType {
    let (key, value) = (Field::new("key", key, false), Field::new("value", value, true));
    Field::new_map("", "entries", key, value, false, true).data_type().clone()
}

/// Splits `name(a, b(c, d)) rest` into `name` and its arguments. Presto's types and table engines look the same.
pub fn split_type(text: &str) -> (&str, Vec<&str>) {
    let Some((head, rest)) = text.split_once('(') else { return (text, Vec::new()) };
    let (mut arguments, mut start, mut depth, mut quote, mut escaped) = (Vec::new(), 0, 0, None, false);
    for (index, character) in rest.char_indices() {
        match (quote, character) {
            _ if std::mem::take(&mut escaped) => {}
            (Some(_), '\\') => escaped = true,
            (Some(mark), _) => quote = quote.filter(|_| character != mark),
            (None, '\'' | '`' | '"') => quote = Some(character),
            (None, '(') => depth += 1,
            (None, ')') if depth > 0 => depth -= 1,
            (None, ',' | ')') if depth == 0 => {
                arguments.push(rest[start..index].trim());
                start = index + 1;
                if character == ')' {
                    break;
                }
            }
            _ => {}
        }
    }
    (head, arguments)
}
