//! Summaries of the registry, so that a run need not read every control's log.
//!
//! They are numbered, and each is put create-only after the one from which it was made. The newest is true of every
//! control but those that it holds **open**, whose logs are read. Before a definition is committed, a summary opens its
//! control until the log has passed that entry's index. So no race and no crash leaves one that is stale.

mod packed;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Serialize};
use tickmark_evidence::{
    ControlId, Digest, canonical,
    definition::Definition,
    entry::{Mac, Sealed},
    layout,
    schedule::Schedule,
};

use crate::{
    Archive, CatalogSummary, Error, Result, Vault, locked, overlap,
    store::{Listed, Object},
};

/// Counting down from here makes the newest list first.
const COUNTDOWN: u64 = 999_999_999_999;

/// One control's definitions, of which there is at least one.
#[derive(Debug, Clone)]
pub struct Defined {
    definitions: Vec<Sealed<Definition>>,
    /// A run needs the calendars of only a few controls.
    schedule: OnceLock<Schedule>,
}

pub type Controls = BTreeMap<ControlId, Defined>;

impl Defined {
    pub fn of(schedule: Schedule) -> Option<Self> {
        let definitions = Vec::from_iter(schedule.terms().iter().map(|term| term.definition.clone()));
        (!definitions.is_empty()).then(|| Self { definitions, schedule: schedule.into() })
    }

    pub fn all(&self) -> impl Iterator<Item = &Definition> {
        self.definitions.iter().map(|it| &it.body)
    }

    pub fn latest(&self) -> &Definition {
        &self.definitions[self.definitions.len() - 1].body
    }

    pub fn schedule(&self) -> &Schedule {
        // Only an unknown time zone fails, and no summary with one is unpacked.
        self.schedule.get_or_init(|| Schedule::new(self.definitions.clone()).unwrap_or_default())
    }
}

impl PartialEq for Defined {
    fn eq(&self, other: &Self) -> bool {
        self.definitions == other.definitions
    }
}

/// What runs are routed and kept by. Its definitions lack what only people read: title, owner and `about`.
pub struct Routing {
    pub controls: Arc<Controls>,
    /// Why each of these is not among them.
    pub damaged: BTreeMap<ControlId, String>,
}

#[derive(Clone, Default, PartialEq)]
struct State {
    controls: Arc<Controls>,
    /// Each with the index at which a definition may appear.
    open: BTreeMap<ControlId, u64>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    body: String,
    mac: Mac,
}

/// The newest summary, and the key that vouches for it if one does.
struct Newest {
    listed: Listed,
    state: State,
    vouched_by: Option<String>,
}

/// What the next summary is made from.
struct Base {
    next: u64,
    newest: Option<Arc<Newest>>,
    /// If not, only what it holds open counts, which can do no more than add work.
    is_trusted: bool,
}

impl Base {
    fn state(&self) -> Option<&State> {
        self.newest.as_ref().map(|it| &it.state)
    }

    fn is(&self, state: &State) -> bool {
        let is_same = |it: &State| it.open == state.open && (Arc::ptr_eq(&it.controls, &state.controls) || it == state);
        self.is_trusted && self.state().is_some_and(is_same)
    }
}

#[derive(Default)]
pub(crate) struct Known {
    newest: Option<Arc<Newest>>,
    /// A better summary with its number. It waits for an append, as a dry run writes nothing.
    unstored: Option<(u64, State)>,
}

fn prefix() -> String {
    format!("{}summaries/registry/", layout::LOGS)
}

/// The slash keeps a folder's listing short.
fn key(number: u64) -> String {
    let left = COUNTDOWN.saturating_sub(number);
    format!("{}{:010}/{:02}.json", prefix(), left / 100, left % 100)
}

fn number_of(text: &str) -> Option<u64> {
    let left = text.strip_prefix(&prefix())?.strip_suffix(".json")?.replace('/', "").parse().ok()?;
    COUNTDOWN.checked_sub(left).filter(|number| key(*number) == text)
}

fn mac_message(catalog: &CatalogSummary, number: u64, body: &str) -> Digest {
    Digest::of(format!("tickmark registry 1\n{}\n{number}\n{}\n", catalog.archive(), Digest::of(body)))
}

impl Archive {
    fn newest_registry(&self) -> Result<Option<Listed>> {
        self.store.first(&prefix(), &|key| number_of(key).is_some())
    }

    /// 0 if there is no summary.
    pub(crate) fn last_registry_number(&self) -> Result<u64> {
        Ok(self.newest_registry()?.and_then(|it| number_of(&it.key)).unwrap_or(0))
    }
}

impl Vault {
    /// As of this call, whoever has changed a definition. Costs two listings unless one has.
    pub fn routing(&self) -> Result<Routing> {
        let (catalog, listed) = overlap::both(self.is_remote(), || self.summary(), || self.newest_registry());
        let catalog = catalog?;
        let base = self.base(&catalog, listed?)?;
        let (state, damaged) = self.brought_up(&catalog, &base, !base.is_trusted)?;
        let controls = state.controls.clone();
        if !base.is(&state) {
            locked(&self.registry).unstored = Some((base.next, state));
        }
        Ok(Routing { controls, damaged })
    }

