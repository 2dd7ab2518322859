//! Rules that the SQL must keep, and that a server would show only in some order or in a view.

use std::collections::HashSet;

use presto_sketches_official::sql;

#[test]
fn no_name_is_defined_twice() {
    let (script, mut seen) = (sql::with_helper(), HashSet::new());
    assert!(sql::macros(&script).all(|found| seen.insert(found.name)));
    assert_eq!(seen.len(), script.matches(" FUNCTION ").count());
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
