//! One run's view of the state, which can crash at any write.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use presto_sketch_loader::apply::{Commands, Place, Removal};
use presto_sketch_loader::day::DayColumn;
use presto_sketch_loader::facts::{
    Arrival, Candidates, Comparison, Days, Ddl, HiddenColumn, Merges, Purpose, Schema, TableFacts, TableRows,
};
use presto_sketch_loader::ids::{LoadId, RunId};
use presto_sketch_loader::ledger::{self, DayStatus, Edits, FileDay};
use presto_sketch_loader::observe::{Inherited, Locked, Queries};
use presto_sketch_loader::range::DayRange;
use presto_sketch_loader::receipt::Receipt;
use presto_sketch_loader::source::{Block, Contents, ListedFile, Listing, Piece, Scans, Share, Wanted};
use presto_sketch_loader::stop::StoppedDay;
use presto_sketch_loader::sync::Window;

use crate::state::{Command, File, Late, Layout, Named, Row, State, Stored, is_in_window};

const SLICE_ROWS: usize = 9;
const BLOCK_SLICES: usize = 3;

/// Each amounts to breaking a rule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lie {
    GuessIsStated,
    EverySourceIsWhole,
    AlwaysForced,
    DeleteTakesThePartition,
    UnmarkedRowsAreHidden,
    ListsBeforeTheLock,
    ReplacingIsNotRecorded,
    PendingIsNotRecorded,
}

/// What becomes of the write during which a run dies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Lost,
    Done,
    /// An INSERT reaches only its first partition.
    Partial,
    /// It arrives after a later run.
    Late,
}

#[derive(Clone, Copy, Debug)]
pub struct Crash {
    pub write: u32,
    pub fate: Fate,
}

pub struct Outcome {
    pub receipt: Receipt,
    pub error: Option<String>,
    /// Before the run's own first write.
    pub before: State,
    /// How many it made, and which of them were an INSERT into the table or a DELETE.
    pub writes: u32,
    pub writes_of_rows: BTreeSet<u32>,
}

/// What happens while the run waits for its lock.
pub type Meanwhile<'a> = &'a mut dyn FnMut(&mut State);

struct World<'a, 'b> {
    state: RefCell<&'a mut State>,
    command: &'a Command,
    lie: Option<Lie>,
    crash: Option<Crash>,
    meanwhile: Option<Meanwhile<'b>>,
    before: State,
    writes: Cell<u32>,
    writes_of_rows: RefCell<BTreeSet<u32>>,
    /// As they were when they were listed.
    files: Option<BTreeMap<String, File>>,
    open: BTreeSet<String>,
    columns: Vec<DayColumn>,
}

pub fn run(
    state: &mut State,
    command: &Command,
    lie: Option<Lie>,
    crash: Option<Crash>,
    meanwhile: Option<Meanwhile<'_>>,
) -> Outcome {
    let mut policy = command.policy.clone();
    policy.force |= lie == Some(Lie::AlwaysForced);
    let mut world = World {
        before: state.clone(),
        files: (lie == Some(Lie::ListsBeforeTheLock)).then(|| files_of(state, &command.source)),
        state: state.into(),
        command,
        lie,
        crash,
        meanwhile,
        writes: Cell::new(0),
        writes_of_rows: RefCell::default(),
        open: BTreeSet::new(),
        columns: Vec::new(),
    };
    let mut receipt = Receipt::default();
    let error =
        presto_sketch_loader::run(&mut world, &policy, &mut receipt).err().map(|error| format!("{error:#}"));
    let World { before, writes, writes_of_rows, .. } = world;
    Outcome { receipt, error, before, writes: writes.get(), writes_of_rows: writes_of_rows.into_inner() }
}

fn hash(row: Row, format: u64) -> u64 {
    let mixed = (u64::from(row.id) + (format << 32) + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9)
}

