//! Lets one import at a time write to a table.
//!
//! A run writes its claim into the ledger, and then reads the others'. If it sees none, any later run will see its own.

use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};
use std::{fs, process};

use anyhow::{Result, bail};
use presto_sketch_loader::ledger::Row;
use serde::{Deserialize, Serialize};

use super::store::Store;
use crate::retry::{Cause, Transient};

const RENEWAL: Duration = Duration::from_secs(5);
/// A run stops writing long before the others take it for dead.
const VALID: Duration = Duration::from_secs(25);
const DEAD_SECONDS: u32 = 60;

#[derive(Deserialize, Serialize)]
struct Claim {
    /// Where `process` has its meaning, or empty.
    machine: String,
    process: u32,
    is_over: bool,
}

pub struct Lock {
    valid_until: Arc<Mutex<SystemTime>>,
    renewer: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Lock {
    /// Waits for any other import of the table to end.
    pub fn take(store: &Store) -> Result<Self> {
        let name = format!("{:016x}", fastrand::u64(..) ^ u64::from(process::id()));
        let (mut claimant, mut has_said) = (Claimant { store: store.clone(), name, writes: 0 }, false);
        let start = loop {
            let start = SystemTime::now();
            store.client.retry.run(|| claimant.write(false))?;
            if !claimant.has_rival()? {
                break start;
            }
            store.client.retry.run(|| claimant.write(true))?;
            if !std::mem::replace(&mut has_said, true) {
                eprintln!("Waiting for another import or migration of this table to end.");
            }
            // Wait a random time, so that two imports do not collide again.
            while {
                thread::sleep(Duration::from_millis(fastrand::u64(50..500)));
                claimant.has_rival()?
            } {}
        };

        claimant.store.client = store.client.for_another_thread();
        let valid_until = Arc::new(Mutex::new(start + VALID));
        let ((stop, stopped), shared) = (mpsc::channel(), valid_until.clone());
        let renewer = thread::spawn(move || {
            let until = || shared.lock().unwrap_or_else(PoisonError::into_inner);
            while stopped.recv_timeout(RENEWAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                let start = SystemTime::now();
                if start < *until() && claimant.write(false).is_ok() && SystemTime::now() < *until() {
                    *until() = start + VALID;
                }
            }
            // Otherwise the claim runs out.
            let _ = claimant.write(true);
        });
        Ok(Self { valid_until, renewer: Some((stop, renewer)) })
    }

    /// Must pass just before each write.
    pub fn check(&self) -> Result<()> {
        if SystemTime::now() >= *self.valid_until.lock().unwrap_or_else(PoisonError::into_inner) {
            bail!(Transient(Cause::Broken, "this import's claim on the table has run out".to_owned()));
        }
        Ok(())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Some((stop, renewer)) = self.renewer.take() {
            drop(stop);
            let _ = renewer.join();
        }
    }
}

struct Claimant {
    store: Store,
    name: String,
    writes: u64,
}

impl Claimant {
    fn write(&mut self, is_over: bool) -> Result<()> {
        self.writes += 1;
        let claim = Claim { machine: machine().unwrap_or_default(), process: process::id(), is_over };
        let row =
            Row { kind: "run".to_owned(), name: self.name.clone(), facts: serde_json::to_string(&claim)? };
        self.store.write(&[row], self.writes)
    }

    fn has_rival(&self) -> Result<bool> {
        self.store.catch_up()?;
        let claims = self.store.read::<Claim>("run", &format!("written > now() - {DEAD_SECONDS}"))?;
        Ok(claims.iter().any(|(name, claim)| *name != self.name && claim.may_be_alive()))
    }
}

impl Claim {
    /// After a kill, the next run on the same machine need not wait for the claim to run out.
    fn may_be_alive(&self) -> bool {
        let is_gone = || match fs::read_to_string(format!("/proc/{}/status", self.process)) {
            Ok(status) => status.contains("\nState:\tZ"),
            Err(error) => error.kind() == std::io::ErrorKind::NotFound,
        };
        !(self.is_over || machine().is_some_and(|here| here == self.machine) && is_gone())
    }
}

/// The boot, the container and the user, since one user may not see another's processes.
fn machine() -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let (processes, user) =
        (fs::read_link("/proc/self/ns/pid").ok()?, fs::metadata("/proc/self").ok()?.uid());
    Some(format!("{} {} {user}", boot.trim(), processes.display()))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn only_a_process_of_this_machine_is_known_to_be_gone() {
        let mut child = process::Command::new("true").spawn().unwrap();
        child.wait().unwrap();
        let is_alive = |machine: &str, process| {
            Claim { machine: machine.to_owned(), process, is_over: false }.may_be_alive()
        };
        let here = machine().unwrap();
        assert!(
            is_alive(&here, process::id())
                && !is_alive(&here, child.id())
                && is_alive("elsewhere", child.id())
        );
    }
}
