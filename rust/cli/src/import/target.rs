//! All that is settled with the server before any row is written.

use anyhow::{Result, bail};
use presto_sketches::{HllView, Precision};

use super::plan::{Column, Plan, Role};
use super::sketches::{Kind, Storage};
use super::{batches, fit};
use crate::args::Import;
use crate::clickhouse::guarantee::Guarantee;
use crate::clickhouse::table::{Table, TableName};
use crate::clickhouse::{Client, identifier, unpatched};
use crate::source::Survey;

const NOT_PATCHED: &str = "this server lacks the native functions, such as prestoHLLUnion. For HyperLogLogs, run \
    `presto-sketch install-functions` and import with --unpatched (see docs/unpatched.md)";

pub struct Target {
    pub name: TableName,
    pub plan: Plan,
    pub guarantee: Guarantee,
    /// Per column, the precision of the native states that the table holds already.
    pub stored_precisions: Vec<Option<Precision>>,
    pub warnings: Vec<String>,
}

impl Target {
    pub fn settle(client: &Client, options: &Import, survey: &Survey, sources: usize) -> Result<Self> {
        let name = TableName::resolve(client, options.database.as_deref(), &options.table)?;
        let table = Table::describe(client, &name)?;
        let mut warnings = survey.warnings.clone();
        if options.unpatched {
            unpatched::prove_layout(client)?;
            if !client.has_function("prestoHLLUniqCardinality")? {
                warnings
                    .push("to count these states, first run `presto-sketch install-functions`".to_owned());
            }
        } else if !client.has_function("prestoHLLUnion")? {
            // Whoever made a table for plain bytes may mean to convert them in SQL.
            match table {
                Some(_) => warnings.push(NOT_PATCHED.to_owned()),
                None => bail!(NOT_PATCHED),
            }
        }

        let plan = Plan::new(options, survey, &name, table.as_ref())?;
        if let Some(table) = &table {
            warnings.extend(fit::check(&plan, &name, table, !options.key.is_empty())?);
        }
        if !plan.left_out.is_empty() {
            warnings.push(format!("these columns have no place in {name}: {}", plan.left_out.join(", ")));
        }
        let guarantee = match &table {
            None if options.key.is_empty() => Guarantee::Tokens { audit: true },
            None => Guarantee::Idempotent,
            Some(table) => {
                let plain = plan.columns.iter().filter(|column| !column.holds_states());
                let plain: Vec<&str> = plain.map(|column| column.name.as_str()).collect();
                let batches = batches::estimate(sources, survey.rows, !options.khll.is_empty());
                Guarantee::of(client, &name, table, &plain, batches)?
            }
        };
        if let Guarantee::None(reason) = &guarantee {
            warnings.push(format!(
                "this table cannot guarantee each row exactly once, and a second run may add duplicates: {reason}"
            ));
        }
        let stored =
            |column| if table.is_some() { stored_precision(client, &name, column) } else { Ok(None) };
        let stored_precisions = plan.columns.iter().map(stored).collect::<Result<_>>()?;
        Ok(Self { name, plan, guarantee, stored_precisions, warnings })
    }
}

fn stored_precision(client: &Client, table: &TableName, column: &Column) -> Result<Option<Precision>> {
    let Role::Sketch { kind, storage: Storage::State, fold: None } = column.role else { return Ok(None) };
    let (prefix, name) = (kind.prefix(), identifier(&column.name));
    let sketches = format!("SELECT finalizeAggregation({name}) AS _sketch FROM {table}");
    let sql =
        format!("SELECT hex(_sketch) FROM ({sketches}) WHERE {prefix}Cardinality(_sketch) != 0 LIMIT 1");
    let Some(bytes) = client.value::<String>(&sql)?.map(hex::decode).transpose()? else { return Ok(None) };
    Ok(Some(match kind {
        Kind::Hll => HllView::parse(&bytes)?.precision(),
        Kind::Khll => presto_sketches::KhllView::parse(&bytes)?.shape().precision(),
    }))
}
