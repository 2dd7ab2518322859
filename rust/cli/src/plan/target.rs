//! All that is settled with the server before any row is written.

use anyhow::{Context, Result, ensure};
use arrow::array::RecordBatch;
use presto_sketch_loader::facts::Days;
use presto_sketches::Parameters;
use presto_sketches_official::state::Layout;

use super::constraint::Constraint;
use super::ddl::{self, Shape};
use super::{
    Alteration, Change, Choices, Column, Header, Plan, Role, Storage, alter, codec, day, fit, prefix,
};
use crate::clickhouse::table::{Table, TableColumn, TableName};
use crate::clickhouse::types::are_same;
use crate::clickhouse::{Client, Servers, identifier, official};
use crate::config::Import;
use crate::names::same_name;
use crate::read::{SourceColumn, Survey};
use crate::warnings::Warnings;

pub struct Target {
    pub name: TableName,
    /// `None` if it is missing.
    pub table: Option<Table>,
    pub plan: Plan,
    /// Per column, the parameters of the states that the table holds already.
    pub stored_parameters: Vec<Option<Parameters>>,
    /// Those that a roll-up should have.
    pub constraints: Vec<Constraint>,
    shape: Shape,
}

impl Target {
    /// `earlier` is what made a day in the table's earlier imports.
    pub fn settle(
        client: &Client,
        import: &Import,
        (name, table): (TableName, Option<Table>),
        (choices, survey): (&Choices, &Survey),
        earlier: Option<&Days>,
        warnings: &Warnings,
    ) -> Result<Self> {
        choices.check_names(&import.table.order_by, survey)?;
        let mut plan = Plan::new(choices, survey, table.as_ref(), client.functions()?, warnings)?;
        let altered = table.as_ref().map(|table| alter::altered(&plan, table));
        let days = day::choose(&mut plan, import, survey, altered.as_ref(), earlier)?;
        let planner = plan.planner(choices, table.as_ref(), warnings);
        day::add_to(&mut plan, &planner, days, altered.as_ref())?;
        let mut shape = shape(client, import, survey, &plan)?;
        plan.collections()
            .try_for_each(|collection| official::prove_collection(&Servers::only(client), collection))?;
        missing_functions(client, &plan)?.into_iter().for_each(|warning| warnings.add(warning));
        if let Some(table) = &altered {
            fit::check(&plan, &name, table, warnings)?;
            fit::check_shape(&shape, &name, table, warnings);
        } else {
            ensure!(
                shape.cluster.is_none() || client.has_keeper()?,
                "--cluster makes replicated tables, and this server has no Keeper or ZooKeeper"
            );
            shape.refuses_other_writers = import.policy.unattended.is_some();
            shape.is_in_replicated_database = client.is_replicated_database(&name.database)?;
            if let Some(cluster) = &shape.cluster {
                shape.needs_deduplication = client.writes_to_each_replica(cluster)?;
            }
            // Rows in no order would make a part for every month out of each batch. That pays only if days are replaced.
            let is_by_day = choices.is_lake || plan.is_day_stated || plan.folders_state_nothing;
            if import.table.partition_by.is_none() && is_by_day {
                shape.partition_key.extend(day::partition_key(&plan));
            }
        }
        if !plan.left_out.is_empty() {
            warnings.add(format!("these columns have no place in {name}: {}", plan.left_out.join(", ")));
        }
        let stored = |column: &Column| match column.change {
            Some(Change::Add) => Ok(None),
            _ => stored_parameters_of(client, &name, column),
        };
        let stored_parameters = plan.columns.iter().map(stored).collect::<Result<_>>()?;
        Ok(Self { name, table, plan, stored_parameters, constraints: Vec::new(), shape })
    }

