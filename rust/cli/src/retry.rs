//! The one policy for trying again, for ClickHouse and Presto alike.

use std::fmt;
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;

const DEFAULT_RETRIES: u32 = 5;
/// An idle ClickHouse Cloud service takes minutes to wake.
const PATIENCE: Duration = Duration::from_secs(600);

/// An error that may pass. Any other is final.
#[derive(Debug)]
pub struct Transient(pub Cause, pub String);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// A connection, a shard or Keeper was lost.
    Broken,
    /// The server is waking, or refuses work for now.
    Unavailable,
    /// An ordinary "not yet", perhaps with the time to wait.
    Busy(Option<Duration>),
    /// The session's server is gone, or is the wrong one. Trying the statement again cannot help, but starting over can.
    Moved,
}

impl Transient {
    pub fn has_moved(error: &anyhow::Error) -> bool {
        matches!(error.downcast_ref(), Some(Self(Cause::Moved, _)))
    }
}

impl fmt::Display for Transient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.1)
    }
}

impl std::error::Error for Transient {}

/// A failure that may pass, though not while this run waits. A scheduler may start the run again.
#[derive(Debug)]
pub struct GaveUp(pub String);

impl fmt::Display for GaveUp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for GaveUp {}

/// How many times the user allows, if they said.
#[derive(Clone, Copy)]
pub struct Retry(pub Option<u32>);

/// How one piece of work has gone so far.
#[derive(Default)]
struct History {
    failures: u32,
    broken: u32,
    polls: u32,
    waited: Duration,
}

impl Retry {
    /// For a library that waits and tries again by itself.
    pub fn count(self) -> u32 {
        self.0.unwrap_or(DEFAULT_RETRIES)
    }

    /// The error that it gives up with is final, so loops within loops do not multiply the wait.
    pub fn run<T>(self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let mut history = History::default();
        loop {
            match attempt() {
                Err(error) if !Transient::has_moved(&error) => self.wait(error, &mut history)?,
                outcome => return outcome,
            }
        }
    }

    /// For long work that can start over without losing what it has done. `attempt` also says how far it has got, and a
    /// try that got further than the last starts the count again.
    pub fn run_in_steps(self, mut attempt: impl FnMut() -> (Result<()>, u64)) -> Result<()> {
        let (mut history, mut furthest) = (History::default(), 0);
        loop {
            let (Err(error), progress) = attempt() else { return Ok(()) };
            if progress > std::mem::replace(&mut furthest, progress) {
                history = History::default();
            }
            self.wait(error, &mut history)?;
        }
    }

    fn wait(self, error: anyhow::Error, history: &mut History) -> Result<()> {
        let Some(&Transient(cause, _)) = error.downcast_ref() else { return Err(error) };
        let Some(pause) = self.pause(cause, history) else { return Err(GaveUp(format!("{error:#}")).into()) };
        if !matches!(cause, Cause::Busy(_)) || history.polls == 12 {
            eprintln!("warning: {error:#}; trying again");
        }
        sleep(pause);
        Ok(())
    }

    fn pause(self, cause: Cause, history: &mut History) -> Option<Duration> {
        let is_patient = history.waited < PATIENCE;
        let pause = if let Cause::Busy(asked) = cause {
            history.polls += 1;
            is_patient
                .then(|| asked.unwrap_or(Duration::from_millis(5 << history.polls.min(8))).min(PATIENCE))?
        } else {
            history.failures += 1;
            history.broken += u32::from(cause != Cause::Unavailable);
            let is_allowed = match self.0 {
                Some(retries) => history.failures <= retries,
                None => is_patient && history.broken <= DEFAULT_RETRIES,
            };
            is_allowed.then(|| Duration::from_secs(1 << (history.failures - 1).min(4)))?
        };
        history.waited += pause;
        Some(pause)
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    fn seconds_waited(retries: Option<u32>, cause: Cause) -> u64 {
        let mut history = History::default();
        while Retry(retries).pause(cause, &mut history).is_some() {}
        history.waited.as_secs()
    }

    #[test]
    fn how_long_each_cause_is_borne() {
        assert_eq!(seconds_waited(None, Cause::Broken), 31);
        assert_eq!(seconds_waited(None, Cause::Unavailable), 607);
        assert_eq!(seconds_waited(Some(2), Cause::Unavailable), 3);
        assert_eq!(seconds_waited(Some(0), Cause::Broken), 0);
        assert_eq!(seconds_waited(Some(0), Cause::Busy(None)), 600);
    }

    #[test]
    fn only_a_passing_error_is_tried_again_and_only_by_one_loop() {
        let mut tries = 0;
        let outcome = Retry(None).run(|| {
            tries += 1;
            Retry(Some(0)).run(|| Err::<(), _>(Transient(Cause::Broken, "lost".into()).into()))
        });
        assert_eq!((tries, outcome.unwrap_err().to_string().as_str()), (1, "lost"));

        let mut answers =
            vec![Ok(7), Err(anyhow!(Transient(Cause::Busy(None), String::new())).context("within"))];
        assert_eq!(Retry(Some(0)).run(|| answers.pop().unwrap()).unwrap(), 7);
    }
}
