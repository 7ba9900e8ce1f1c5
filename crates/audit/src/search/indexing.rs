//! A search is answered only from an index that has taken in the logs, so that a part never passes for the whole.

use std::{
    collections::BTreeSet,
    sync::{
        Mutex,
        mpsc::{self, Receiver, SyncSender},
    },
    thread,
    time::Duration,
};

use tickmark_archive::{
    Error::IndexBroken,
    index::{Query, Row},
    locked,
};
use tickmark_evidence::ControlId;

use crate::{Control, Error, Library, Reader, Result};

/// Milliseconds between looks at a lagging index. Together they outlast the indexing of a run that was just sealed.
const PAUSES: [u64; 5] = [10, 50, 250, 700, 2000];

enum Need {
    Behind(Vec<ControlId>),
    Broken,
}

/// Where nothing runs [`Library::keep_index`], needs past so many are dropped. A search that still waits asks again.
const NEEDS: usize = 256;

/// What searches have found the index to need.
pub(crate) struct Indexer {
    sender: SyncSender<Need>,
    receiver: Mutex<Receiver<Need>>,
}

impl Default for Indexer {
    fn default() -> Self {
        let (sender, receiver) = mpsc::sync_channel(NEEDS);
        Self { sender, receiver: receiver.into() }
    }
}

impl Library {
    /// Brings the index up to the logs whenever a search has found that it is not. Never returns.
    pub fn keep_index(&self) {
        let (receiver, index) = (locked(&self.indexer.receiver), &*self.index);
        while let Ok(first) = receiver.recv() {
            let (mut behind, mut is_broken) = (BTreeSet::new(), false);
            for need in [first].into_iter().chain(receiver.try_iter()) {
                match need {
                    Need::Behind(controls) => behind.extend(controls),
                    Need::Broken => is_broken = true,
                }
            }
            let outcome = match is_broken || index.file().is_some_and(|file| !file.exists()) {
                true => self.archive.rebuild_if_broken(index),
                false => self.archive.catch_up_on(index, &Vec::from_iter(behind)).map(drop),
            };
            if let Err(error) = outcome {
                tracing::warn!("the search index could not catch up: {error}");
            }
        }
    }
}

impl Control<'_> {
    /// A damaged log is not waited for, as it may never be taken in.
    pub(crate) fn entries_to_index(&self) -> u64 {
        if self.damage.is_none() { self.view.log.size() } else { 0 }
    }
}

pub(crate) fn entries_of(controls: &[Control]) -> Vec<(ControlId, u64)> {
    controls.iter().map(|it| (it.id.clone(), it.entries_to_index())).collect()
}

impl Reader {
    /// Snowflake is asked once, before a page's searches. A file is checked by each of them.
    pub(crate) fn await_remote_index(&self, entries: &[(ControlId, u64)]) -> Result<()> {
        if self.index().file().is_none() { self.await_index(entries) } else { Ok(()) }
    }

    /// Waits a little until the index has taken in these entries.
    fn await_index(&self, entries: &[(ControlId, u64)]) -> Result<()> {
        let ids: Vec<_> = entries.iter().map(|(id, _)| id.clone()).collect();
        for pause in PAUSES.map(Some).into_iter().chain([None]) {
            let need = match self.index().cursors(&ids) {
                Ok(cursors) => {
                    let behind = entries.iter().zip(cursors).filter(|((_, size), cursor)| cursor < size);
                    Need::Behind(behind.map(|((id, _), _)| id.clone()).collect())
                }
                Err(IndexBroken(_)) => Need::Broken,
                Err(error) => return Err(error.into()),
            };
            match (&need, pause) {
                (Need::Behind(controls), _) if controls.is_empty() => return Ok(()),
                (Need::Behind(controls), None) => {
                    tracing::warn!("a search was refused, as the index is behind the log of {}", controls[0]);
                    // A log may have been lost since it was remembered, and then no index would ever catch up.
                    controls.iter().for_each(|id| self.library.known.set(id, None));
                }
                _ => {}
            }
            let _ = self.library.indexer.sender.try_send(need);
            thread::sleep(Duration::from_millis(pause.unwrap_or(0)));
        }
        Err(Error::CatchingUp)
    }

    pub(crate) fn search_index(&self, query: &Query) -> Result<Vec<Row>> {
        let index = self.index();
        let mut found = index.search(query);
        if found.is_err() && index.file().is_some() {
            self.await_index(&query.entries)?;
            found = index.search(query);
        }
        found.map_err(|error| {
            if !matches!(error, IndexBroken(_)) && index.file().is_none_or(|file| file.exists()) {
                return error.into();
            }
            let _ = self.library.indexer.sender.try_send(Need::Broken);
            Error::CatchingUp
        })
    }
}
