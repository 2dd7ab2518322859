//! Between ClickHouse's type names and Arrow's types.

use std::ops::Range;

use arrow::datatypes::{DataType, Field, TimeUnit};

use super::identifier;
use crate::names::{is_utc, name_key, same_name};
use crate::nested::pair_of;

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
/// The years 0 to 9999.
const ALL_YEARS: Range<i64> = -719_528 * DAY..2_932_897 * DAY;

/// Where newer servers keep values that older ones change with no error.
#[derive(Clone, Copy, Default)]
pub struct Abilities {
    /// Whether Date32 has `ALL_YEARS`,
    pub has_all_dates: bool,
    /// and whether DateTime64 has.
    pub has_all_times: bool,
    /// Whether `min` and `max` pass over a NaN that comes first.
    pub skips_nan: bool,
}

/// The constant SQL that tests for each.
impl Abilities {
    pub const HAS_ALL_DATES: &str = "toString(toDate32('9999-12-31')) = '9999-12-31'";
    pub const HAS_ALL_TIMES: &str = "toYear(fromUnixTimestamp64Milli(253402214400000, 'UTC')) = 9999";
    pub const SKIPS_NAN: &str = "arrayReduce('min', [nan, 1.]) = 1";
}

/// What a table's column can hold.
pub struct ColumnType {
    pub name: String,
    pub nullable: bool,
    pub shape: Shape,
    /// For dates and times, the seconds since 1970 that fit. ClickHouse would clamp or wrap the others.
    pub seconds: Option<Range<i64>>,
    /// For times, how many digits of a second it keeps.
    pub digits: u32,
    /// For times, the zone that it shows them in, unless that is the server's.
    pub zone: Option<String>,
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
        let of = |shape| Self {
            name: name.to_owned(),
            nullable: false,
            shape,
            seconds: None,
            digits: 0,
            zone: None,
        };
        let scalar = |arrow: Option<DataType>| of(arrow.map_or(Shape::Other, Shape::Scalar));
        let (head, arguments) = split_type(name);
        let zone = || Some(arguments.last()?.strip_prefix('\'')?.strip_suffix('\'')?.to_owned());
        let time = |arrow, seconds| Self { seconds: Some(seconds), zone: zone(), ..of(Shape::Scalar(arrow)) };
        match (head, arguments.as_slice()) {
            ("Nullable", [inner]) => Self { name: name.to_owned(), nullable: true, ..Self::parse(inner) },
            ("LowCardinality", [inner]) | ("SimpleAggregateFunction", [_, inner]) => {
                Self { name: name.to_owned(), ..Self::parse(inner) }
            }
            ("Date", _) => time(DataType::Date32, 0..65_536 * DAY),
            ("Date32", _) => time(DataType::Date32, WIDE_RANGE),
            ("DateTime", _) => time(DataType::Timestamp(TimeUnit::Second, None), 0..1 << 32),
            ("DateTime64", [digits, ..]) => {
                let digits = digits.parse().unwrap_or(9);
                let unit = match digits {
                    0 => TimeUnit::Second,
                    1..=3 => TimeUnit::Millisecond,
                    4..=6 => TimeUnit::Microsecond,
                    _ => TimeUnit::Nanosecond,
                };
                Self { digits, ..time(DataType::Timestamp(unit, None), WIDE_RANGE) }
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
                let field = |element: &&str| split_name(element).map(|(name, it)| (name, Self::parse(it)));
                of(elements.iter().map(field).collect::<Option<_>>().map_or(Shape::Other, Shape::Tuple))
            }
            _ => scalar(SIMPLE.into_iter().find(|(simple, _)| *simple == head).map(|(_, arrow)| arrow)),
        }
    }

    /// As `parse`, with the dates and times that a certain server holds.
    pub fn on_server(name: &str, abilities: Abilities) -> Self {
        let mut parsed = Self::parse(name);
        parsed.widen(abilities);
        parsed
    }

    fn widen(&mut self, abilities: Abilities) {
        match &mut self.shape {
            Shape::Scalar(of) if self.seconds == Some(WIDE_RANGE) => {
                let has_all =
                    if *of == DataType::Date32 { abilities.has_all_dates } else { abilities.has_all_times };
                if has_all {
                    self.seconds = Some(ALL_YEARS);
                }
            }
            Shape::Scalar(_) | Shape::Other => {}
            Shape::Array(element) => element.widen(abilities),
            Shape::Map(pair) => pair.iter_mut().for_each(|part| part.widen(abilities)),
            Shape::Tuple(fields) => fields.iter_mut().for_each(|(_, field)| field.widen(abilities)),
        }
    }

    /// SQL for whether a value of this type has a DateTime64 that the server would show as another. `None` if it has no
    /// DateTime64.
    pub fn has_too_distant_time(&self, value: &str) -> Option<String> {
        let part = |of: &Self, values: String| {
            Some(format!("arrayExists(_time -> {}, {values})", of.has_too_distant_time("_time")?))
        };
        let any = |conditions: Vec<Option<String>>| {
            conditions.into_iter().flatten().reduce(|a, b| format!("({a} OR {b})"))
        };
        match &self.shape {
            Shape::Scalar(DataType::Timestamp(..)) if self.seconds == Some(WIDE_RANGE) => {
                let [start, end] = [[ALL_YEARS.start, WIDE_RANGE.start], [ALL_YEARS.end, WIDE_RANGE.end]]
                    .map(|[all, some]| format!("toInt64(if({}, {all}, {some}))", Abilities::HAS_ALL_TIMES));
                let seconds = format!("toDecimal128({value}, 9)");
                Some(format!("ifNull({seconds} < {start} OR {seconds} >= {end}, 0)"))
            }
            Shape::Scalar(_) | Shape::Other => None,
            Shape::Array(element) => part(element, value.to_owned()),
            Shape::Map(pair) => any(vec![
                part(&pair[0], format!("mapKeys({value})")),
                part(&pair[1], format!("mapValues({value})")),
            ]),
            Shape::Tuple(fields) => {
                let field = |(index, (_, of)): (usize, &(String, Self))| {
                    of.has_too_distant_time(&format!("tupleElement({value}, {})", index + 1))
                };
                any(fields.iter().enumerate().map(field).collect())
            }
        }
    }

    /// SQL for a value of this type with `change` applied to each of its `leaves`. Its tuples lose their names.
    pub fn change_leaves(&self, value: &str, change: &dyn Fn(&Self, &str) -> String) -> String {
        let each = |of: &Self, values: &str| {
            format!("arrayMap(_item -> {}, {values})", of.change_leaves("_item", change))
        };
        match &self.shape {
            Shape::Scalar(_) | Shape::Other => change(self, value),
            Shape::Array(element) => each(element, value),
            Shape::Map(pair) => format!(
                "mapFromArrays({}, {})",
                each(&pair[0], &format!("mapKeys({value})")),
                each(&pair[1], &format!("mapValues({value})"))
            ),
            Shape::Tuple(fields) => {
                let field = |(index, (_, of)): (usize, &(String, Self))| {
                    of.change_leaves(&format!("tupleElement({value}, {})", index + 1), change)
                };
                format!("tuple({})", Vec::from_iter(fields.iter().enumerate().map(field)).join(", "))
            }
        }
    }

    pub fn is_string(&self) -> bool {
        matches!(self.shape, Shape::Scalar(DataType::Binary))
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self.shape, Shape::Scalar(_))
    }

    pub fn is_floating(&self) -> bool {
        matches!(&self.shape, Shape::Scalar(it) if it.is_floating())
    }

    pub fn is_nested(&self) -> bool {
        !matches!(self.shape, Shape::Scalar(_) | Shape::Other)
    }

    /// How many arrays, maps and tuples it is made of.
    pub fn containers(&self) -> usize {
        match &self.shape {
            Shape::Scalar(_) | Shape::Other => 0,
            Shape::Array(element) => 1 + element.containers(),
            Shape::Map(pair) => 1 + pair.iter().map(Self::containers).sum::<usize>(),
            Shape::Tuple(fields) => 1 + fields.iter().map(|(_, field)| field.containers()).sum::<usize>(),
        }
    }

    /// The types of the single values in it, or itself. Each has its path as in `nested`, unless it is in a map's key.
    pub fn leaves(&self) -> Vec<(Option<String>, &Self)> {
        match &self.shape {
            Shape::Scalar(_) | Shape::Other => vec![(Some(String::new()), self)],
            Shape::Array(element) => element.leaves(),
            Shape::Map(pair) => {
                pair[0].leaves().into_iter().map(|it| (None, it.1)).chain(pair[1].leaves()).collect()
            }
            Shape::Tuple(fields) => (fields.iter())
                .flat_map(|(name, field)| {
                    let within = move |path| format!(".{}{path}", name_key(name));
                    field.leaves().into_iter().map(move |(path, leaf)| (path.map(within), leaf))
                })
                .collect(),
        }
    }

    /// Whether the server would store NULL for a value that it cannot convert.
    pub fn hides_misfits(&self) -> bool {
        self.leaves().iter().any(|(_, leaf)| leaf.nullable && matches!(leaf.shape, Shape::Other))
    }

    /// For times, the zone that it shows them in, unless that is UTC.
    pub fn local_zone<'a>(&'a self, servers: Option<&'a str>) -> Option<&'a str> {
        let is_time = matches!(self.shape, Shape::Scalar(DataType::Timestamp(..)));
        self.zone.as_deref().or(servers).filter(|zone| is_time && !is_utc(zone))
    }

    /// Its name with the struct fields that only `source` has, and with `leaf` for each single value that both have.
    pub fn merged(&self, source: &DataType, leaf: &dyn Fn(&Self, &DataType) -> String) -> String {
        match (&self.shape, source, pair_of(source)) {
            (Shape::Array(element), DataType::List(its), _) => {
                format!("Array({})", element.merged(its.data_type(), leaf))
            }
            (Shape::Map(pair), _, Some([key, value])) => {
                format!(
                    "Map({}, {})",
                    pair[0].merged(key.data_type(), leaf),
                    pair[1].merged(value.data_type(), leaf)
                )
            }
            (Shape::Tuple(own), DataType::Struct(fields), _) => {
                let old = own.iter().map(|(name, part)| {
                    let its = fields.iter().find(|it| same_name(it.name(), name));
                    (name, its.map_or(part.name.clone(), |it| part.merged(it.data_type(), leaf)))
                });
                let new = fields.iter().filter(|it| !own.iter().any(|(name, _)| same_name(it.name(), name)));
                let all = old.chain(new.map(|it| (it.name(), type_name(it.data_type(), true))));
                format!(
                    "Tuple({})",
                    Vec::from_iter(all.map(|(name, it)| format!("{} {it}", identifier(name)))).join(", ")
                )
            }
            _ => leaf(self, source),
        }
    }
}

/// The type for a new column. ClickHouse has no Nullable array, map or tuple.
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

/// Splits `name Type`, whose name may be in quotes.
pub fn split_name(text: &str) -> Option<(String, &str)> {
    let Some(mark) = text.chars().next().filter(|it| matches!(it, '`' | '"')) else {
        let (name, type_name) =
            text.split_once(char::is_whitespace).filter(|(name, _)| !name.contains('('))?;
        return Some((name.to_owned(), type_name.trim()));
    };
    let (mut name, mut rest) = (String::new(), text[1..].chars());
    loop {
        match rest.next()? {
            '\\' => name.push(rest.next()?),
            end if end == mark => return Some((name, rest.as_str().trim())),
            other => name.push(other),
        }
    }
}

/// Without what does not change its values.
pub fn unwrapped(type_name: &str) -> &str {
    match split_type(type_name) {
        ("Nullable" | "LowCardinality" | "SimpleAggregateFunction", parts) => {
            parts.last().map_or("", |it| unwrapped(it))
        }
        _ => type_name,
    }
}

/// The server quotes a tuple's names only where it must, and may break the line between them.
pub fn are_same(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|name| name.replace(['`', ' ', '\n'], ""));
    a == b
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
