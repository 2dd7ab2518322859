//! The life of a source and its table, as a seeded sequence of events and runs.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use presto_sketch_loader::policy::Policy;
use presto_sketch_loader::range::DayRange;
use presto_sketch_loader::stop::{Cause, Remedy, Stop};

use crate::checks::{Checked, Past, Run, by_day, require};
use crate::state::{Command, File, Late, Layout, Named, Row, Shape, State, Stored, date, day_name};
use crate::world::{self, Crash, Fate, Lie, Meanwhile, Outcome};

const EVENTS: usize = 14;
const REGIONS: [&str; 2] = ["/eu", "/us"];

/// How often each thing has happened, to show that the histories reach it.
#[derive(Debug, Default)]
pub struct Tally(BTreeMap<String, u64>);

impl Tally {
    fn add(&mut self, what: &str, count: usize) {
        *self.0.entry(what.to_owned()).or_default() += count as u64;
    }

    pub fn assert_is_varied(&self) {
        let causes = "SourceChanged OtherRows ReplaceCutOff LateInsert NoStatedDay PartOfDay UnmarkedRows UnrecordedRows \
            RowsDeleted OthersMerged Views LargeLoss MostDays FileLacksColumns IncompleteDays UnreadFiles HiddenRows \
            OtherDayColumns crashes races remedies replaced deleted";
        for what in causes.split_whitespace() {
            assert!(self.0.get(what).is_some_and(|count| *count > 0), "no history had {what}");
        }
    }
}

#[derive(Clone)]
pub struct History {
    pub log: Vec<String>,
    random: Rng,
    lie: Option<Lie>,
    state: State,
    past: Past,
    /// For ids, versions and the names of files.
    count: u32,
    newest_day: u32,
    /// Whether the table has changed only by runs over the whole source. A nightly run then has no reason to stop.
    is_calm: bool,
    /// Whether a run has been cut off since the last one that finished.
    is_torn: bool,
}

impl History {
    pub fn new(seed: u64, lie: Option<Lie>) -> Self {
        let mut random = Rng::with_seed(seed);
        let layouts = [Layout::Hive, Layout::Hive, Layout::Flat, Layout::Lake, Layout::Query];
        let shape = Shape {
            layout: random.choice(layouts).unwrap(),
            guess: random.choice(["dt", "installed"]).unwrap(),
            is_roll_up: random.u8(..3) == 0,
            days_in_a_partition: random.choice([1, 3, 1000]).unwrap(),
            shards: random.u32(1..=2),
            has_view: random.u8(..10) == 0,
        };
        Self {
            log: vec![format!("{shape:?}")],
            random,
            lie,
            state: State::new(shape),
            past: Past::default(),
            count: 0,
            newest_day: 0,
            is_calm: true,
            is_torn: false,
        }
    }

    pub fn run(&mut self, tally: &mut Tally) -> Checked {
        for _ in 0..3 {
            self.new_day();
        }
        if self.random.u8(..8) == 0 {
            self.log.push("the user creates the table".to_owned());
            self.state.table = Some(Vec::new());
        }
        let disturbs_table = self.random.bool();
        for _ in 0..EVENTS {
            if self.state.table.is_some() {
                for _ in 0..self.random.u8(1..3) {
                    self.change_source();
                }
                if disturbs_table && self.random.u8(..3) == 0 {
                    self.change_table();
                }
            }
            let command = self.some_command();
            match self.random.u8(..if self.state.table.is_some() { 14 } else { 5 }) {
                0 => self.crash_at_every_write(&command, tally)?,
                1 | 2 => self.crash_once(&command, tally)?,
                3 => self.race(&command, tally)?,
                _ => self.run_and_clear_stops(&command, tally)?,
            }
            if !self.is_torn && self.random.bool() {
                self.deliver_late_writes();
            }
        }
        Ok(())
    }

    // The source changes.

    fn next(&mut self) -> u32 {
        self.count += 1;
        self.count
    }

    fn fresh_rows(&mut self, day: u32) -> Vec<Row> {
        let count = if self.random.u8(..6) == 0 { self.random.u32(20..26) } else { self.random.u32(2..6) };
        (0..count).map(|_| Row { day, id: self.next() }).collect()
    }

