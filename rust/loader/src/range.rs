//! The days that `--days` names.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use chrono::NaiveDate;

use crate::day::{self, DayColumn};

#[derive(Clone, Debug, PartialEq)]
pub enum DayRange {
    All,
    /// A day is inside if it meets every condition of one item.
    Items(Vec<Vec<Condition>>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    /// In lower case. `None` is the only day column.
    pub column: Option<String>,
    pub values: Values,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    Null,
    One(String),
    /// Both ends are inside, and one may be open.
    Between(Option<String>, Option<String>),
}

/// `--days` is malformed, or does not fit the table's days.
#[derive(Debug)]
pub struct WrongDays(pub String);

impl fmt::Display for WrongDays {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for WrongDays {}

impl DayRange {
    /// Exactly these table days.
    pub fn of_days<'a>(columns: &[DayColumn], days: impl IntoIterator<Item = &'a String>) -> Self {
        let mut items: Vec<Vec<Condition>> = Vec::new();
        for name in days {
            let condition = |(column, value): (&DayColumn, Option<String>)| Condition {
                column: Some(column.name.clone()),
                values: value.map_or(Values::Null, Values::One),
            };
            let item: Vec<Condition> = day::in_table(columns).zip(day::values(name)).map(condition).collect();
            if item.is_empty() {
                return Self::All;
            }
            if let (Some([last]), [next]) = (items.last_mut().map(Vec::as_mut_slice), item.as_slice())
                && let Some(joined) = last.values.followed_by(&next.values)
            {
                last.values = joined;
            } else {
                items.push(item);
            }
        }
        Self::Items(items)
    }

    pub fn between(first: Option<NaiveDate>, last: Option<NaiveDate>) -> Self {
        let values = Values::Between(first.map(|date| date.to_string()), last.map(|date| date.to_string()));
        if first.or(last).is_none() {
            Self::All
        } else {
            Self::Items(vec![vec![Condition { column: None, values }]])
        }
    }

    /// Fails if it names a column that is no day column of the table.
    pub fn check(&self, columns: &[DayColumn]) -> Result<(), WrongDays> {
        let Self::Items(items) = self else { return Ok(()) };
        items.iter().flatten().try_for_each(|condition| condition.position(columns).map(drop))
    }

