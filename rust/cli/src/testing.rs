//! What the stages' tests share.

use indicatif::ProgressBar;

use crate::clickhouse::Functions;
use crate::clickhouse::table::{Table, TableName};
use crate::find::{Content, Found, copy_to_temporary_file};
use crate::plan::{Choices, Plan};
use crate::read::{Chunk, Hints, Source, Survey};

pub fn names(list: &str) -> Vec<String> {
    list.split(',').filter(|name| !name.is_empty()).map(String::from).collect()
}

pub fn table_name() -> TableName {
    TableName { database: "db".into(), table: "t".into() }
}

pub fn source(bytes: &[u8]) -> Source {
    let content = Content::File(copy_to_temporary_file(bytes).unwrap());
    Source::new(
        Found { name: "f".into(), origin: "/f".into(), partitions: Vec::new(), content },
        Hints::default(),
    )
    .unwrap()
}

/// The sketch column is `users`.
pub fn chunks_of(bytes: &[u8]) -> anyhow::Result<Vec<Chunk>> {
    source(bytes).chunks(Hints { sketches: &names("users"), ..Hints::default() })?.collect()
}

pub fn survey_of(text: &str) -> Survey {
    let hints = Hints { sketches: &names("users"), ..Hints::default() };
    Survey::of(&[source(text.as_bytes())], hints, &ProgressBar::hidden(), &Default::default()).unwrap()
}

/// For a patched server.
pub fn plan_of(choices: &Choices, text: &str, table: Option<&Table>) -> anyhow::Result<Plan> {
    let functions =
        Functions { is_patched: true, has_unions: true, has_states: true, ..Functions::default() };
    Plan::new(choices, &survey_of(text), table, functions, &Default::default())
}