    /// A column's constraint and an exact state's type go with the sketches' parameters, which are known only once they
    /// have been read. Both lists have an item for each column.
    pub fn settle_parameters(
        &mut self,
        client: &Client,
        parameters: &[Option<Parameters>],
        key_limits: impl Iterator<Item = Option<usize>>,
    ) -> Result<()> {
        let layouts = self.plan.settle_layouts(parameters)?;
        let columns =
            self.plan.columns.iter().zip(parameters).zip(key_limits).filter(|_| self.plan.is_roll_up);
        self.constraints = columns
            .filter_map(|((column, parameters), key_limit)| {
                Constraint::of(
                    column,
                    parameters.or(column.fold().map(Parameters::Precision))?,
                    key_limit.unwrap_or(0),
                )
            })
            .collect();
        layouts.into_iter().try_for_each(|layout| official::prove_hll_layout(&Servers::only(client), layout))
    }

    /// Leaves a new table's HyperLogLogs uncompressed if its first rows show that compression would save little in each.
    pub fn choose_codecs(&mut self, first: &RecordBatch) -> Result<()> {
        let Plan { columns, days, .. } = &mut self.plan;
        let in_table = |name: &String| columns.iter().find(|it| same_name(&it.source_name, name));
        let key =
            Vec::from_iter(self.shape.sorting_key.iter().filter_map(in_table).map(|it| it.name.clone()));
        // Otherwise later days will come to lie between these rows, and may be much like them.
        if key.first().is_some_and(|it| days.in_table().count() > 0 && days.in_table().all(|day| day != it)) {
            return Ok(());
        }
        let key = Vec::from_iter(key.iter().map(String::as_str));
        for column in columns.iter().filter(|it| it.has_hll_bytes()) {
            if codec::is_worth_compressing(first, &column.name, &key)? != Some(false) {
                return Ok(());
            }
        }
        columns.iter_mut().for_each(|it| it.is_uncompressed = it.has_hll_bytes());
        Ok(())
    }

    /// What an existing table lacks.
    pub fn alteration(&self) -> Option<Alteration> {
        self.table.as_ref().map(|table| Alteration::of(&self.plan, table)).filter(|it| !it.columns.is_empty())
    }

    /// What an existing table lacks, in words.
    pub fn lacking(&self) -> String {
        let names = |change| {
            let changed = self.plan.stored().filter(|it| it.change == Some(change));
            changed.map(|it| it.source_name.as_str()).collect::<Vec<_>>().join(", ")
        };
        let lacks =
            [("has no column", names(Change::Add)), ("lacks fields of column", names(Change::Modify))];
        let lacks = lacks.iter().filter(|it| !it.1.is_empty()).map(|(what, names)| format!("{what} {names}"));
        let unfilled = self.table.as_ref().and_then(|table| fit::unfilled(&self.plan, table));
        let renaming = unfilled.map(|names| {
            format!(", and the source has none for {names}. If one was renamed, rename it in the table too")
        });
        format!(
            "{}{}. --skip leaves columns out",
            lacks.collect::<Vec<_>>().join(", and "),
            renaming.unwrap_or_default()
        )
    }

    /// The statements that create the table, if it is missing.
    pub fn ddl(&self) -> Vec<String> {
        if self.table.is_some() {
            Vec::new()
        } else {
            ddl::statements(&self.plan, &self.shape, &self.constraints, &self.name)
        }
    }

    /// Creates the table that was missing.
    pub fn create(&self, client: &Client) -> Result<Table> {
        self.ddl().iter().try_for_each(|ddl| client.execute(ddl)).context("cannot create the table")?;
        let table = Table::describe(client, &self.name)?.context("the new table is gone")?;
        let is_ours = |(its, ours): (&TableColumn, &Column)| {
            its.name == ours.name && are_same(&its.type_name, &ours.column_type.name)
        };
        ensure!(
            table.writable_columns().count() == self.plan.stored().count()
                && table.writable_columns().zip(self.plan.stored()).all(is_ours),
            "something else has just created {} with other columns; run the command again",
            self.name
        );
        Ok(table)
    }
}

