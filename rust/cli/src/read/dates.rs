//! Dates and timestamps in text.

use chrono::{Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeZone};
use chrono_tz::Tz;

pub const ISO: &str = "%Y-%m-%d";

/// The spellings of the engines and of spreadsheets. A column keeps to one.
pub const FORMATS: [&str; 14] = [
    ISO,
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%m/%d/%Y",
    "%d/%m/%Y",
    "%m/%d/%y",
    "%d/%m/%y",
    "%m-%d-%Y",
    "%d-%m-%Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%d %B %Y",
    "%B %d, %Y",
    "%Y.%m.%d",
];

#[derive(Clone, Copy, PartialEq)]
pub struct Moment {
    /// In UTC if it has a zone, and else as it was written.
    pub time: NaiveDateTime,
    pub has_time: bool,
    pub has_zone: bool,
}

/// Only the years that ClickHouse holds are dates.
pub fn parse(text: &str, format: &str) -> Option<Moment> {
    let (date, rest) = NaiveDate::parse_and_remainder(text, format).ok()?;
    if !(1900..2300).contains(&date.year()) {
        return None;
    }
    if rest.is_empty() {
        return Some(Moment { time: date.into(), has_time: false, has_zone: false });
    }
    let rest = rest.strip_prefix([' ', 'T'])?;
    let (time, zone) = ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"]
        .iter()
        .find_map(|format| NaiveTime::parse_and_remainder(rest, format).ok())?;
    let (local, zone) = (date.and_time(time), zone.trim());
    let time = match zone {
        "" | "Z" => local,
        // The parser would ignore whatever follows the minutes.
        offset if offset.starts_with(['+', '-']) => match offset.replace(':', "").len() {
            3 => local - format!("{offset}00").parse::<FixedOffset>().ok()?,
            5 => local - offset.parse::<FixedOffset>().ok()?,
            _ => return None,
        },
        name => to_utc(local, name.parse().ok()?)?,
    };
    Some(Moment { time, has_time: true, has_zone: !zone.is_empty() })
}

/// An hour that comes twice, or never, is no instant.
pub fn to_utc(local: NaiveDateTime, zone: Tz) -> Option<NaiveDateTime> {
    Some(local.and_local_timezone(zone).single().filter(|_| has_rules(zone, local.year()))?.naive_utc())
}

/// The library's tables of summer time end with 2099.
pub fn has_rules(zone: Tz, year: i32) -> bool {
    let offset = |month| zone.with_ymd_and_hms(2099, month, 1, 12, 0, 0).single().map(|it| it.offset().fix());
    year <= 2099 || offset(1) == offset(7)
}
