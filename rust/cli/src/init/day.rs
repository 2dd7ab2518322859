//! Takes a table's day from its partitioning. A date column that does not partition it may be any date at all.

use anyhow::Result;
use chrono::NaiveDate;

use super::{SourceTable, one_line, quoted};
use crate::clickhouse::types::split_type;
use crate::find::presto_sql::identifier;

const LAST: &str = "last = 7  # how many days may still change";

/// The lines of its entry that are about its day.
pub fn lines(table: &SourceTable<'_>) -> Result<String> {
    let [(statement,)]: [(String,); 1] =
        (table.rows(&format!("SHOW CREATE TABLE {}", table.name))?.try_into())
            .map_err(|_| anyhow::anyhow!("SHOW CREATE TABLE {} gave no statement", table.name))?;
    let partitions = partition_columns(&statement);
    let is_partition = |column: &&(String, String)| partitions.contains(&column.0);
    let mut dates = Vec::new();
    for (name, type_name) in table.columns.iter().filter(is_partition) {
        if type_name == "date" || type_name.starts_with("varchar") && holds_dates(table, name)? {
            dates.push(name);
        }
    }
    if let [day] = dates[..] {
        return Ok(format!("day = {}\n{LAST}\n", quoted(day)));
    }

    let mut text = "# With no `day`, the whole table is fetched every night.\n".to_owned();
    let named = |names: &[&str]| {
        let is_it = |column: &&(String, String)| names.contains(&column.0.as_str());
        table.columns.iter().filter(is_partition).find(is_it).map(|(name, _)| identifier(name))
    };
    let time =
        table.columns.iter().filter(is_partition).find(|(_, type_name)| type_name.starts_with("timestamp"));
    let computed =
        match (named(&["year", "yyyy", "y"]), named(&["month", "mm", "m"]), named(&["day", "dd", "d"]), time)
        {
            (Some(year), Some(month), Some(day), _) => {
                let [year, month, day] = [year, month, day].map(|part| format!("CAST({part} AS varchar)"));
                Some(format!("CAST({year} || '-' || {month} || '-' || {day} AS date)"))
            }
            (.., Some((name, _))) => Some(format!("CAST({} AS date)", identifier(name))),
            _ => None,
        };
    if let Some(date) = computed {
        let mut name = "dt".to_owned();
        while table.columns.iter().any(|column| column.0 == name) {
            name.push('_');
        }
        let query = quoted(&format!("SELECT *, {date} AS {name} FROM {}", table.name));
        text +=
            &format!("# To fetch it by day, put these lines in the place of `from`:\n# query = {query}\n");
        return Ok(text + &format!("# day = {}\n# {LAST}\n", quoted(&name)));
    }
    let candidates =
        table.columns.iter().filter(|(name, type_name)| type_name == "date" || dates.contains(&name));
    let candidates: Vec<&str> = candidates.map(|(name, _)| name.as_str()).collect();
    if let Some(first) = candidates.first() {
        let names = one_line(&candidates.join(", "));
        text += &format!(
            "# If one of these is the day on which a row is written and rewritten, name it: {names}\n"
        );
        text += &format!("# day = {}\n", quoted(first));
    }
    Ok(text)
}

/// Whether a sample of its values has only dates such as 2024-03-01.
fn holds_dates(table: &SourceTable<'_>, column: &str) -> Result<bool> {
    let column = identifier(column);
    let values: Vec<(String,)> =
        table.rows(&format!("SELECT {column} FROM {} WHERE {column} IS NOT NULL LIMIT 1000", table.name))?;
    let is_date = |(text,): &(String,)| text.parse::<NaiveDate>().is_ok_and(|date| date.to_string() == *text);
    Ok(!values.is_empty() && values.iter().all(is_date))
}

/// Of Hive's `partitioned_by` and Iceberg's `partitioning`, in which a column may be within a unit of time.
fn partition_columns(statement: &str) -> Vec<String> {
    let properties = statement.rsplit_once("\nWITH (").map_or("", |(_, properties)| properties);
    let list = properties.lines().find_map(|line| {
        let (name, value) = line.trim().trim_end_matches(',').split_once(" = ARRAY['")?;
        ["partitioned_by", "partitioning"].contains(&name).then_some(value.strip_suffix("']")?)
    });
    let column = |item: &str| {
        let item = item.replace("''", "'");
        let name = match split_type(&item) {
            ("year" | "month" | "day" | "hour", arguments) if arguments.len() == 1 => arguments[0],
            _ => &item,
        };
        name.strip_prefix('"')
            .and_then(|it| it.strip_suffix('"'))
            .map_or(name.to_owned(), |it| it.replace("\"\"", "\""))
    };
    list.into_iter().flat_map(|list| list.split("','")).map(column).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partitions_of_hive_and_iceberg() {
        let of = |property: &str| {
            partition_columns(&format!("CREATE TABLE t (\n   a date\n)\nWITH (\n   {property}\n)"))
        };
        assert_eq!(of("partitioned_by = ARRAY['dt','it''s'],"), ["dt", "it's"]);
        assert_eq!(
            of("partitioning = ARRAY['month(dt)','day','bucket(id, 4)']"),
            ["dt", "day", "bucket(id, 4)"]
        );
        assert!(of("bucketed_by = ARRAY['dt']").is_empty());
    }
}
