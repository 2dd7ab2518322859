//! Keeps a table equal to its source, by six rules. docs/reruns.md shows them as a user meets them.
//!
//! 1. Only a stated day is replaced: one that `--replace-by`, `sync` or Hive's folders name, and never a guess.
//! 2. Only a whole day replaces a day: from a lake, from paths that cover its recorded files, or inside `--days`.
//! 3. A large loss needs `--force`.
//! 4. A replace touches only its days, and leaves nothing behind.
//! 5. Doubt stops the day, before the first write.
//! 6. Exit 0 means finished, and every stop has a run that clears it.
//!
//! A run has three parts:
//!
//! | Part | Does |
//! | --- | --- |
//! | [`observe`] | takes the lock, and gathers [`facts::Facts`] |
//! | [`decide`] | turns facts and a [`policy::Policy`] into steps and stops, or asks for more facts. It is a pure function. |
//! | [`apply`] | carries out the steps. Nothing else writes. |
//!
//! This crate has no client, file or clock. It reaches a server and a source through [`observe::Queries`] and
//! [`apply::Commands`], which the command implements for ClickHouse, and the simulator in memory.
//!
//! | Word | Means |
//! | --- | --- |
//! | run | one try of an import |
//! | load | one INSERT of a run. Each row has its load's id in a hidden column. |
//! | unmarked row | a row with no load id |
//! | file | a file, a lake, a stream or a query's result |
//! | share | a file's rows of one day |
//! | slice | a part of a file that is the same each time that the file is read |
//! | block | the slices that are ready to be written |
//! | piece | a slice's rows of one day, shard and partition |

// The command is its only user, so a name that says all has no comment.
#![allow(missing_docs)]

pub mod apply;
pub mod day;
pub mod decide;
pub mod facts;
pub mod ids;
pub mod ledger;
pub mod observe;
pub mod plan;
pub mod policy;
pub mod range;
pub mod receipt;
pub mod source;
pub mod stop;
pub mod sync;
pub mod words;

use anyhow::Result;

use apply::{Commands, Ending, apply};
use decide::{Decision, decide};
use observe::{Queries, answer, observe};
use policy::Policy;
use receipt::Receipt;

/// One try. `receipt` has what earlier tries did.
pub fn run(world: &mut (impl Queries + Commands), policy: &Policy, receipt: &mut Receipt) -> Result<()> {
    loop {
        let mut facts = observe(world, policy)?;
        let plan = loop {
            match decide(&facts, policy)? {
                Decision::Ask(request) => answer(world, &mut facts, request)?,
                Decision::Go(plan) => break plan,
            }
        };
        receipt.begin(&facts, &plan, policy);
        if policy.is_dry_run {
            return Ok(());
        }
        match apply(world, &facts, &plan.steps, receipt)? {
            Ending::Done => return Ok(()),
            Ending::StartOver => {}
        }
    }
}
