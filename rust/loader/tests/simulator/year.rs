//! A year of `sync`, every night, against a source that does all that sources do.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use chrono::{Datelike, NaiveDate};
use fastrand::Rng;
use presto_sketch_loader::policy::Policy;
use presto_sketch_loader::stop::Stop;
use presto_sketch_loader::sync::{self, Follower, Loaded, Month, Schedule, Unattended, Window};

use crate::checks::by_day;
use crate::state::{Command, File, Layout, Named, Row, Shape, State, date, day_name};
use crate::world::{self, Crash, Fate};

const HISTORY: u32 = 70;
const LAST: u32 = 7;
const RETENTION: u32 = 100;
const TTL: u32 = 80;
pub const EVENTS: [&str; 7] =
    ["late data", "overwrite", "retraction", "compaction", "erasure", "erasure in both", "truncation"];

#[derive(Debug, Default)]
pub struct Counts {
    pub events: BTreeMap<&'static str, u32>,
    nights: u32,
    /// By what they were needed for.
    people: BTreeMap<&'static str, u32>,
}

pub struct Year {
    seed: u64,
    random: Rng,
    state: State,
    today: u32,
    ids: u32,
    has_ttl: bool,
    /// The days that have changed since they were settled. Only `--all` sees that.
    erased: BTreeSet<u32>,
    /// Of the night's runs.
    stops: Vec<(Command, Stop)>,
    warnings: Vec<String>,
    crash: Option<Crash>,
}

impl Follower for Year {
    fn settled(&mut self) -> Result<Option<NaiveDate>> {
        Ok(self.state.read_ledger()?.header.and_then(|header| header.settled()))
    }

    fn months(&mut self) -> Result<Vec<Month>> {
        let dates: Vec<NaiveDate> = self.state.source_rows().iter().map(|row| date(row.day)).collect();
        Ok(dates
            .chunk_by(|a, b| a.month() == b.month())
            .map(|month| (month[0], month[month.len() - 1]))
            .collect())
    }

    fn load(&mut self, window: Window, unattended: Unattended) -> Result<Loaded> {
        let policy = Policy {
            replace: true,
            delete: true,
            replace_by: Some(vec!["dt".to_owned()]),
            days: Some(window.range()),
            unattended: Some(unattended),
            ..Policy::default()
        };
        let command = Command { source: Named::Window(window), policy };
        let outcome = world::run(&mut self.state, &command, None, self.crash, None);
        if let Some(error) = outcome.error {
            bail!(error);
        }
        let loaded = Loaded::of(&outcome.receipt);
        // A later window that has a day overrules an earlier one's word that it is incomplete.
        self.stops.retain(|(_, stop)| !stop.causes.iter().all(|cause| cause.is_leftover()));
        self.stops.extend(outcome.receipt.stops.into_iter().map(|stop| (command.clone(), stop)));
        self.warnings.extend(outcome.receipt.warnings);
        Ok(loaded)
    }
}

impl Year {
    pub fn new(seed: u64) -> Self {
        let shape = Shape {
            layout: Layout::Query,
            guess: "installed",
            is_roll_up: seed % 2 == 1,
            days_in_a_partition: 30,
            shards: 1 + u32::from(seed % 3 == 2),
            has_view: false,
        };
        Self {
            seed,
            random: Rng::with_seed(seed),
            state: State::new(shape),
            today: HISTORY,
            ids: 0,
            has_ttl: !seed.is_multiple_of(3),
            erased: BTreeSet::new(),
            stops: Vec::new(),
            warnings: Vec::new(),
            crash: None,
        }
    }

    pub fn run(&mut self, counts: &mut Counts) {
        for day in 1..=HISTORY {
            self.write_day(day, 22);
        }
        let mut newest = HISTORY;
        for night in 0..365 {
            self.today += 1;
            let mut happened = Vec::new();
            if (150..160).contains(&night) {
                happened.push("stall");
            } else {
                for day in newest + 1..=self.today {
                    self.write_day(day, 22);
                }
                newest = self.today;
                if night > 0 && self.random.u8(..3) == 0 {
                    happened.push(self.random.choice(EVENTS).unwrap());
                }
            }
            happened.retain(|event| self.happen(event, newest));
            self.state.source.remove(&path(self.today.saturating_sub(RETENTION)));
            if self.has_ttl {
                self.state.table.iter_mut().for_each(|rows| rows.retain(|it| it.row.day + TTL > self.today));
            }
            let needs_a_person = match night {
                50 => Some("new column"),
                100 => Some("broken job"),
                250 => Some("renamed column"),
                _ => None,
            };
            happened.extend(needs_a_person.filter(|event| self.happen(event, newest)));

            if (200..214).contains(&night) {
                happened.push("job off");
            } else {
                if self.random.u8(..6) == 0 && self.kill(night % 7 == 0) {
                    happened.push("kill");
                }
                // A scheduler tries again, but not always.
                if !happened.contains(&"kill") || needs_a_person.is_some() || self.random.bool() {
                    counts.nights += 1;
                    self.night(night % 7 == 0, needs_a_person, counts);
                }
            }
            for event in happened {
                *counts.events.entry(event).or_default() += 1;
            }
        }
    }