/// A lake and a query are each one file.
fn files_of(state: &State, named: &Named) -> BTreeMap<String, File> {
    if let Named::Paths(_) = named {
        return state
            .source
            .iter()
            .filter(|(path, _)| named.covers(path))
            .map(|(p, f)| (p.clone(), f.clone()))
            .collect();
    }
    let mut rows: Vec<Row> = named.rows(state).into_iter().collect();
    rows.sort_by_key(|row| hash(*row, 0));
    let digest = rows.iter().map(|row| hash(*row, 0)).fold(0, u64::wrapping_add);
    let has_country = state.source.values().all(|file| file.has_country);
    let (path, version) = match named {
        Named::Lake => ("/lake".to_owned(), digest as u32 ^ u32::from(has_country)),
        _ => (format!("query {digest:x} {has_country}"), 0),
    };
    [(path, File { version, rows, format: 0, has_country })].into()
}

fn column(name: &str) -> DayColumn {
    DayColumn { name: name.to_owned(), column: name.to_owned(), is_time: false, is_in_table: true }
}

fn ddl(purpose: Purpose) -> Ddl {
    Ddl { purpose, statements: Vec::new(), lacking_grant: None }
}

impl World<'_, '_> {
    fn wait_for_lock(&mut self) {
        let state = self.state.get_mut();
        if let Some(meanwhile) = self.meanwhile.take() {
            meanwhile(state);
            self.before = state.clone();
        }
        if !self.command.policy.is_dry_run {
            state.stage = None;
        }
    }

    /// Counts a write. Returns its fate, if the run dies during it.
    fn next_write(&self) -> Option<Fate> {
        assert!(!self.command.policy.is_dry_run, "a dry run wrote");
        self.writes.set(self.writes.get() + 1);
        self.crash.filter(|crash| crash.write == self.writes.get()).map(|crash| crash.fate)
    }

    /// For one that is whole or not at all, and that cannot come late: the next run drops the stage that it reads.
    fn write(&self, effect: impl FnOnce(&mut State)) -> Result<()> {
        let fate = self.next_write();
        if matches!(fate, None | Some(Fate::Done)) {
            effect(&mut self.state.borrow_mut());
        }
        if fate.is_some() { bail!("crash") } else { Ok(()) }
    }

    fn insert(&self, place: Place, mut rows: Vec<Stored>) -> Result<()> {
        if place == Place::Stage {
            return self.write(|state| state.stage.as_mut().expect("a stage").extend(rows));
        }
        let fate = self.next_write();
        self.writes_of_rows.borrow_mut().insert(self.writes.get());
        let mut state = self.state.borrow_mut();
        let shape = state.shape;
        let first = shape.partition(rows[0].row);
        match fate {
            None | Some(Fate::Done) => {}
            Some(Fate::Lost) => rows.clear(),
            Some(Fate::Partial) => rows.retain(|stored| shape.partition(stored.row) == first),
            Some(Fate::Late) => state.late.push(Late::Insert(std::mem::take(&mut rows))),
        }
        state.table.as_mut().expect("a table").extend(rows);
        if fate.is_some() { bail!("crash") } else { Ok(()) }
    }

    /// Each slice's pieces, with their rows.
    fn slices(&self, path: &String) -> Vec<Vec<(Piece, Vec<Row>)>> {
        let file = &self.files.as_ref().expect("a listing")[path];
        let shape = self.state.borrow().shape;
        let share =
            |rows: &[Row]| rows.iter().map(|row| Share { rows: 1, digest: hash(*row, file.format) }).sum();
        let slice = |(number, rows): (usize, &[Row])| {
            let Share { digest, .. } = share(rows);
            let mut groups = BTreeMap::<_, Vec<Row>>::new();
            for &row in rows {
                let place = (row.day_by(&self.columns), row.id % shape.shards + 1, shape.partition(row));
                groups.entry(place).or_default().push(row);
            }
            let piece = |((day, shard, partition), rows): (_, Vec<Row>)| {
                let slice = format!("{number} {digest:x}");
                (Piece { file: path.clone(), slice, day, shard, partition, share: share(&rows) }, rows)
            };
            groups.into_iter().map(piece).collect()
        };
        file.rows.chunks(SLICE_ROWS).enumerate().map(slice).collect()
    }