fn shape(
    client: &Client,
    Import { mapping, table, .. }: &Import,
    survey: &Survey,
    plan: &Plan,
) -> Result<Shape> {
    // The day's columns come first, and then the other Hive columns.
    let is_of_day = |column: &&SourceColumn| {
        plan.days.0.iter().any(|it| it.is_in_table && same_name(&it.name, &column.name))
    };
    let folders = survey.columns().filter(|column| column.is_partition && !is_of_day(column));
    let by_day = survey.columns().filter(is_of_day).chain(folders).map(|column| column.name.clone());
    let chosen = [&mapping.key, &table.order_by].into_iter().find(|names| !names.is_empty());
    let partition_key = table.partition_by.as_deref().map(|text| ddl::parse_partition_key(client, text));
    Ok(Shape {
        sorting_key: chosen.cloned().unwrap_or_else(|| by_day.collect()),
        partition_key: partition_key.transpose()?.unwrap_or_default(),
        cluster: table.cluster.clone(),
        ..Shape::default()
    })
}

/// What the server lacks to count the sketches.
fn missing_functions(client: &Client, plan: &Plan) -> Result<Option<String>> {
    let mut lacks_helper = false;
    for column in &plan.columns {
        if let Role::Sketch { kind, storage: Storage::Bytes | Storage::Collected(_), .. } = column.role {
            lacks_helper = lacks_helper || !client.has_function(&format!("{}Union", prefix(kind)))?;
        }
    }
    Ok(if lacks_helper {
        Some(
            "to query these sketches this server needs our functions and their helper; run `presto-sketch \
             install-functions`, which says how. HyperLogLogs that --key rolls up need no helper"
                .to_owned(),
        )
    } else if plan.stores(Storage::Exact) && !plan.functions.has_states {
        Some("to count these states, first run `presto-sketch install-functions`".to_owned())
    } else {
        None
    })
}

fn stored_parameters_of(client: &Client, table: &TableName, column: &Column) -> Result<Option<Parameters>> {
    let Role::Sketch { kind, storage, has_own_fold: false, .. } = column.role else { return Ok(None) };
    let name = identifier(&column.name);
    let is_filled = Header::of(kind, "_sketch").is_filled;
    let (sketch, is_filled) = match storage {
        Storage::Simple => (name, is_filled),
        Storage::State => (format!("finalizeAggregation({name})"), is_filled),
        Storage::Collected(_) => (format!("arrayJoin(finalizeAggregation({name}))"), is_filled),
        Storage::Exact => (format!("CAST({name}, 'String')"), "length(_sketch) > 3".to_owned()),
        Storage::Bytes => return Ok(None),
    };
    let first = |rows: &str| {
        client.value::<String>(&format!(
            "WITH {sketch} AS _sketch SELECT hex(_sketch) FROM {rows} WHERE ({is_filled}) != 0 LIMIT 1"
        ))
    };
    // A filter makes the server start on many parts, though the first rows nearly always have a sketch.
    let among_first = first(&format!("(SELECT {} FROM {table} LIMIT 16)", identifier(&column.name)))?;
    let found = if among_first.is_some() { among_first } else { first(&table.to_string())? };
    let state_type = column.state_type();
    let Some(bytes) = found.map(hex::decode).transpose()? else {
        let layouts: Vec<Layout> = state_type.iter().flat_map(|it| it.layouts()).collect();
        return Ok(if let [only] = layouts[..] {
            Some(Parameters::Precision(only.precision()))
        } else {
            None
        });
    };
    let parameters = match state_type {
        Some(state_type) => {
            state_type.read(&bytes).map(|(it, _)| Some(Parameters::Precision(it.precision())))
        }
        None => kind.parse(&bytes).map(|view| view.parameters()).map_err(Into::into),
    };
    parameters.with_context(|| format!("column {} of {table} holds something else", column.name))
}
