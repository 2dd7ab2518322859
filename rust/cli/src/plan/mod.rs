//! Which source column goes into which table column, and how a missing table is made.

mod alter;
mod choices;
pub mod codec;
mod columns;
mod constraint;
mod day;
mod day_range;
mod ddl;
mod fit;
mod guessed;
mod header;
mod inputs;
mod load_column;
mod storage;
mod target;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use anyhow::{Result, ensure};
use chrono_tz::Tz;
pub use presto_sketches::Kind;
use presto_sketches::{Parameters, Precision};
use presto_sketches_official::collection::Collection;
use presto_sketches_official::state::{Layout, StateType};

use crate::clickhouse::Functions;
use crate::clickhouse::table::{Table, TableColumn};
use crate::clickhouse::types::ColumnType;
use crate::config::Mapping;
use crate::names::{is_utc, name_key};
use crate::read::Survey;
use crate::warnings::Warnings;
pub use alter::Alteration;
use choices::is_among;
pub use choices::{Choices, Measure, parse_types};
use columns::{Planner, sketch_role};
pub use constraint::Constraint;
pub use day::DayColumns;
pub use day_range::Choice;
pub use header::Header;
pub use load_column::LoadColumn;
pub use storage::{Storage, names_a_kind, prefix};
pub use target::Target;

/// Ends each message about a NULL array, map or struct.
pub const TO_EMPTY: &str =
    "ClickHouse has no NULL array, map or struct. To load empty ones instead, add --null-as-empty";

pub struct Plan {
    pub columns: Vec<Column>,
    pub days: DayColumns,
    /// Whether `--replace-by` or Hive's folders named them, now or in an earlier import.
    pub is_day_stated: bool,
    /// Whether the source has Hive folders, and the table keeps none of their columns.
    pub folders_state_nothing: bool,
    /// The source columns that a roll-up drops, and those that have neither a place nor a value.
    pub left_out: Vec<String>,
    pub is_roll_up: bool,
    pub null_as_empty: bool,
    pub functions: Functions,
}

pub struct Column {
    pub source_name: String,
    pub name: String,
    pub column_type: ColumnType,
    pub role: Role,
    pub spelling: Spelling,
    /// If its sketches are within arrays, maps or tuples: the path of each leaf that holds them, and their kind.
    pub fields: Vec<(String, Kind)>,
    /// False for a column that is read only to tell a row's day.
    pub is_stored: bool,
    /// What the table needs in order to have it.
    pub change: Option<Change>,
    /// For a new column.
    comment: String,
    is_uncompressed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Add,
    /// Its tuples gain fields.
    Modify,
}

pub enum Role {
    Value(Option<Measure>),
    /// `fold` is the precision that the column's own type asks for, or else the user.
    Sketch {
        kind: Kind,
        storage: Storage,
        fold: Option<Precision>,
        has_own_fold: bool,
    },
}

/// How a column's values are to be understood.
#[derive(Clone, Default)]
pub struct Spelling {
    pub date_format: Option<String>,
    /// `None` if its numbers can be read as they stand.
    pub decimal_mark: Option<char>,
    /// That of times which name none.
    pub time_zone: Option<Tz>,
    /// That of a table's column which names none.
    pub server_zone: Option<String>,
    /// Whether a fraction may lose digits in a float, as it may once `--types` names the column.
    pub may_round: bool,
}

impl Column {
    fn new(name: &str, column_type: ColumnType, role: Role) -> Self {
        Self {
            source_name: name.to_owned(),
            name: name.to_owned(),
            column_type,
            role,
            spelling: Spelling::default(),
            fields: Vec::new(),
            is_stored: true,
            change: None,
            comment: String::new(),
            is_uncompressed: false,
        }
    }

    fn sketch_comment(&self) -> Option<String> {
        if let Role::Sketch { kind, storage, .. } = self.role { storage.comment(kind) } else { None }
    }

    /// Whether the table's merges unite its sketches.
    pub fn is_united(&self) -> bool {
        self.storage().is_some_and(|storage| storage != Storage::Bytes)
    }

    pub fn fold(&self) -> Option<Precision> {
        if let Role::Sketch { fold, .. } = self.role { fold } else { None }
    }

    pub fn measure(&self) -> Option<Measure> {
        if let Role::Value(measure) = self.role { measure } else { None }
    }

    /// Whether a roll-up has it in its key.
    pub fn is_dimension(&self) -> bool {
        matches!(self.role, Role::Value(None))
    }

    /// Whether Presto's bytes of a HyperLogLog are what is on disk.
    pub fn has_hll_bytes(&self) -> bool {
        matches!(self.role, Role::Sketch { kind: Kind::Hll, storage: Storage::Bytes | Storage::State, .. })
            && !self.column_type.is_nested()
    }

    /// Its type, if it holds the HyperLogLog states of an official server.
    pub fn state_type(&self) -> Option<StateType> {
        StateType::parse(&self.column_type.name)
    }

    pub fn storage(&self) -> Option<Storage> {
        match self.role {
            Role::Sketch { storage, .. } => Some(storage),
            Role::Value(_) => None,
        }
    }
}

impl Plan {
    fn empty(mapping: &Mapping, functions: Functions) -> Self {
        Self {
            columns: Vec::new(),
            days: DayColumns::default(),
            is_day_stated: false,
            folders_state_nothing: false,
            left_out: Vec::new(),
            is_roll_up: !mapping.key.is_empty(),
            null_as_empty: mapping.null_as_empty,
            functions,
        }
    }