    fn count_rows(&self, rows: &[Stored], columns: &[DayColumn], window: Option<Window>) -> TableRows {
        let shape = self.state.borrow().shape;
        let is_inside = |row: Row| window.is_none_or(|it| is_in_window(it, row.day));
        let partitions: BTreeSet<u32> = rows
            .iter()
            .filter(|it| is_inside(it.row))
            .map(|it| it.row.day / shape.days_in_a_partition)
            .collect();
        let rows = rows.iter().filter(|it| partitions.contains(&(it.row.day / shape.days_in_a_partition)));
        let mut counts = BTreeMap::<_, u64>::new();
        for stored in rows.filter(|it| it.load.is_some() || self.lie != Some(Lie::UnmarkedRowsAreHidden)) {
            // These decide its day and its partition.
            let like = Row { id: stored.row.id % 3, ..stored.row };
            *counts.entry((like, stored.load.map(LoadId::run))).or_default() += 1;
        }
        let mut table = TableRows { columns: columns.to_vec(), window, days: BTreeMap::new() };
        for ((row, run), count) in counts {
            table.add(row.day_by(columns), run, shape.partition(row), count);
        }
        table
    }

    fn hand_over(&self, partition: &str, replaces: bool) -> Result<()> {
        self.write(|state| {
            let shape = state.shape;
            let is_in = |stored: &Stored| shape.partition(stored.row) == partition;
            let table = state.table.as_mut().expect("a table");
            table.retain(|stored| !(replaces && is_in(stored)));
            table.extend(state.stage.as_ref().expect("a stage").iter().copied().filter(is_in));
        })
    }
}

impl Queries for World<'_, '_> {
    fn lock(&mut self) -> Result<Locked> {
        if self.state.get_mut().table.is_some() {
            self.wait_for_lock();
        }
        let state = self.state.get_mut();
        state.runs += 1;
        let exists = state.table.is_some();
        let lacks_column = exists && !state.has_hidden_column;
        let table = TableFacts {
            exists,
            merges: if state.shape.is_roll_up { Merges::Combine } else { Merges::Keep },
            hidden_column: if lacks_column { HiddenColumn::Missing } else { HiddenColumn::Present },
            can_swap_for_nothing: true,
            columns: ["dt", "installed", "id"]
                .into_iter()
                .chain(state.needs_country.then_some("country"))
                .map(String::from)
                .collect(),
            views: if state.shape.has_view && exists { vec!["v".to_owned()] } else { Vec::new() },
            ddl: if lacks_column { vec![ddl(Purpose::HiddenColumn)] } else { Vec::new() },
            hides_rows: state.hides_rows.then(|| "DROP ROW POLICY".to_owned()),
            ..TableFacts::default()
        };
        let ledger = state.read_ledger()?;
        Ok(Locked { run: RunId(state.runs), table, ledger })
    }

    fn find_ledger(&self, _: &BTreeSet<RunId>) -> Result<Option<Inherited>> {
        Ok(None)
    }

    fn count(&self, columns: &[DayColumn], window: Option<Window>) -> Result<TableRows> {
        Ok(self.count_rows(self.state.borrow().stored(), columns, window))
    }

    fn arrivals(&self, columns: &[DayColumn], loads: &[LoadId]) -> Result<Vec<Arrival>> {
        let state = self.state.borrow();
        let arrival = |stored: &Stored| {
            let load = stored.load.filter(|load| loads.contains(load))?;
            let partition = state.shape.partition(stored.row);
            Some(Arrival {
                load,
                day: stored.row.day_by(columns),
                partition_id: partition.clone(),
                partition,
                rows: 1,
            })
        };
        Ok(state.stored().iter().filter_map(arrival).collect())
    }

    fn list(&mut self) -> Result<Listing> {
        let named = &self.command.source;
        if self.lie != Some(Lie::ListsBeforeTheLock) {
            self.files = Some(files_of(self.state.get_mut(), named));
        }
        let listed = |(path, file): (&String, &File)| {
            let folder = path.split('/').find_map(|part| part.strip_prefix("dt="));
            let folders = folder.map(|value| ("dt".to_owned(), Some(value.to_owned()))).into_iter().collect();
            (path.clone(), ListedFile { version: file.version.to_string(), folders })
        };
        Ok(Listing {
            files: self.files.iter().flatten().map(listed).collect(),
            roots: if let Named::Paths(roots) = named {
                roots.iter().map(Into::into).collect()
            } else {
                Vec::new()
            },
            is_lake: *named == Named::Lake || self.lie == Some(Lie::EverySourceIsWhole),
            flags: 0,
        })
    }

