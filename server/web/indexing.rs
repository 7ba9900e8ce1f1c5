//! A search is answered only from an index that has taken in the logs, so that a part never passes for the whole.

use std::{
    collections::BTreeSet,
    sync::mpsc::{self, Sender},
    thread,
    time::Duration,
};

use axum::http::StatusCode;
use tickmark_archive::{
    Error,
    index::{Query, Row},
};
use tickmark_evidence::ControlId;

use super::{Call, Control, Problem, Result};
use crate::home::Home;

/// Milliseconds between looks at a lagging index. Together they outlast the indexing of a run that was just sealed.
const PAUSES: [u64; 5] = [10, 50, 250, 700, 2000];

enum Need {
    Behind(Vec<ControlId>),
    Broken,
}

/// Brings the index up to the logs when a search has found that it is not.
pub struct Indexer(Sender<Need>);

impl Indexer {
    /// A portal alone keeps only an index on its own disk: on Snowflake its role cannot write.
    pub fn start(home: &Home, is_portal_alone: bool) -> Self {
        let ((sender, receiver), archive, index) = (mpsc::channel(), home.archive(), home.index.clone());
        if !is_portal_alone || index.file().is_some() {
            thread::spawn(move || {
                while let Ok(first) = receiver.recv() {
                    let (mut behind, mut is_broken) = (BTreeSet::new(), false);
                    for need in [first].into_iter().chain(receiver.try_iter()) {
                        match need {
                            Need::Behind(controls) => behind.extend(controls),
                            Need::Broken => is_broken = true,
                        }
                    }
                    let outcome = match is_broken || index.file().is_some_and(|file| !file.exists()) {
                        true => archive.rebuild_if_broken(&*index),
                        false => archive.catch_up_on(&*index, &Vec::from_iter(behind)).map(drop),
                    };
                    if let Err(error) = outcome {
                        tracing::warn!("the search index could not catch up: {error}");
                    }
                }
            });
        }
        Self(sender)
    }

    fn ask(&self, need: Need) {
        let _ = self.0.send(need);
    }
}

fn catching_up() -> Problem {
    Problem::new(
        StatusCode::SERVICE_UNAVAILABLE,
        "the search index is catching up with the archive, so a search would miss records; try again shortly. \
         Records, populations and proofs do not need the index",
    )
}

impl Control<'_> {
    /// A damaged log is not waited for, as it may never be taken in.
    pub fn entries_to_index(&self) -> u64 {
        if self.damage.is_none() { self.view.log.size() } else { 0 }
    }
}

pub fn entries_of(controls: &[Control]) -> Vec<(ControlId, u64)> {
    controls.iter().map(|it| (it.id.clone(), it.entries_to_index())).collect()
}

impl Call<'_> {
    /// Snowflake is asked once, before a page's searches. A file is checked by each of them.
    pub fn await_remote_index(&self, entries: &[(ControlId, u64)]) -> Result<()> {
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
                Err(Error::IndexBroken(_)) => Need::Broken,
                Err(error) => return Err(error.into()),
            };
            match (&need, pause) {
                (Need::Behind(controls), _) if controls.is_empty() => return Ok(()),
                (Need::Behind(controls), None) => {
                    tracing::warn!("a search was refused, as the index is behind the log of {}", controls[0]);
                    // A log may have been lost since it was remembered, and then no index would ever catch up.
                    controls.iter().for_each(|id| self.portal.known.set(id, None));
                }
                _ => {}
            }
            self.portal.indexer.ask(need);
            thread::sleep(Duration::from_millis(pause.unwrap_or(0)));
        }
        Err(catching_up())
    }

    pub fn search_index(&self, query: &Query) -> Result<Vec<Row>> {
        let index = self.index();
        let mut found = index.search(query);
        if found.is_err() && index.file().is_some() {
            self.await_index(&query.entries)?;
            found = index.search(query);
        }
        found.map_err(|error| {
            if !matches!(error, Error::IndexBroken(_)) && index.file().is_none_or(|file| file.exists()) {
                return error.into();
            }
            self.portal.indexer.ask(Need::Broken);
            catching_up()
        })
    }
}