    /// Only the sketch columns, for a run that opens no file.
    pub fn of_sketches(mapping: &Mapping, table: &Table, functions: Functions) -> Result<Self> {
        let mut plan = Self::empty(mapping, functions);
        for TableColumn { name, type_name, .. } in table.writable_columns() {
            let Some(kind) = mapping.kind_of(name) else { continue };
            let column_type = ColumnType::parse(type_name);
            let role = sketch_role(mapping, kind, name, &column_type, plan.functions.is_patched)?;
            plan.columns.push(Column::new(name, column_type, role));
        }
        Ok(plan)
    }

    fn planner<'a>(
        &self,
        choices: &'a Choices,
        table: Option<&Table>,
        warnings: &'a Warnings,
    ) -> Planner<'a> {
        let merges_rows = self.is_roll_up || table.is_some_and(|table| table.storage().engine.aggregates());
        Planner {
            choices,
            is_patched: self.functions.is_patched,
            merges_rows,
            exists: table.is_some(),
            has_rows: true,
            warnings,
        }
    }

    pub fn new(
        choices: &Choices,
        survey: &Survey,
        table: Option<&Table>,
        functions: Functions,
        warnings: &Warnings,
    ) -> Result<Self> {
        let (mapping, existing) = (&choices.mapping, table.map(by_name).unwrap_or_default());
        let mut plan = Self::empty(mapping, functions);
        let planner = Planner { has_rows: survey.rows > 0, ..plan.planner(choices, table, warnings) };
        for source in survey.columns().filter(|it| !is_among(&mapping.skip, &it.name)) {
            let name = &source.name;
            let is_needed = mapping.kind_of(name).is_some()
                || choices.measure_of(name).is_some()
                || is_among(&mapping.key, name);
            let own = existing
                .get(&name_key(name))
                .map(|alike| *alike.iter().find(|it| it.name == *name).unwrap_or(&alike[0]));
            // Its type would be a guess, and to wait for its first value loses nothing.
            let can_wait =
                table.is_some() && own.is_none() && source.is_blank() && choices.type_of(name).is_none();
            if !is_needed && (plan.is_roll_up || can_wait) {
                plan.left_out.push(name.clone());
                continue;
            }
            let is_taken = own.is_none() && table.is_some_and(|it| it.column(name).is_some());
            ensure!(
                name != LoadColumn::NAME,
                "the importer needs the name {name} for itself; add --skip {name}"
            );
            ensure!(!is_taken, "the table computes its column {name} by itself; add --skip {name}");
            let column =
                own.map_or_else(|| planner.new_column(source), |own| planner.old_column(source, own))?;
            let had = own.map_or(0, |own| ColumnType::parse(&own.type_name).containers());
            ensure!(
                table.is_none() || plan.null_as_empty || column.column_type.containers() <= had,
                "the table's earlier rows would need NULL for what is new in column {name}.\n{TO_EMPTY}, or else \
                 --skip {name}."
            );
            plan.columns.push(column);
        }
        Ok(plan)
    }

    /// The columns that go into the table.
    pub fn stored(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.is_stored)
    }

    /// Differs between two plans that would make other rows of the same file.
    pub fn digest(&self) -> u64 {
        let digest = |column: &Column| {
            let Spelling { date_format, decimal_mark, time_zone, .. } = &column.spelling;
            let mut text =
                format!("{} {:?} {date_format:?}", column.name, column.fold().map(Precision::bits));
            // Ledgers keep these digests, so a default adds nothing.
            text.extend(decimal_mark.filter(|&it| it != '.'));
            text.extend(time_zone.map(Tz::name).filter(|it| !is_utc(it)));
            xxhash_rust::xxh3::xxh3_64(text.as_bytes())
        };
        self.stored().map(digest).fold(0, u64::wrapping_add)
    }

    pub fn stores(&self, storage: Storage) -> bool {
        self.columns.iter().any(|column| column.storage() == Some(storage))
    }

    /// Whether merges only collect some of its sketches, and the server has the helper to unite them.
    pub fn can_unite(&self) -> bool {
        self.collections().next().is_some() && self.functions.has_unions && !self.functions.is_patched
    }

    pub fn collections(&self) -> impl Iterator<Item = Collection> {
        Collection::ALL.into_iter().filter(|&it| self.stores(Storage::Collected(it)))
    }

    /// Gives a new column of exact states the type of its precision, or refuses an existing one of another. Returns
    /// the layouts in use.
    fn settle_layouts(&mut self, parameters: &[Option<Parameters>]) -> Result<Vec<Layout>> {
        let mut layouts = Vec::new();
        for (column, parameters) in self.columns.iter_mut().zip(parameters) {
            let precision = parameters.and_then(Parameters::precision);
            let Role::Sketch { storage: Storage::Exact, fold, .. } = column.role else { continue };
            let Some(own) = column.state_type() else { continue };
            let Some(layout) = precision.or(fold).map(Layout::stored).or(own.layouts().last()) else {
                continue;
            };
            let is_new = column.change == Some(Change::Add);
            if is_new {
                column.column_type = ColumnType::parse(&layout.state_type().to_string());
            }
            ensure!(
                is_new || own.bits == layout.state_type().bits,
                "column {} is {own}, but sketches of {} need {}; add --fold, or import into a new table",
                column.name,
                layout.precision(),
                layout.state_type()
            );
            layouts.push(layout);
        }
        Ok(layouts)
    }
}

/// A table may have names that differ only in their case.
fn by_name(table: &Table) -> HashMap<String, Vec<&TableColumn>> {
    let mut columns = HashMap::<_, Vec<_>>::new();
    table
        .writable_columns()
        .for_each(|column| columns.entry(name_key(&column.name)).or_default().push(column));
    columns
}