    fn open(&mut self, paths: &BTreeSet<String>, earlier: Option<&Days>) -> Result<Schema> {
        let state = self.state.get_mut();
        let has_folders =
            state.shape.layout == Layout::Hive && matches!(self.command.source, Named::Paths(_));
        let days = match (&self.command.policy.replace_by, earlier) {
            (Some(names), _) => {
                Days { columns: names.iter().map(|name| column(name)).collect(), is_stated: true }
            }
            (None, Some(earlier)) if earlier.is_stated || !has_folders => earlier.clone(),
            _ if has_folders => Days { columns: vec![column("dt")], is_stated: true },
            _ => Days {
                columns: vec![column(state.shape.guess)],
                is_stated: self.lie == Some(Lie::GuessIsStated),
            },
        };
        let files = self.files.as_ref().expect("a listing");
        let columns = |path: &String| {
            let names =
                ["dt", "installed", "id"].into_iter().chain(files[path].has_country.then_some("country"));
            (path.clone(), names.map(String::from).collect())
        };
        self.open = paths.clone();
        self.columns = days.columns.clone();
        Ok(Schema {
            paths: paths.clone(),
            days,
            ddl: match state.table {
                None => vec![ddl(Purpose::CreateTable)],
                Some(_) if state.lacks_a_column => vec![ddl(Purpose::Columns("lacks a column".to_owned()))],
                Some(_) => Vec::new(),
            },
            columns: paths.iter().map(columns).collect(),
            key: state.needs_country.then(|| "country".to_owned()).into_iter().collect(),
            may_skip_scan: !state.shape.is_roll_up
                && !matches!(self.command.source, Named::Query { .. } | Named::Window(_)),
            ..Schema::default()
        })
    }

    fn scan(&self) -> Result<Scans> {
        let contents = |path: &String| {
            let mut contents = Contents::default();
            self.slices(path).iter().flatten().for_each(|(piece, _)| contents.add(piece));
            (path.clone(), contents)
        };
        Ok(self.open.iter().map(contents).collect())
    }

    fn versions(&self, paths: &BTreeSet<String>) -> Result<BTreeMap<String, Option<String>>> {
        let state = self.state.borrow();
        Ok(paths
            .iter()
            .map(|path| (path.clone(), state.source.get(path).map(|it| it.version.to_string())))
            .collect())
    }

    fn compare(&self, candidates: &Candidates, _: &TableRows) -> Result<BTreeMap<String, Comparison>> {
        let files = self.files.as_ref().expect("a listing");
        let mut source = BTreeMap::<String, Vec<(Row, bool)>>::new();
        for path in candidates.wanted.0.keys() {
            assert!(self.open.contains(path), "{path} is not open");
            for (piece, rows) in self.slices(path).into_iter().flatten() {
                if candidates.wanted.has(path, &piece.day) {
                    source
                        .entry(piece.day)
                        .or_default()
                        .extend(rows.iter().map(|row| (*row, files[path].has_country)));
                }
            }
        }
        let state = self.state.borrow();
        let mut table = BTreeMap::<String, Vec<(Row, bool)>>::new();
        for stored in state.stored() {
            let day = stored.row.day_by(&self.columns);
            let partition = state.shape.partition(stored.row);
            let is_late =
                candidates.late.iter().any(|it| Some(it.load) == stored.load && it.partition == partition);
            if !is_late && (stored.load.is_some() || candidates.with_unmarked.contains(&day)) {
                table.entry(day).or_default().push((stored.row, stored.has_country));
            }
        }
        source.values_mut().chain(table.values_mut()).for_each(|rows| rows.sort());
        let comparison = |day: &String| match source.get(day) == table.get(day) {
            true => (day.clone(), Comparison::Equal(source[day].len() as u64)),
            false => (day.clone(), Comparison::Different),
        };
        Ok(candidates.days.iter().map(comparison).collect())
    }
}

impl Commands for World<'_, '_> {
    fn create_table(&mut self, _: &Ddl) -> Result<bool> {
        self.write(|state| {
            state.table = Some(Vec::new());
            state.has_hidden_column = true;
        })?;
        self.wait_for_lock();
        Ok(self.state.get_mut().ledger.is_empty())
    }

    fn alter(&mut self, ddl: &Ddl) -> Result<()> {
        self.write(|state| match ddl.purpose {
            Purpose::HiddenColumn => state.has_hidden_column = true,
            _ => state.lacks_a_column = false,
        })
    }