    pub fn contains(&self, columns: &[DayColumn], table_day: &str) -> Result<bool, WrongDays> {
        let Self::Items(items) = self else { return Ok(true) };
        let values: Vec<Option<String>> = day::values(table_day).collect();
        for item in items {
            let mut is_inside = true;
            for condition in item {
                let value = values.get(condition.position(columns)?).and_then(Option::as_deref);
                is_inside &= condition.values.contains(value)?;
            }
            if is_inside {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Condition {
    /// Of its column among the table's day columns.
    pub fn position(&self, columns: &[DayColumn]) -> Result<usize, WrongDays> {
        let names: Vec<&str> = day::in_table(columns).map(|column| column.name.as_str()).collect();
        let position = match &self.column {
            Some(wanted) => names.iter().position(|name| name == wanted),
            None => (names.len() == 1).then_some(0),
        };
        position.ok_or_else(|| {
            WrongDays(if names.is_empty() {
                "no column of the table tells the days apart; name one with --replace-by, or give --days all"
                    .into()
            } else {
                format!("start --days with the column that it means, as in {}=…", names.join("=… or "))
            })
        })
    }
}

impl Values {
    fn contains(&self, value: Option<&str>) -> Result<bool, WrongDays> {
        let Some(value) = value else { return Ok(*self == Self::Null) };
        let order = |end: &String| {
            compare(value, end).ok_or_else(|| {
                WrongDays(format!(
                    "--days cannot tell whether the day '{value}' is before or after '{end}'. A range takes whole \
                     numbers, or dates that start with the year and are spelled as the days are; list any other days"
                ))
            })
        };
        Ok(match self {
            Self::Null => false,
            Self::One(only) => value == only || compare(value, only) == Some(Ordering::Equal),
            Self::Between(first, last) => {
                let from_first = first.as_ref().map(order).transpose()?;
                let from_last = last.as_ref().map(order).transpose()?;
                from_first != Some(Ordering::Less) && from_last != Some(Ordering::Greater)
            }
        })
    }

    /// One range for both, if `next` is the date after the last of these.
    fn followed_by(&self, next: &Self) -> Option<Self> {
        let (first, last) = match self {
            Self::One(only) => (only, only),
            Self::Between(Some(first), Some(last)) => (first, last),
            _ => return None,
        };
        let after = last.parse::<NaiveDate>().ok().filter(|date| date.to_string() == *last)?.succ_opt()?;
        (*next == Self::One(after.to_string()))
            .then(|| Self::Between(Some(first.clone()), Some(after.to_string())))
    }
}

/// Whether text starts as a date does whose year comes first.
pub fn starts_with_year(text: &str) -> bool {
    text.bytes().take_while(u8::is_ascii_digit).count() == 4
}

/// `None` unless the order is certain. An end may be coarser than the value: 2024-03 equals every day of that month.
fn compare(value: &str, end: &str) -> Option<Ordering> {
    if let (Ok(value), Ok(end)) = (value.parse::<i128>(), end.parse::<i128>()) {
        return Some(value.cmp(&end));
    }
    let shape = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "0");
    let (start, rest) = value.split_at_checked(end.len())?;
    let is_alike = starts_with_year(end) && shape(start) == shape(end);
    (is_alike && !rest.starts_with(|c: char| c.is_ascii_digit())).then(|| start.cmp(end))
}

/// `all`, or items with commas between. An item is `A`, `A..B`, `A..` or `..B`. It may start with `COLUMN=`, which holds
/// for the items after it, and is then written as a Hive folder is. Such parts may be joined with `/`.
impl FromStr for DayRange {
    type Err = WrongDays;

    fn from_str(text: &str) -> Result<Self, WrongDays> {
        if text == "all" {
            return Ok(Self::All);
        }
        let mut column = None;
        let mut items = Vec::new();
        for item in text.split(',') {
            let is_joined = item.split('/').all(|part| part.contains('='));
            let parts: Vec<&str> = if is_joined { item.split('/').collect() } else { vec![item] };
            let mut conditions = Vec::new();
            for part in parts {
                let values = match part.split_once('=') {
                    Some((name, "")) => {
                        column = day::decode(name.trim());
                        Some(Values::One(String::new()))
                    }
                    Some((name, values)) => {
                        column = day::decode(name.trim());
                        parse_values(values)
                    }
                    None => parse_values(part),
                };
                let values = values
                    .ok_or_else(|| WrongDays(format!("--days has '{item}', which is no day or range")))?;
                conditions.push(Condition { column: column.as_deref().map(str::to_lowercase), values });
            }
            items.push(conditions);
        }
        Ok(Self::Items(items))
    }
}

fn parse_values(text: &str) -> Option<Values> {
    let end = |text: &str| day::decode(text.trim()).filter(|value| !value.is_empty());
    match text.split_once("..") {
        Some((first, last)) => {
            let (first, last) = (end(first), end(last));
            let is_backwards = match (&first, &last) {
                (Some(first), Some(last)) => compare(first, last) == Some(Ordering::Greater),
                _ => false,
            };
            ((first.is_some() || last.is_some()) && !is_backwards).then_some(Values::Between(first, last))
        }
        None if text == day::NULL => Some(Values::Null),
        None => end(text).map(Values::One),
    }
}

/// As `--days` takes it.
impl fmt::Display for DayRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Items(items) = self else { return f.write_str("all") };
        let value = |text: &String| day::encode(Some(text)).replace("..", "%2E%2E");
        let condition = |Condition { column, values }: &Condition| {
            let start = column.as_ref().map(|name| value(name) + "=").unwrap_or_default();
            match values {
                Values::Null => start + day::NULL,
                Values::One(only) => start + &value(only),
                Values::Between(first, last) => {
                    let [first, last] = [first, last].map(|end| end.as_ref().map(value).unwrap_or_default());
                    format!("{start}{first}..{last}")
                }
            }
        };
        let item =
            |conditions: &Vec<Condition>| conditions.iter().map(condition).collect::<Vec<_>>().join("/");
        f.write_str(&items.iter().map(item).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn columns(names: &[&str]) -> Vec<DayColumn> {
        let column = |name: &&str| DayColumn {
            name: name.to_string(),
            column: name.to_string(),
            is_time: false,
            is_in_table: true,
        };
        names.iter().map(column).collect()
    }

    fn contains(range: &str, value: &str) -> Option<bool> {
        range.parse::<DayRange>().unwrap().contains(&columns(&["dt"]), &format!("dt={value}")).ok()
    }

    #[test]
    fn dates_and_numbers_have_their_own_order() {
        assert_eq!(contains("2024-03-01..", "2024-03-01"), Some(true));
        assert_eq!(contains("2024-03-01..", "2024-02-29"), Some(false));
        assert_eq!(contains("..2024-03", "2024-03-31"), Some(true));
        assert_eq!(contains("2024-03-01", "2024-03-01%2023%3A00%3A00"), Some(true));
        assert_eq!(contains("DT=2..10", "9"), Some(true));
        assert_eq!(contains("2,10..", "9"), Some(false));
        assert_eq!(contains("NL", "NLD"), Some(false));
        assert_eq!((contains("1..", day::NULL), contains("all", day::NULL)), (Some(false), Some(true)));
    }

    #[test]
    fn an_order_that_is_not_certain_is_refused() {
        for value in ["20240101", "2024-1-1", "01%2F02%2F2024", "soon"] {
            assert_eq!(contains("2024-03-01..", value), None, "{value}");
        }
        assert_eq!(contains("01/03/2024..", "02%2F01%2F2024"), None);
        for text in ["", "..", "1,,2", "9..2", "2024-03-02..2024-03-01"] {
            assert!(text.parse::<DayRange>().is_err(), "{text}");
        }
    }

    #[test]
    fn the_printed_range_names_exactly_its_days() {
        let dates = ["dt=2024-02-28", "dt=2024-02-29", "dt=2024-03-01", "dt=2024-03-03"].map(String::from);
        let printed = DayRange::of_days(&columns(&["dt"]), &dates).to_string();
        assert_eq!(printed, "dt=2024-02-28..2024-03-01,dt=2024-03-03");

        let both = columns(&["a", "b"]);
        let days = ["a=x%2Cy/b=1..2", "a=/b=%2F%3D%20", "a=all/b=__HIVE_DEFAULT_PARTITION__", "a=x/b=1"];
        for day in days.map(String::from) {
            let range: DayRange = DayRange::of_days(&both, [&day]).to_string().parse().unwrap();
            let inside: Vec<_> = days.iter().filter(|other| range.contains(&both, other).unwrap()).collect();
            assert_eq!(inside, [&day]);
        }
    }
}
