//! How far one sink has got. It is a file that may be deleted at any time.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tickmark_evidence::{
    Time,
    time::{DAY, MINUTE},
};

use super::sending::Troubles;

/// A new cursor alerts on no more of the past than this, which covers the command that made it.
const LOOK_BACK: i64 = 15 * MINUTE;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// Nothing earlier raises an alert.
    pub since: Time,
    /// By log: how many entries are dealt with.
    pub entries: BTreeMap<String, u64>,
    /// By log: slots whose deadline is earlier are dealt with.
    pub deadlines: BTreeMap<String, Time>,
    /// The findings of the last verification, and the damaged logs, of which the sink has been told.
    pub findings: BTreeSet<String>,
    pub damaged: BTreeSet<String>,
    /// The keys of the alerts on witnesses' refusals that it has had.
    #[serde(default)]
    pub refusals: BTreeSet<String>,
    /// The catalog's index of the last verification or refusal that a command has dealt with.
    #[serde(default)]
    pub last_report: u64,
    /// What its owner was reminded of, with the time from which that can be forgotten; and the last look for more.
    #[serde(default)]
    pub reminded: BTreeMap<String, Time>,
    pub looked: Option<Time>,
    /// After a failure: when to try again, and what it was.
    pub resting: Option<(Time, String)>,
    #[serde(default)]
    pub troubles: Troubles,
}

/// While it lives, no other process on this home delivers to the sink.
pub struct Cursor {
    pub at: Position,
    saved: Option<Position>,
    path: PathBuf,
    _lock: File,
}

impl Cursor {
    pub fn exists(folder: &Path, sink: &str) -> bool {
        folder.join(format!("{sink}.json")).exists()
    }

    /// `None` if another process holds it.
    pub fn take(folder: &Path, sink: &str, now: Time) -> io::Result<Option<Self>> {
        fs::create_dir_all(folder)?;
        let (path, lock) = (folder.join(format!("{sink}.json")), File::create(folder.join(format!("{sink}.lock")))?);
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        let saved: Option<Position> = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let mut at = saved.clone().unwrap_or_else(|| Position { since: now.plus(-LOOK_BACK), ..Position::default() });
        // A clock that was far ahead would else keep every alert back until its day.
        for time in at.deadlines.values_mut().chain([&mut at.since]).filter(|time| now.plus(DAY) < **time) {
            *time = now.plus(-LOOK_BACK);
        }
        let mut cursor = Self { at, saved, path, _lock: lock };
        // Before anything is sent, so that an outage from the very start loses nothing.
        cursor.save()?;
        Ok(Some(cursor))
    }

    /// Not synced: after a power cut some things are sent again.
    pub fn save(&mut self) -> io::Result<()> {
        if self.saved.as_ref() != Some(&self.at) {
            let draft = self.path.with_extension("new");
            fs::write(&draft, serde_json::to_vec(&self.at)?)?;
            fs::rename(draft, &self.path)?;
            self.saved = Some(self.at.clone());
        }
        Ok(())
    }
}