    fn write_day(&mut self, day: u32, count: u32) {
        let rows = (self.ids..self.ids + count).map(|id| Row { day, id }).collect();
        self.ids += count;
        let has_country = self.state.source.values().all(|file| file.has_country);
        self.state.source.insert(path(day), File { version: 0, rows, format: 0, has_country });
    }

    /// Returns false if it cannot happen now.
    fn happen(&mut self, event: &str, newest: u32) -> bool {
        let recent = newest - self.random.u32(1..LAST - 1);
        let old = newest - self.random.u32(20..60);
        let day = if event.starts_with("erasure") { old } else { recent };
        let is_quiet = self.state.late.is_empty() && self.stops.is_empty();
        match (event, self.state.source.get_mut(&path(day))) {
            ("new column", _) => self.state.lacks_a_column = true,
            ("renamed column", _) => self.state.source.values_mut().for_each(|file| file.has_country = false),
            ("broken job", _) => {
                // The day must have been whole on an earlier night.
                self.write_day(recent, 300);
                self.sync(false).expect("no crash");
                self.write_day(recent, 3);
            }
            ("truncation", _) if is_quiet && self.random.u8(..10) == 0 => {
                self.state.table.iter_mut().for_each(Vec::clear);
            }
            (_, None) | ("truncation", _) => return false,
            ("late data", Some(file)) => {
                file.rows.push(Row { day, id: self.ids });
                self.ids += 1;
            }
            ("overwrite", _) => self.write_day(day, 25),
            ("retraction", _) => _ = self.state.source.remove(&path(day)),
            ("compaction", Some(file)) => file.rows.reverse(),
            // A second erasure could leave the table's day like neither version, which rightly needs a person.
            (_, Some(_)) if self.erased.contains(&day) => return false,
            (_, Some(file)) => {
                let user = file.rows.pop().expect("a row");
                if event == "erasure in both" && is_quiet {
                    self.state.table.iter_mut().for_each(|rows| rows.retain(|it| it.row != user));
                }
                self.erased.insert(day);
            }
        }
        true
    }

    fn sync(&mut self, is_all: bool) -> Result<()> {
        self.stops.clear();
        self.warnings.clear();
        sync::follow(self, Schedule { last: LAST, today: date(self.today) }, is_all)
    }

    /// Returns false if the run had too few writes.
    fn kill(&mut self, is_all: bool) -> bool {
        let fate = self.random.choice([Fate::Lost, Fate::Done, Fate::Partial, Fate::Late]).unwrap();
        self.crash = Some(Crash { write: self.random.u32(1..10), fate });
        let outcome = self.sync(is_all);
        self.crash = None;
        outcome.inspect_err(|error| assert_eq!(error.to_string(), "crash")).is_err()
    }

    fn night(&mut self, is_all: bool, needs_a_person: Option<&'static str>, counts: &mut Counts) {
        let place = format!("SEED={}, {}", self.seed, day_name(self.today));
        let oldest = self.state.source_rows().first().expect("a row").day;
        let retained =
            |state: &State| BTreeSet::from_iter(state.ours().into_iter().filter(|row| row.day < oldest));
        let before = retained(&self.state);
        self.sync(is_all).expect(&place);
        assert_eq!(
            retained(&self.state),
            before,
            "{place}: days that retention took from the source have changed"
        );
        assert_eq!(self.stops.is_empty(), needs_a_person.is_none(), "{place}: {:#?}", self.stops);
        if let Some(event) = needs_a_person {
            *counts.people.entry(event).or_default() += 1;
            self.compare(&place, true);
            // The same stop comes every night until then.
            self.sync(false).expect(&place);
            let (command, stop) = self.stops.first().cloned().expect(&place);
            if event == "renamed column" {
                self.state.needs_country = false;
                self.state.table.iter_mut().flatten().for_each(|stored| stored.has_country = false);
            } else {
                let advised = Command { policy: stop.remedies[0].policy.clone(), ..command };
                assert!(
                    world::run(&mut self.state, &advised, None, None, None).receipt.stops.is_empty(),
                    "{place}"
                );
            }
            self.sync(is_all).expect(&place);
            assert!(self.stops.is_empty(), "{place}: {:#?}", self.stops);
        }
        if is_all {
            self.erased.clear();
        }
        self.compare(&place, false);
        self.state.deliver_late_writes();
    }

    /// With the source itself, day by day. `has_stopped` allows for a run that wrote nothing.
    fn compare(&self, place: &str, has_stopped: bool) {
        let source = by_day(self.state.source_rows());
        let table = by_day(self.state.ours());
        let oldest = *source.keys().next().expect("a day");
        let is_held_back = has_stopped && self.stops.iter().any(|(_, stop)| stop.days.len() != 1);
        for day in (oldest..=self.today).filter(|_| !is_held_back) {
            let name = day_name(day);
            let is_named =
                self.warnings.iter().any(|warning| warning.contains(&name) && warning.contains("older"))
                    || self.stops.iter().any(|(_, stop)| stop.days.iter().any(|it| it.day == name));
            let may_have_expired = self.has_ttl && day + TTL <= self.today && !table.contains_key(&day);
            if !is_named && !may_have_expired && !self.erased.contains(&day) {
                assert_eq!(table.get(&day), source.get(&day), "{place}: {name} is wrong");
            }
        }
    }
}

fn path(day: u32) -> String {
    format!("/{day}")
}
