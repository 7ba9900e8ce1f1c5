//! Which logs have grown, in a fixed few requests however many there are.
//!
//! Before a control's log gets a checkpoint, its writer puts a notice of the new size, under a key that sorts by the
//! bucket's own time. A notice only says where to look: every size is read from its log. What an earlier release
//! wrote has no notice, so each look also takes one log in turn, and the first of a day takes all.
//!
//! A folder gets no notices, as a look at all its logs costs no request.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::ControlFlow,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tickmark_evidence::{ControlId, LogName, Time, catalog::Catalog, layout, time::MINUTE};

use crate::{
    Archive, CatalogView, Result, Vault, locked, overlap,
    store::{Object, Store},
};

/// How long after its time a notice is heeded: its checkpoint may be put [`NOTICE_LASTS`] later, and take minutes.
const HEEDED: i64 = 5 * MINUTE;
/// A writer that takes longer than this to come to its checkpoint gives notice again.
const NOTICE_LASTS: Duration = Duration::from_secs(60);
const SWEEP_EVERY: Duration = Duration::from_hours(24);

fn notices() -> String {
    format!("{}notices/", layout::LOGS)
}

/// How the keys of that second's notices begin.
fn notices_of(time: Time) -> String {
    format!("{}{}", notices(), time.timestamp().strftime("%Y-%m-%d/%H%M%S"))
}

fn parse_notice(key: &str) -> Option<(ControlId, u64)> {
    let (size, id) = key.rsplit('/').next()?.split_once('-')?.1.split_once('-')?;
    id.parse().ok().zip(size.parse().ok())
}

/// One that is stored.
#[derive(Clone, Copy)]
pub(crate) struct Notice {
    size: u64,
    began: Instant,
}

impl Notice {
    pub fn covers(self, size: u64) -> bool {
        self.size == size && self.began.elapsed() < NOTICE_LASTS
    }
}

impl Vault {
    /// Says that `log` is about to have a checkpoint of this size. `None` where no notice is needed.
    pub(crate) fn give_notice(&self, catalog: &Catalog, log: &LogName, size: u64) -> Result<Option<Notice>> {
        let (LogName::Control(id), began) = (log, Instant::now()) else { return Ok(None) };
        let Some(time) = bucket_time(&*self.store)? else { return Ok(None) };
        let key = format!("{}-{size}-{}", notices_of(time), id.lower());
        self.store.create(&[Object { key: &key, bytes: b"{}" }], self.retain_until(catalog))?;
        Ok(Some(Notice { size, began }))
    }
}

/// Writers and watchers go by one clock, so that none of their own can hide a notice.
fn bucket_time(store: &dyn Store) -> Result<Option<Time>> {
    if store.is_remote() { store.time() } else { Ok(None) }
}

/// The logs' sizes, at least as they were when it began.
pub struct Look {
    began: Instant,
    /// The same by the bucket's clock.
    time: Option<Time>,
    /// When every log was last looked at.
    pub swept: Instant,
    /// How many looks there were since.
    turn: usize,
    /// The key of its newest checkpoint.
    catalog: Option<String>,
    sizes: BTreeMap<ControlId, u64>,
}

impl Look {
    /// As [`crate::Log::newest_size`].
    pub fn size(&self, control: &ControlId) -> u64 {
        self.sizes.get(control).copied().unwrap_or(0)
    }

    /// As [`Archive::controls`].
    pub fn controls(&self, catalog: &Catalog) -> BTreeSet<ControlId> {
        self.sizes.keys().cloned().chain(Archive::listed_controls(catalog)).collect()
    }

    /// As [`Archive::catalog`], at no cost if that has read this one.
    pub fn catalog(&self, archive: &Archive) -> Result<Arc<CatalogView>> {
        let known = archive.known_catalog()?;
        if self.catalog.as_ref() == Some(&known.key) { Ok(known) } else { archive.catalog() }
    }
}

/// One for a process, which all that follow the logs share.
pub struct Watch {
    store: Arc<dyn Store>,
    last: Mutex<Option<Arc<Look>>>,
    turn: Mutex<()>,
}

impl Watch {
    pub fn new(store: Arc<dyn Store>) -> Arc<Self> {
        Arc::new(Self { store, last: Mutex::default(), turn: Mutex::default() })
    }

    /// One that begins now, and waits for no other.
    pub fn look(&self) -> Result<Arc<Look>> {
        let (began, last) = (Instant::now(), locked(&self.last).clone());
        let last = last.filter(|it| it.swept.elapsed() < SWEEP_EVERY);
        let mut look = match last.as_ref().and_then(|it| Some((it, it.time?))) {
            Some((last, time)) => self.after(last, time, began)?,
            None => {
                let (catalog, sizes) = (self.newest(&LogName::Catalog)?, self.sizes(self.stored()?)?);
                Look { began, time: None, swept: began, turn: 0, catalog, sizes }
            }
        };
        // Asked last, when an answer has told it.
        look.time = bucket_time(&*self.store)?.map(|now| now.plus(-began.elapsed().as_secs().cast_signed()));
        let (look, mut last) = (Arc::new(look), locked(&self.last));
        if last.as_ref().is_none_or(|it| it.began <= began) {
            *last = Some(look.clone());
        }
        Ok(look)
    }

    /// For work in the background: those who ask for the same moment share one.
    pub fn look_since(&self, moment: Instant) -> Result<Arc<Look>> {
        let _turn = locked(&self.turn);
        let last = locked(&self.last).clone();
        last.filter(|it| moment <= it.began).map_or_else(|| self.look(), Ok)
    }

    fn after(&self, last: &Look, time: Time, began: Instant) -> Result<Look> {
        let noticed = || {
            let mut ahead = BTreeSet::new();
            let listed = self.store.list_after(&notices(), &notices_of(time.plus(-HEEDED)), &mut |key| {
                ahead.extend(parse_notice(key).filter(|(id, size)| last.size(id) < *size).map(|(id, _)| id));
                ControlFlow::Continue(())
            });
            listed.map(|()| ahead)
        };
        let (catalog, stale) = overlap::both(true, || self.newest(&LogName::Catalog), noticed);
        let (catalog, mut stale) = (catalog?, stale?);
        stale.extend(last.sizes.keys().nth(last.turn % last.sizes.len().max(1)).cloned());
        if catalog != last.catalog {
            stale.extend(self.stored()?.into_iter().filter(|id| !last.sizes.contains_key(id)));
        }
        let mut sizes = last.sizes.clone();
        sizes.extend(self.sizes(Vec::from_iter(stale))?);
        Ok(Look { began, time: None, swept: last.swept, turn: last.turn + 1, catalog, sizes })
    }

    fn stored(&self) -> Result<Vec<ControlId>> {
        Archive::controls_in(&*self.store)
    }

    fn newest(&self, log: &LogName) -> Result<Option<String>> {
        Ok(self.store.first(&log.checkpoints_prefix(), &|key| log.checkpoint_size(key).is_some())?.map(|it| it.key))
    }

    fn sizes(&self, controls: Vec<ControlId>) -> Result<BTreeMap<ControlId, u64>> {
        let size = |id: &ControlId| {
            let log = LogName::Control(id.clone());
            self.newest(&log).map(|key| key.and_then(|key| log.checkpoint_size(&key)).unwrap_or(0))
        };
        let sizes = overlap::requests(self.store.is_remote()).try_map(&controls, size)?;
        Ok(controls.into_iter().zip(sizes).collect())
    }
}
