//! What came of one table's `sync`.

use std::collections::BTreeSet;
use std::fmt;

use presto_sketch_loader::words::{counted, first_few, number};
use serde::{Deserialize, Serialize};

use crate::advice::Stop;
use crate::clickhouse::Refusal;
use crate::config::Usage;
use crate::retry::{GaveUp, Transient};

/// In the order of their exit statuses.
#[derive(Clone, Copy, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(into = "u8", from = "u8")]
pub enum Verdict {
    /// The table equals its source in its range, but for the days that a warning names.
    #[default]
    Equal,
    /// A failure that may pass.
    TryAgain,
    /// The flags or the file are wrong.
    WrongUsage,
    /// A person must decide.
    NeedsPerson,
    /// The source has no recent day.
    Stale,
}

impl From<Verdict> for u8 {
    fn from(verdict: Verdict) -> Self {
        verdict as Self
    }
}

impl From<u8> for Verdict {
    fn from(status: u8) -> Self {
        let all = [Self::Equal, Self::TryAgain, Self::WrongUsage, Self::NeedsPerson, Self::Stale];
        all.get(usize::from(status)).copied().unwrap_or(Self::NeedsPerson)
    }
}

impl Verdict {
    /// A failure needs a person unless it is known to be of a kind that passes.
    fn of_error(error: &anyhow::Error) -> Self {
        let is_of_store = |cause: &(dyn std::error::Error + 'static)| {
            matches!(cause.downcast_ref(), Some(object_store::Error::Generic { .. }))
        };
        let may_pass = error.is::<GaveUp>() || error.is::<Transient>() || Refusal::is_overload(error);
        match error.is::<Usage>() {
            true => Self::WrongUsage,
            false if may_pass || error.chain().any(is_of_store) => Self::TryAgain,
            false => Self::NeedsPerson,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Equal => "ok",
            Self::TryAgain => "failed, run it again",
            Self::WrongUsage => "wrong usage",
            Self::NeedsPerson => "needs a person",
            Self::Stale => "stale",
        })
    }
}

/// It prints as one line, and serializes as the JSON of `--json`. The ledger keeps the last one for `status`, so a field
/// may be added but not changed.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Outcome {
    /// Its name in the file.
    pub table: String,
    /// The exit status that it would give alone.
    pub status: Verdict,
    /// Whether nothing was written.
    pub dry_run: bool,
    /// The table's, afterwards.
    pub newest_day: Option<String>,
    /// The date before which no day is fetched again.
    pub settled: Option<String>,
    /// The rows that came.
    pub rows_added: u64,
    /// The rows that went.
    pub rows_deleted: u64,
    /// The days that got new rows.
    pub days_added: BTreeSet<String>,
    /// The days whose rows were swapped for the source's.
    pub days_replaced: BTreeSet<String>,
    /// The days that had left the source.
    pub days_deleted: BTreeSet<String>,
    /// What a dry run would do, in order.
    pub steps: Vec<String>,
    pub(super) stops: Vec<Stop>,
    /// Why it failed, if not for a stop.
    pub error: Option<String>,
    /// They were also printed as they arose.
    pub warnings: Vec<String>,
    /// How long it took.
    pub seconds: f64,
}

impl Outcome {
    pub(super) fn of_error(table: &str, error: &anyhow::Error) -> Self {
        let mut outcome = Self { table: table.to_owned(), ..Self::default() };
        outcome.fail(error);
        outcome
    }

    pub(super) fn fail(&mut self, error: &anyhow::Error) {
        self.status = Verdict::of_error(error);
        self.error = Some(format!("{error:#}"));
    }

    /// What went wrong, and the commands that would clear it.
    pub fn failure(&self) -> Option<String> {
        let parts: Vec<String> = self.stops.iter().map(Stop::to_string).chain(self.error.clone()).collect();
        (!parts.is_empty()).then(|| parts.join("\n").trim_end().to_owned())
    }

    /// Such as "2 rows came, and 1 went".
    pub(super) fn rows(&self) -> String {
        let (came, went) = if self.dry_run { ("would come", "would go") } else { ("came", "went") };
        format!("{} {came}, and {} {went}", counted(self.rows_added, "row"), number(self.rows_deleted))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}; {}", self.table, self.status, self.rows())?;
        for (days, done) in [(&self.days_replaced, "replaced"), (&self.days_deleted, "deleted")] {
            if !days.is_empty() {
                write!(f, "; {}{done} {}", if self.dry_run { "to be " } else { "" }, first_few(days, ", "))?;
            }
        }
        if let Some(day) = &self.newest_day {
            write!(f, "; newest day {day}")?;
        }
        writeln!(f, "; {:.1} s", self.seconds)?;
        self.steps.iter().try_for_each(|step| writeln!(f, "  would {step}"))
    }
}
