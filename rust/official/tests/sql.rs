//! Rules that the SQL must keep, and that a server would show only in some order or in a view.

use std::collections::HashSet;

use presto_sketches::Kind;
use presto_sketches::bias_table::{BIAS, RAW_ESTIMATES};
use presto_sketches_official::sql;

fn names(script: &str) -> HashSet<&str> {
    let names: HashSet<&str> = sql::macros(script).map(|found| found.name).collect();
    assert_eq!(names.len(), script.matches(" FUNCTION ").count(), "each is defined once");
    names
}

#[test]
fn a_script_has_the_parts_that_it_calls_and_no_bias_table() {
    let all = sql::with_helper();
    assert!(!all.contains("prestoHLL_allBiases") && names(&all).contains("prestoHLLUniqCardinality"));
    assert_eq!(sql::only(Kind::ALL, sql::SQL_ALONE), sql::SQL_ALONE);
    for &kind in Kind::ALL {
        let script = sql::only(&[kind], &all);
        let names = names(&script);
        for start in sql::macros(&script)
            .flat_map(|it| it.lambda.match_indices("prestoHLL_").map(move |at| &it.lambda[at.0..]))
        {
            assert!(names.contains(start.split('(').next().unwrap()), "{start:.40}");
        }
        assert_eq!(names.contains("jaccard_index"), kind == Kind::Hll);
        assert_eq!(names.contains("trinoTDigestBy"), kind == Kind::TDigest);
        assert_eq!(names.contains("KHYPERLOGLOG_AGG"), kind == Kind::Khll);
        assert_eq!(names.contains("prestoKHLLBounded"), kind == Kind::Khll);
    }
}

#[test]
fn only_lambdas_have_names_that_start_with_an_underscore() {
    for found in sql::macros(&sql::with_helper()) {
        let (parameters, body) = found.lambda.split_once(" ->").unwrap();
        assert!(!parameters.contains("(_") && !parameters.contains(" _"), "{}", found.name);
        for (arrow, _) in body.match_indices(" -> ") {
            let last = body[..arrow].trim_end_matches(')').rsplit([' ', '(']).next().unwrap();
            assert!(last.starts_with('_'), "{last} in {}", found.name);
        }
    }
}

fn table(name: &str, rows: [&[f64]; 13]) -> String {
    let row = |(precision, row): (u8, &[f64])| {
        let line =
            |numbers: &[f64]| numbers.iter().map(|it| format!("{it:?}")).collect::<Vec<_>>().join(", ");
        format!(
            "    -- precision {precision}\n    {}",
            row.chunks(5).map(line).collect::<Vec<_>>().join(",\n    ")
        )
    };
    let rows: Vec<String> = (4..).zip(rows).map(row).collect();
    format!("\nCREATE OR REPLACE FUNCTION {name} AS () -> [\n{}\n];\n", rows.join(",\n"))
}

/// scripts/generate writes them.
#[test]
fn the_bias_tables_are_the_crates() {
    let (by_hand, _) =
        sql::SQL_ALONE.split_once("\nCREATE OR REPLACE FUNCTION prestoHLL_allRawEstimates").unwrap();
    let tables = table("prestoHLL_allRawEstimates", RAW_ESTIMATES) + &table("prestoHLL_allBiases", BIAS);
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../../sql/official.sql");
    expect_test::expect_file![file].assert_eq(&format!("{by_hand}{tables}"));
}