    fn put(&mut self, path: String, rows: Vec<Row>) {
        let has_country = self.state.source.values().next_back().is_none_or(|file| file.has_country);
        let file = File { version: self.next(), rows, format: 0, has_country };
        self.state.source.insert(path, file);
    }

    fn add_file(&mut self, region: &str, rows: Vec<Row>) -> String {
        let folder =
            if self.state.shape.layout == Layout::Hive { day_name(rows[0].day) + "/" } else { String::new() };
        let path = format!("{region}/{folder}{:04}", self.next());
        self.put(path.clone(), rows);
        path
    }

    fn some_region(&mut self) -> &'static str {
        REGIONS[usize::from(self.random.u8(..4) == 0)]
    }

    fn new_day(&mut self) -> String {
        self.newest_day += 1;
        let mut rows = self.fresh_rows(self.newest_day);
        if self.state.shape.layout != Layout::Hive && self.random.bool() {
            self.newest_day += 1;
            rows.extend(self.fresh_rows(self.newest_day));
            self.random.shuffle(&mut rows);
        }
        let region = self.some_region();
        self.add_file(region, rows)
    }

    fn change_source(&mut self) {
        let Some(path) = self.random.choice(self.state.source.keys()).cloned() else {
            self.new_day();
            return;
        };
        let mut rows = self.state.source[&path].rows.clone();
        let day = rows.first().map_or(self.newest_day, |row| row.day);
        let events =
            ["new day", "new day", "late file", "correct", "shrink", "compact", "convert", "lose file"];
        let event =
            self.random.choice([&events[..], &["lose day", "empty", "rename column"]].concat()).unwrap();
        self.log.push(format!("source: {event}, {path}"));
        match event {
            "late file" => {
                let (rows, region) = (self.fresh_rows(day), self.some_region());
                self.add_file(region, rows);
            }
            "correct" => {
                rows.pop();
                rows.push(Row { day, id: self.next() });
                self.put(path, rows);
            }
            "shrink" => {
                rows.truncate(2);
                self.put(path, rows);
            }
            "compact" if !rows.is_empty() => {
                let region = &path[..3];
                let is_beside = |other: &String, file: &File| {
                    other.starts_with(region) && file.rows.first().is_some_and(|row| row.day == day)
                };
                let (old, others): (BTreeMap<_, _>, _) = std::mem::take(&mut self.state.source)
                    .into_iter()
                    .partition(|(other, file)| is_beside(other, file));
                self.state.source = others;
                let old = old.into_iter();
                let mut rows: Vec<Row> = old.flat_map(|(_, file)| file.rows).collect();
                self.random.shuffle(&mut rows);
                self.add_file(region, rows);
            }
            "convert" => {
                let version = self.next();
                let file = self.state.source.get_mut(&path).unwrap();
                (file.version, file.format) = (version, version.into());
            }
            "lose file" => _ = self.state.source.remove(&path),
            "lose day" => {
                for (path, mut file) in self.state.source.clone() {
                    if file.rows.iter().any(|row| row.day == day) {
                        file.rows.retain(|row| row.day != day);
                        self.put(path.clone(), file.rows);
                        self.state.source.retain(|other, file| *other != path || !file.rows.is_empty());
                    }
                }
            }
            "empty" => self.put(path, Vec::new()),
            "rename column" if self.random.u8(..6) == 0 => {
                let path = self.new_day();
                self.state.source.get_mut(&path).unwrap().has_country = false;
            }
            _ => _ = self.new_day(),
        }
        if self.state.source.is_empty() {
            self.new_day();
        }
    }

    // The table changes.

    fn change_table(&mut self) {
        let day = self.random.u32(1..=self.newest_day + 1);
        let events =
            ["live rows", "live rows", "delete rows", "drop day", "lose ids", "copy day", "truncate"];
        let event = self.random.choice([&events[..], &["lose ledger", "row policy"]].concat()).unwrap();
        // No record could tell what became of rows that go before the ledger has heard of them.
        if (self.is_torn || !self.state.late.is_empty()) && event != "live rows" {
            return;
        }
        self.log.push(format!("table: {event}, day {day}"));
        self.is_calm = false;
        let id = 1_000_000 + self.next();
        let table = self.state.table.as_mut().unwrap();
        match event {
            "live rows" => {
                table.push(Stored { row: Row { day, id }, load: None, is_foreign: true, has_country: true })
            }
            "delete rows" | "drop day" => {
                let goes = |it: &mut Stored| {
                    it.row.day == day
                        && (event == "drop day" || !it.is_foreign && it.row.id.is_multiple_of(2))
                };
                // Counts cannot show a deletion in a day that has grown by other means, or that has no record.
                let is_counted =
                    table.iter().all(|it| it.row.day != day || it.load.is_some() && !it.is_foreign);
                let has_record = self.state.ledger.contains_key(&("day".to_owned(), day_name(day)));
                if has_record && (is_counted || event == "drop day") {
                    let rows: Vec<Row> = table.extract_if(.., goes).map(|stored| stored.row).collect();
                    self.past.deleted.extend(&rows);
                    self.past.must_stay_out.extend(rows);
                }
            }
            "lose ids" => {
                table.iter_mut().filter(|it| it.row.day / 3 == day / 3).for_each(|it| it.load = None)
            }
            "copy day" if self.past.deleted.iter().all(|row| row.day != day) => {
                let copies = table.iter().filter(|it| it.row.day == day && it.load.is_some()).take(1);
                let copies: Vec<Stored> =
                    copies.map(|it| Stored { row: Row { day, id }, is_foreign: true, ..*it }).collect();
                table.extend(copies);
            }
            "truncate" => self.past.deleted.extend(table.drain(..).map(|stored| stored.row)),
            "lose ledger" => {
                self.state.ledger.clear();
                self.past = Past::default();
            }
            "row policy" => self.state.hides_rows = true,
            _ => {}
        }
    }

    fn deliver_late_writes(&mut self) {
        if !self.state.late.is_empty() {
            self.log.push("late writes arrive".to_owned());
            for late in &self.state.late {
                if let Late::Insert(rows) = late {
                    self.past.late_rows.extend(rows.iter().map(|stored| stored.row));
                }
            }
            self.state.deliver_late_writes();
            self.is_calm &= !self.state.shape.is_roll_up;
            self.is_torn = true;
        }
    }

    // Runs.

    fn whole_source(&self) -> Named {
        match self.state.shape.layout {
            Layout::Hive | Layout::Flat => Named::Paths(REGIONS.map(String::from).into()),
            Layout::Lake => Named::Lake,
            Layout::Query => Named::Query { first: 0, cuts_first_day: false },
        }
    }

    fn some_command(&mut self) -> Command {
        let layout = self.state.shape.layout;
        let first = self.newest_day.saturating_sub(self.random.u32(..4));
        let window = Named::Query { first, cuts_first_day: self.random.u8(..4) == 0 };
        let file = self.random.choice(self.state.source.keys()).cloned();
        let source = match (layout, self.random.u8(..10), file) {
            (Layout::Query, 0..5, _) | (Layout::Hive, 0, _) => window,
            (Layout::Hive | Layout::Flat, 1, Some(path)) => Named::Paths([path].into()),
            (Layout::Hive | Layout::Flat, 2, Some(path)) => Named::Paths([path[..3].to_owned()].into()),
            _ => self.whole_source(),
        };
        let mut policy = Policy { replace: self.random.u8(..5) > 0, ..Policy::default() };
        policy.delete = policy.replace && self.random.bool();
        policy.is_dry_run = self.random.u8(..20) == 0;
        let has_folders = layout == Layout::Hive && matches!(source, Named::Paths(_));
        let states = self.random.u8(..3) > 0 && !has_folders;
        if states {
            policy.replace_by = Some(vec!["dt".to_owned()]);
        }
        if states || has_folders {
            policy.days = match source {
                Named::Query { first, cuts_first_day } if self.random.u8(..4) > 0 => {
                    Some(DayRange::between(Some(date(first + u32::from(cuts_first_day))), None))
                }
                _ if source == self.whole_source() && self.random.u8(..6) == 0 => {
                    Some(DayRange::between(Some(date(first)), Some(date(first + 1))))
                }
                _ => None,
            };
            policy.force = policy.days.is_some() && policy.replace && self.random.u8(..6) == 0;
        }
        Command { source, policy }
    }

    /// Runs a command, and checks the rules.
    fn start(
        &mut self,
        command: &Command,
        crash: Option<Crash>,
        meanwhile: Option<Meanwhile<'_>>,
    ) -> Result<Outcome, crate::checks::Broken> {
        let flags = command.policy.flags().concat().join(" ");
        self.log
            .push(format!("run: {:?} {flags} {crash:?}, dry {}", command.source, command.policy.is_dry_run));
        let has_folders =
            self.state.shape.layout == Layout::Hive && matches!(command.source, Named::Paths(_));
        let mut past = self.past.clone();
        past.is_day_stated |= has_folders || command.policy.replace_by.is_some();

        let outcome = world::run(&mut self.state, command, self.lie, crash, meanwhile);
        for stop in &outcome.receipt.stops {
            self.log.push(format!("  stop: {:?} {:?}", stop.causes, stop.days));
        }
        self.log.extend(outcome.receipt.steps.iter().map(|step| format!("  {step}")));
        Run { command, outcome: &outcome, after: &self.state, past: &past }.check()?;

        if outcome.writes > 0 {
            let rows: BTreeSet<Row> = self.state.ours().into_iter().collect();
            let had_loaded_rows = outcome.before.stored().iter().any(|stored| stored.load.is_some());
            let is_forced = |row: &Row| command.policy.force && crate::checks::is_in_range(command, row.day);
            let named = command.source.rows(&self.state);
            let is_replaced = |row: &Row| outcome.receipt.days_replaced.contains(&day_name(row.day));
            past.deleted.retain(|row| !rows.contains(row));
            past.must_stay_out.retain(|row| {
                let has_its_day = named.iter().any(|it| it.day == row.day);
                let has_left_the_source = !named.contains(row) && (has_its_day || command.policy.delete);
                had_loaded_rows && !is_forced(row) && !is_replaced(row) && !has_left_the_source
            });
            let loaded = self.state.source.iter().filter(|(path, file)| {
                let is_taken = |row: &Row| rows.contains(row) && crate::checks::is_in_range(command, row.day);
                command.source.covers(path)
                    && matches!(command.source, Named::Paths(_))
                    && file.rows.iter().all(is_taken)
            });
            past.imported.extend(loaded.map(|(path, _)| path.clone()).filter(|_| outcome.error.is_none()));
            past.has_dropped_country |= self.state.stored().iter().any(|stored| !stored.has_country);
            self.past = past;
            self.is_calm &= command.source == self.whole_source() || self.state.shape.layout == Layout::Query;
        }
        if outcome.error.is_some() {
            self.is_torn = true;
            let is_forced = |day: &u32| command.policy.force && crate::checks::is_in_range(command, *day);
            self.past.forced_days.extend((0..=self.newest_day).filter(is_forced));
        } else if outcome.receipt.stops.is_empty() && !command.policy.is_dry_run {
            self.is_torn = false;
            self.past.forced_days.clear();
        }
        Ok(outcome)
    }

    fn run_and_clear_stops(&mut self, command: &Command, tally: &mut Tally) -> Checked {
        let was_calm = self.is_calm;
        let Outcome { receipt, .. } = self.start(command, None, None)?;
        tally.add("runs", 1);
        tally.add("replaced", receipt.days_replaced.len());
        tally.add("deleted", receipt.days_deleted.len());
        let Command { source, policy } = command;
        let every_day = matches!(source, Named::Query { .. }).then(|| DayRange::between(Some(date(0)), None));
        let is_nightly = *source == self.whole_source() && policy.delete && policy.days == every_day;
        for stop in &receipt.stops {
            for cause in &stop.causes {
                tally.add(format!("{cause:?}").split(' ').next().unwrap(), 1);
                let needs_a_person = matches!(
                    cause,
                    Cause::LargeLoss
                        | Cause::MostDays
                        | Cause::Views { .. }
                        | Cause::FileLacksColumns { .. }
                        | Cause::NoStatedDay
                        | Cause::OtherDayColumns { .. }
                );
                let is_needless = was_calm && is_nightly && self.is_by_dt_alone() && !needs_a_person;
                require(!is_needless, 6, || format!("a nightly run stopped for {cause:?}"))?;
            }
            require(!stop.remedies.is_empty(), 6, || format!("{:?} has no remedy", stop.causes))?;
            for remedy in &stop.remedies {
                tally.add("remedies", 1);
                self.clone()
                    .try_remedy(command, stop, remedy)
                    .inspect_err(|_| self.log.push(format!("{remedy:?}")))?;
            }
        }
        let removal =
            receipt.stops.first().and_then(|stop| stop.remedies.iter().rfind(|it| !it.policy.append));
        let is_by_dt = |remedy: &&Remedy| {
            let names_guessed_days =
                remedy.policy.days.as_ref().is_some_and(|it| it.to_string().contains("installed"));
            remedy.policy.replace_by == command.policy.replace_by && !names_guessed_days
        };
        if let Some(remedy) = removal.filter(is_by_dt).filter(|_| self.random.u8(..3) > 0) {
            let command = self.with_remedy(command, remedy);
            self.start(&command, None, None)?;
        }
        Ok(())
    }

    /// Whether the day has never been a guessed one, whose files the ledger forgot.
    fn is_by_dt_alone(&self) -> bool {
        self.past.is_day_stated && (self.state.shape.guess == "dt" || self.state.shape.layout == Layout::Hive)
    }

    fn with_remedy(&mut self, command: &Command, remedy: &Remedy) -> Command {
        self.state.hides_rows &= remedy.sql.is_empty();
        let mut source = command.source.clone();
        if let Named::Paths(paths) = &mut source {
            paths.extend(remedy.paths.iter().cloned());
        }
        Command { source, policy: Policy { is_dry_run: false, ..remedy.policy.clone() } }
    }

    /// Rule 6: the command that a stop prints clears it.
    fn try_remedy(&mut self, command: &Command, stop: &Stop, remedy: &Remedy) -> Checked {
        let command = self.with_remedy(command, remedy);
        let Outcome { receipt, error, .. } = world::run(&mut self.state, &command, self.lie, None, None);
        require(error.is_none(), 6, || format!("a remedy failed: {error:?}"))?;
        for again in &receipt.stops {
            let has_the_days = again.days.iter().any(|day| stop.days.iter().any(|it| it.day == day.day));
            // With more files or other flags, a day may meet an objection that could not be seen before.
            let is_same = !again.causes.is_disjoint(&stop.causes) && (has_the_days || stop.days.is_empty());
            require(!is_same, 6, || {
                format!("after its remedy, the run stops for {:?} {:?}", again.causes, again.days)
            })?;
        }
        Ok(())
    }

    fn crashes(outcome: &Outcome) -> Vec<Crash> {
        let fates = |write: u32| match outcome.writes_of_rows.contains(&write) {
            true => &[Fate::Lost, Fate::Done, Fate::Partial, Fate::Late][..],
            false => &[Fate::Lost, Fate::Done],
        };
        (1..=outcome.writes)
            .flat_map(|write| fates(write).iter().map(move |&fate| Crash { write, fate }))
            .collect()
    }

    /// The history goes on from the crash, with whatever comes next.
    fn crash_once(&mut self, command: &Command, tally: &mut Tally) -> Checked {
        let whole = world::run(&mut self.state.clone(), command, self.lie, None, None);
        let Some(crash) = self.random.choice(Self::crashes(&whole)) else { return Ok(()) };
        tally.add("crashes", 1);
        let outcome = self.start(command, Some(crash), None)?;
        require(outcome.error.is_some(), 6, || "the crash killed nothing".to_owned())
    }

    fn crash_at_every_write(&mut self, command: &Command, tally: &mut Tally) -> Checked {
        let start = self.clone();
        let whole = self.start(command, None, None)?;
        for crash in Self::crashes(&whole) {
            tally.add("crashes", 1);
            let mut crashed = History { log: Vec::new(), ..start.clone() };
            let checked = crashed.recover(command, crash, &whole, &self.state);
            checked.inspect_err(|_| self.log.append(&mut crashed.log))?;
        }
        Ok(())
    }

    /// `finished` is what the run leaves if it does not crash.
    fn recover(&mut self, command: &Command, crash: Crash, whole: &Outcome, finished: &State) -> Checked {
        let outcome = self.start(command, Some(crash), None)?;
        require(outcome.error.is_some(), 6, || "the crash killed nothing".to_owned())?;
        let [mut before, now, goal] =
            [&outcome.before, &self.state, finished].map(|state| BTreeSet::from_iter(state.ours()));
        // Taking late rows out leaves a day whole.
        before.retain(|row| now.contains(row) || !self.past.late_rows.contains(row));
        let [before, now, goal] = [before, now, goal].map(by_day);
        let is_torn = |day: &&u32| {
            let was_to_be_replaced = before.contains_key(day) && before.get(day) == now.get(day);
            now.get(day) != goal.get(day) && !was_to_be_replaced
        };
        if now != before && now.keys().chain(goal.keys()).any(|day| is_torn(&day)) {
            self.clone().fails_with_another_window(command)?;
        }

        let again = self.start(command, None, None)?;
        let is_same = |state: &State| {
            let rows = |state: &State| state.stored().iter().map(|it| it.row).collect::<BTreeSet<_>>();
            rows(state) == rows(finished) && state.stored().len() == finished.stored().len()
        };
        let has_new_stop = again.receipt.stops.len() > whole.receipt.stops.len();
        require(!has_new_stop && is_same(&self.state), 6, || {
            "the same command did not finish the run".to_owned()
        })?;
        if self.state.late.len() > outcome.before.late.len() && outcome.before.late.is_empty() {
            self.deliver_late_writes();
            let after_late = self.start(command, None, None)?;
            let is_settled =
                is_same(&self.state) || self.state.shape.is_roll_up && !after_late.receipt.stops.is_empty();
            require(is_settled, 5, || "a late write changed the table for good".to_owned())?;
        }
        Ok(())
    }

    /// Rule 6: a run that has only a newer day does not forget the incomplete ones.
    fn fails_with_another_window(&mut self, crashed: &Command) -> Checked {
        self.newest_day += 1;
        let day = self.newest_day;
        let rows = self.fresh_rows(day);
        let path = self.add_file("/new", rows);
        let source = match self.state.shape.layout {
            Layout::Hive | Layout::Flat => Named::Paths([path].into()),
            _ => Named::Query { first: day, cuts_first_day: false },
        };
        let policy = Policy { replace_by: crashed.policy.replace_by.clone(), ..Policy::default() };
        let outcome = world::run(&mut self.state, &Command { source, policy }, self.lie, None, None);
        require(!outcome.receipt.stops.is_empty(), 6, || {
            "a run of another day exits 0 after the crash".to_owned()
        })
    }

    /// While a run waits for the lock, the source changes and another run loads that.
    fn race(&mut self, command: &Command, tally: &mut Tally) -> Checked {
        tally.add("races", 1);
        let mut rival = History { log: Vec::new(), ..self.clone() };
        rival.change_source();
        let mut rivals_check = Ok(());
        let mut has_run = false;
        let mut meanwhile = |state: &mut State| {
            rival.state = State { source: rival.state.source.clone(), ..state.clone() };
            rivals_check = rival.start(command, None, None).map(drop);
            *state = rival.state.clone();
            has_run = true;
        };
        let outcome = world::run(&mut self.state, command, self.lie, None, Some(&mut meanwhile));
        rivals_check?;
        if !has_run {
            return Ok(());
        }
        self.log.push("a rival goes first".to_owned());
        self.log.append(&mut rival.log);
        let (log, state) = (std::mem::take(&mut self.log), self.state.clone());
        *self = History { log, state, ..rival };
        let states_the_day = command.policy.replace_by.is_some() || self.state.shape.layout == Layout::Hive;
        self.past.is_day_stated |= states_the_day && outcome.before.ledger != self.state.ledger;
        require(outcome.error.is_none(), 6, || format!("the run that waited failed: {:?}", outcome.error))?;
        // Unless its rival stopped before it had created the table.
        let is_undone = outcome.before.ours() != self.state.ours() && !outcome.before.ledger.is_empty();
        require(!is_undone, 5, || "the run that waited changed what its rival had loaded".to_owned())
    }
}
