//! `sync`: which days to fetch from a source that can be asked for some of them.
//!
//! The ledger keeps one date, before which every day is settled. Each window is an ordinary run of the loader.

use anyhow::Result;
use chrono::{Datelike, Days, NaiveDate};

use crate::range::DayRange;
use crate::receipt::Receipt;

/// What makes a run one of `sync`: a day that stops holds back no other, days older than the source's first are kept,
/// and the days that were read are verified.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unattended {
    /// The source's oldest day, if the window does not show it.
    pub oldest: Option<NaiveDate>,
    /// Whether to verify the days of files that have not changed, too.
    pub is_all: bool,
    /// `None` leaves the settled date where it is.
    pub settling: Option<Settling>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settling {
    pub window: Window,
    pub schedule: Schedule,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Schedule {
    /// How many days may still change.
    pub last: u32,
    /// In UTC.
    pub today: NaiveDate,
}

/// Both ends are inside.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub first: NaiveDate,
    pub last: Option<NaiveDate>,
}

/// The first and the last day that the source has in one month.
pub type Month = (NaiveDate, NaiveDate);

/// What a run over one window came to.
pub struct Loaded {
    pub settled: Option<NaiveDate>,
    /// Whether it stopped as a whole, so that later windows would too.
    pub is_held_back: bool,
    /// Whether the window's first days are gone, and only the source's oldest day can tell retention from a deletion.
    pub needs_oldest: bool,
}

impl Loaded {
    pub fn of(receipt: &Receipt) -> Self {
        Self {
            settled: receipt.settled,
            is_held_back: receipt.is_held_back(),
            needs_oldest: receipt.needs_oldest,
        }
    }
}

/// One table, and the query that it follows.
pub trait Follower {
    /// It is read with no lock. One that is out of date only makes the window wider.
    fn settled(&mut self) -> Result<Option<NaiveDate>>;

    /// In order.
    fn months(&mut self) -> Result<Vec<Month>>;

    fn oldest(&mut self) -> Result<Option<NaiveDate>> {
        Ok(self.months()?.first().map(|month| month.0))
    }

    fn load(&mut self, window: Window, unattended: Unattended) -> Result<Loaded>;
}

impl Window {
    pub fn range(self) -> DayRange {
        DayRange::between(Some(self.first), self.last)
    }
}

impl Schedule {
    /// The first day that may still change, if this is the source's newest.
    pub fn first_unsettled(self, newest: NaiveDate) -> NaiveDate {
        let back = Days::new(self.last.saturating_sub(1).into());
        newest.min(self.today).checked_sub_days(back).unwrap_or(NaiveDate::MIN)
    }
}

/// Loads the days that may have changed, or with `is_all` every day.
pub fn follow(follower: &mut impl Follower, schedule: Schedule, is_all: bool) -> Result<()> {
    let mut settled = if is_all { None } else { follower.settled()? };
    // A run may find that an older day is incomplete, or that the table was emptied. It then moves the date back.
    for _ in 0..2 {
        let Some(first) = settled else { return load_history(follower, schedule) };
        let window = Window { first, last: None };
        let settling = Some(Settling { window, schedule });
        let mut loaded = follower.load(window, Unattended { settling, ..Unattended::default() })?;
        if loaded.needs_oldest {
            let oldest = follower.oldest()?;
            loaded = follower.load(window, Unattended { oldest, settling, is_all })?;
        }
        if loaded.is_held_back || loaded.settled.is_some_and(|date| date >= first) {
            break;
        }
        settled = loaded.settled;
    }
    Ok(())
}

/// Month by month, so that neither a query nor a failure is as large as the history.
fn load_history(follower: &mut impl Follower, schedule: Schedule) -> Result<()> {
    let months = follower.months()?;
    // With no rows, the one window says so.
    let oldest = months.first().map_or(schedule.today, |month| month.0);
    let unsettled = schedule.first_unsettled(months.last().map_or(schedule.today, |month| month.1));
    let starts =
        months.iter().skip(1).filter_map(|month| month.0.with_day(1)).filter(|start| *start <= unsettled);
    let starts: Vec<NaiveDate> = [oldest].into_iter().chain(starts).collect();
    for (index, &first) in starts.iter().enumerate() {
        let window = Window { first, last: starts.get(index + 1).and_then(NaiveDate::pred_opt) };
        let unattended =
            Unattended { oldest: Some(oldest), settling: Some(Settling { window, schedule }), is_all: true };
        if follower.load(window, unattended)?.is_held_back {
            break;
        }
    }
    Ok(())
}