    fn save(&self, edits: &Edits) -> Result<()> {
        let mut edits = edits.clone();
        if self.lie == Some(Lie::ReplacingIsNotRecorded) {
            edits.days.values_mut().flatten().for_each(|day| day.status = DayStatus::Tracked);
        }
        if self.lie == Some(Lie::PendingIsNotRecorded) {
            for file in edits.files.values_mut().flatten() {
                file.days.retain(|_, day| *day != FileDay::Pending);
                file.has_unknown_days = false;
            }
        }
        let rows = edits.rows()?;
        self.write(|state| {
            for ledger::Row { kind, name, facts } in rows {
                match facts.is_empty() {
                    true => state.ledger.remove(&(kind, name)),
                    false => state.ledger.insert((kind, name), facts),
                };
            }
        })
    }

    fn read(
        &self,
        wanted: &Wanted,
        place: Place,
        take: &mut dyn FnMut(Block<'_>) -> Result<()>,
    ) -> Result<()> {
        let files = self.files.as_ref().expect("a listing");
        // Each slice, and whether it is the last of its file.
        let mut slices = Vec::new();
        for path in wanted.0.keys() {
            assert!(self.open.contains(path), "{path} is not open");
            slices.extend(self.slices(path).into_iter().map(|slice| (slice, None)));
            slices.push((Vec::new(), Some((path.clone(), 0))));
        }
        for block in slices.chunks(BLOCK_SLICES + 1) {
            let (pieces, rows): (Vec<Piece>, Vec<Vec<Row>>) =
                block.iter().flat_map(|it| it.0.clone()).unzip();
            take(Block {
                pieces: &pieces,
                ended: &block.iter().filter_map(|it| it.1.clone()).collect::<Vec<_>>(),
                write: &|load, portion| {
                    assert!(self.state.borrow().has_hidden_column);
                    let stored = |&index: &usize| {
                        let has_country = files[&pieces[index].file].has_country;
                        rows[index].iter().map(move |&row| Stored {
                            row,
                            load: Some(load),
                            is_foreign: false,
                            has_country,
                        })
                    };
                    self.insert(place, portion.pieces.iter().flat_map(stored).collect())
                },
            })?;
        }
        Ok(())
    }

    fn create_stage(&mut self) -> Result<()> {
        self.write(|state| state.stage = Some(Vec::new()))
    }

    fn drop_stage(&mut self) {
        self.state.get_mut().stage = None;
    }

    fn recount(&self, place: Place, like: &TableRows) -> Result<TableRows> {
        let state = self.state.borrow();
        let rows =
            if place == Place::Stage { state.stage.as_deref().expect("a stage") } else { state.stored() };
        Ok(self.count_rows(rows, &like.columns, like.window))
    }

    fn delete(&self, removal: &Removal) -> Result<()> {
        self.writes_of_rows.borrow_mut().insert(self.writes.get() + 1);
        if self.crash.is_some_and(|crash| crash.write == self.writes.get() + 1 && crash.fate == Fate::Late) {
            self.state.borrow_mut().late.push(Late::Delete(removal.clone()));
        }
        self.write(|state| state.delete(removal, self.lie == Some(Lie::DeleteTakesThePartition)))
    }

    fn delete_late(&self, late: &[Arrival]) -> Result<()> {
        self.write(|state| {
            let shape = state.shape;
            let is_late = |stored: &Stored| {
                late.iter()
                    .any(|it| Some(it.load) == stored.load && it.partition == shape.partition(stored.row))
            };
            state.table.as_mut().expect("a table").retain(|stored| !is_late(stored));
        })
    }

    fn attach(&self, partition: &str) -> Result<()> {
        self.hand_over(partition, false)
    }

    fn replace(&self, partition: &str) -> Result<()> {
        self.hand_over(partition, true)
    }

    fn wait_for_old_parts(&self, _: &BTreeSet<String>) -> Result<()> {
        Ok(())
    }

    fn unite(&self, _: &BTreeSet<RunId>) {}

    /// The checks compare the rows, and must not rely on the loader to ask for that.
    fn verify(&self, _: &DayRange) -> Result<Vec<StoppedDay>> {
        Ok(Vec::new())
    }
}
