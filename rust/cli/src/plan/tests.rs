use super::ddl::{self, Shape};
use super::*;
use crate::testing::{names, plan_of, survey_of, table_name};

const CSV: &str = "dt,country,clicks,spend,users\n2024-01-31,NL,3,1.5,\n";

fn choices(key: &str, sum: &str) -> Choices {
    let mapping = Mapping {
        sketches: vec![(super::Kind::Hll, "Users".into())],
        key: names(key),
        sum: names(sum),
        ..Mapping::default()
    };
    Choices { mapping, ..Choices::default() }
}

fn table(engine: &str, columns: &[(&str, &str)]) -> Table {
    let column = |&(name, type_name): &(&str, &str)| TableColumn {
        name: name.to_owned(),
        type_name: type_name.to_owned(),
        is_writable: true,
        ..TableColumn::default()
    };
    let (columns, sorting_key) = (columns.iter().map(column).collect(), names("DT"));
    Table {
        engine: crate::clickhouse::engine::Engine::parse(engine, engine),
        columns,
        sorting_key,
        ..Table::default()
    }
}

#[test]
fn a_roll_up_on_a_cluster() {
    let plan = plan_of(&choices("dt", "clicks,spend"), CSV, None).unwrap();
    assert_eq!(plan.left_out, ["country"]);
    let shape = Shape {
        sorting_key: names("dt"),
        partition_key: names("toYYYYMM(dt)"),
        cluster: Some("it's".into()),
        ..Shape::default()
    };
    let expected = r"CREATE TABLE IF NOT EXISTS `db`.`t_local` ON CLUSTER 'it\'s'
(
    `dt` Nullable(Date32),
    `clicks` SimpleAggregateFunction(sum, Nullable(Int64)) COMMENT 'Its type was guessed from text with no trailing zeros.',
    `spend` SimpleAggregateFunction(sum, Nullable(Float64)) COMMENT 'Its type was guessed from text with no trailing zeros.',
    `Users` AggregateFunction(prestoHLLUnion, String),
    `_load` SimpleAggregateFunction(sumMap, Tuple(Array(UInt64), Array(UInt64))) MATERIALIZED ([0], [1]) COMMENT 'Which loads of presto-sketch wrote the row'
)
ENGINE = ReplicatedAggregatingMergeTree
PARTITION BY toYYYYMM(dt)
ORDER BY (`dt`)
SETTINGS replicated_deduplication_window = 0, index_granularity = 256, allow_nullable_key = 1
CREATE TABLE IF NOT EXISTS `db`.`t` ON CLUSTER 'it\'s' AS `db`.`t_local`
ENGINE = Distributed('it\'s', 'db', 't_local', sipHash64(tuple(`dt`)))";
    assert_eq!(ddl::statements(&plan, &shape, &[], &table_name()).join("\n"), expected);
}

#[test]
fn only_numbers_are_summed() {
    let error = plan_of(&choices("dt", "country"), CSV, None).err().unwrap();
    assert_eq!(error.to_string(), "--sum names country, which holds String, not numbers");
}

#[test]
fn an_existing_table_must_add_up_the_sums() {
    for (engine, clicks, fits) in [
        ("AggregatingMergeTree", "SimpleAggregateFunction(sum, Int64)", true),
        ("AggregatingMergeTree", "SimpleAggregateFunction(max, Int64)", false),
        ("ReplicatedAggregatingMergeTree", "Int64", false),
        ("SummingMergeTree", "Int64", true),
    ] {
        let users = "AggregateFunction(prestoHLLUnion, String)";
        let table = table(engine, &[("DT", "Date"), ("clicks", clicks), ("users", users)]);
        let plan = plan_of(&choices("dt", "clicks"), CSV, Some(&table)).unwrap();
        assert_eq!(
            fit::check(&plan, &table_name(), &table, &Default::default()).is_ok(),
            fits,
            "{engine} {clicks}"
        );
    }
}

#[test]
fn a_column_has_one_use() {
    let error = choices("dt", "DT").check_names(&[], &survey_of(CSV)).unwrap_err();
    assert_eq!(error.to_string(), "column DT is named by both --key and --sum");
}