    /// Stores what [`Vault::routing`] had to read from the logs, unless another summary has come since.
    pub(crate) fn store_routing(&self, catalog: &CatalogSummary) -> Result<()> {
        let unstored = locked(&self.registry).unstored.take();
        unstored.map_or(Ok(()), |(number, state)| self.put_registry(catalog, number, &state).map(drop))
    }

    /// Holds the newest summary against every log, so that nothing which escaped it outlasts the next heads.
    pub(crate) fn review_registry(&self) -> Result<()> {
        let catalog = self.summary()?;
        let base = self.base(&catalog, self.newest_registry()?)?;
        let (state, _) = self.brought_up(&catalog, &base, true)?;
        if base.is(&state) { Ok(()) } else { self.put_registry(&catalog, base.next, &state).map(drop) }
    }

    /// Once this returns, every run reads these controls' logs until they have passed these indexes.
    pub(crate) fn announce(&self, catalog: &CatalogSummary, places: &[(&ControlId, u64)]) -> Result<()> {
        let (places, mut tried) = (Vec::from_iter(places.iter().filter(|(id, _)| !id.is_built_in())), None);
        if places.is_empty() {
            return Ok(());
        }
        loop {
            let base = self.base(catalog, self.newest_registry()?)?;
            let mut state = match base.state().filter(|_| base.is_trusted) {
                Some(state) if places.iter().all(|(id, at)| state.open.get(*id) >= Some(at)) => return Ok(()),
                Some(state) => state.clone(),
                None => self.brought_up(catalog, &base, true)?.0,
            };
            for (id, at) in &places {
                let open = state.open.entry((*id).clone()).or_default();
                *open = (*open).max(*at);
            }
            if tried.replace(base.next) == Some(base.next) {
                return Err(Error::Damaged(format!("{} is taken, and unreadable", key(base.next))));
            }
            if self.put_registry(catalog, base.next, &state)? {
                return Ok(());
            }
        }
    }

    fn base(&self, catalog: &CatalogSummary, listed: Option<Listed>) -> Result<Base> {
        let number = listed.as_ref().and_then(|it| number_of(&it.key)).unwrap_or(0);
        let newest = listed.map(|listed| self.read_registry(catalog, listed, number)).transpose()?;
        // A retired key may have leaked.
        let is_vouched = newest.as_ref().is_some_and(|it| it.vouched_by.as_ref() == Some(&catalog.keys().records));
        let first_good = catalog.first_good_registry();
        Ok(Base { next: first_good.max(number + 1), newest, is_trusted: is_vouched && first_good <= number })
    }

    fn read_registry(&self, catalog: &CatalogSummary, listed: Listed, number: u64) -> Result<Arc<Newest>> {
        let known = locked(&self.registry).newest.clone();
        if let Some(known) = known.filter(|it| it.listed == listed && it.vouched_by.is_some()) {
            return Ok(known);
        }
        let stored = self.store.get_listed(&listed)?.and_then(|bytes| serde_json::from_slice::<Stored>(&bytes).ok());
        let read = stored.and_then(|Stored { body, mac }| {
            let state = packed::unpack(&body)?;
            let is_true = self.check_mac(catalog, Some(&mac), mac_message(catalog, number, &body)).is_ok();
            Some((state, is_true.then_some(mac.key_id)))
        });
        let (state, vouched_by) = read.unwrap_or_default();
        Ok(locked(&self.registry).newest.insert(Arc::new(Newest { listed, state, vouched_by })).clone())
    }

    /// From the logs that `base` holds open, or from all. Gives the damaged ones too, which stay open.
    fn brought_up(
        &self,
        catalog: &CatalogSummary,
        base: &Base,
        from_all: bool,
    ) -> Result<(State, BTreeMap<ControlId, String>)> {
        let (mut state, mut damaged) = (base.state().cloned().unwrap_or_default(), BTreeMap::new());
        let mut unknown = BTreeSet::from_iter(state.open.keys().cloned());
        if from_all {
            state.controls = Arc::default();
            unknown.extend(self.registrable(catalog)?);
        }
        for (id, read) in self.schedules_of(catalog, unknown)? {
            let defined = match read {
                Ok((size, schedule)) => {
                    if state.open.get(&id).is_some_and(|at| *at < size) {
                        state.open.remove(&id);
                    }
                    packed::for_routing(&schedule)
                }
                Err(why) => {
                    state.open.entry(id.clone()).or_default();
                    damaged.insert(id.clone(), why);
                    None
                }
            };
            if state.controls.get(&id) != defined.as_ref() {
                let controls = Arc::make_mut(&mut state.controls);
                controls.remove(&id);
                controls.extend(defined.map(|it| (id, it)));
            }
        }
        Ok((state, damaged))
    }

    /// Whether the number is now this summary's.
    fn put_registry(&self, catalog: &CatalogSummary, number: u64, state: &State) -> Result<bool> {
        let (body, key_id) = (packed::pack(state), catalog.keys().records.clone());
        let value = self.keys.mac(&key_id, mac_message(catalog, number, &body))?;
        let text = canonical::to_string(&Stored { body, mac: Mac { key_id, value } });
        let object = Object { key: &key(number), bytes: text.as_bytes() };
        Ok(self.store.create_in_order(&[object], self.retain_until(catalog))? == 1)
    }
}
