//! What a table lacks of the source's columns.

use super::ddl::definition;
use super::{Change, Plan};
use crate::clickhouse::identifier;
use crate::clickhouse::table::{Table, TableColumn, never_null};

/// The commands of an ALTER TABLE.
#[derive(Default)]
pub struct Alteration {
    /// For each table that has the columns.
    pub columns: Vec<String>,
    /// For the one that has the rows. It must come with the columns, since only a new column can join the key.
    pub sorting_key: Option<String>,
}

impl Alteration {
    pub fn of(plan: &Plan, table: &Table) -> Self {
        let command = |column: &super::Column| {
            Some(match column.change? {
                Change::Add => format!("ADD COLUMN IF NOT EXISTS {}", definition(column)),
                Change::Modify => {
                    format!("MODIFY COLUMN {} {}", identifier(&column.name), column.column_type.name)
                }
            })
        };
        let (old, new) = (&table.storage().sorting_key, sorting_key(plan, table.storage()));
        Self {
            columns: plan.stored().filter_map(command).collect(),
            sorting_key: (new != *old).then(|| format!("MODIFY ORDER BY ({})", new.join(", "))),
        }
    }

    /// `table` may have ON CLUSTER.
    pub fn statement(&self, table: &str, has_the_rows: bool) -> String {
        let key = self.sorting_key.iter().filter(|_| has_the_rows);
        let commands: Vec<&str> = self.columns.iter().chain(key).map(String::as_str).collect();
        format!("ALTER TABLE {table}\n    {}", commands.join(",\n    "))
    }
}

/// The table as it will be.
pub fn altered(plan: &Plan, table: &Table) -> Table {
    let mut table = table.clone();
    table.columns.extend(plan.stored().filter(|it| it.change == Some(Change::Add)).map(|it| TableColumn {
        name: it.name.clone(),
        type_name: it.column_type.name.clone(),
        is_writable: true,
        ..TableColumn::default()
    }));
    match &mut table.shard {
        Some((_, shard)) => **shard = altered(plan, shard),
        None => table.sorting_key = sorting_key(plan, &table),
    }
    table
}

fn sorting_key(plan: &Plan, table: &Table) -> Vec<String> {
    let is_new_key =
        |it: &&super::Column| it.change == Some(Change::Add) && it.is_dimension() && !table.is_key(&it.name);
    let new =
        plan.stored().filter(|_| plan.is_roll_up && table.merges_rows()).filter(is_new_key).map(|column| {
            let name = identifier(&column.name);
            let fits = !column.column_type.nullable || table.engine.allows_nullable_key();
            if fits { name } else { never_null(&name) }
        });
    table.sorting_key.iter().cloned().chain(new).collect()
}
