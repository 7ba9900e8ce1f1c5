//! How each sink's deliveries stand. A portal shares nothing with the emitter but the archive, so it is noted there.
//!
//! A note is written when that changes, and is no evidence. Every reader sees it, and it cannot be erased.

use serde::{Deserialize, Serialize};
use tickmark_evidence::{Digest, Invalid, Time, canonical, catalog::Catalog, entry::Mac, layout};

use crate::{Archive, Result, Vault, store::Object};

/// Counting down from here makes the newest note list first.
const COUNTDOWN: u32 = 999_999_999;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trouble {
    pub at: Time,
    /// In our own words, which name no secret, address or control.
    pub why: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SinkState {
    /// Since when messages wait.
    pub waiting: Option<Trouble>,
    /// The last day on which a message was refused for good.
    pub passed_over: Option<Trouble>,
}

#[derive(Serialize, Deserialize)]
struct Note {
    state: SinkState,
    mac: Mac,
}

fn folder() -> String {
    format!("{}sinks/", layout::LOGS)
}

fn key_of(sink: &str, number: u32) -> String {
    format!("{}{sink}/{number:09}.json", folder())
}

/// With the key, so that an old note cannot be copied to a newer place.
fn message(catalog: &Catalog, key: &str, state: &SinkState) -> Digest {
    Digest::of(format!("tickmark sink note\n{}\n{key}\n{}", catalog.archive(), canonical::to_string(state)))
}

impl Archive {
    /// Each sink that was ever in trouble, and its state unless the note of that does not pass its check.
    pub fn sink_states(&self, catalog: &Catalog) -> Result<Vec<(String, Option<SinkState>)>> {
        let state = |sink: String| self.newest_note(catalog, &sink).map(|(_, state)| (sink, state));
        self.store.folders(&folder())?.into_iter().map(state).collect()
    }

    fn newest_note(&self, catalog: &Catalog, sink: &str) -> Result<(u32, Option<SinkState>)> {
        let number = |key: &str| {
            let number = key.rsplit('/').next()?.strip_suffix(".json")?.parse().ok()?;
            (number <= COUNTDOWN && key == key_of(sink, number)).then_some(number)
        };
        let Some(newest) = self.store.first(&format!("{}{sink}/", folder()), &|key| number(key).is_some())? else {
            return Ok((COUNTDOWN, Some(SinkState::default())));
        };
        let note = self.store.get_listed(&newest)?.and_then(|bytes| serde_json::from_slice::<Note>(&bytes).ok());
        let is_ours =
            |it: &Note| self.check_mac(catalog, Some(&it.mac), message(catalog, &newest.key, &it.state)).is_ok();
        Ok((number(&newest.key).unwrap_or_default(), note.filter(is_ours).map(|it| it.state)))
    }
}

impl Vault {
    /// Writes nothing if the newest note says as much.
    pub fn note_sink(&self, sink: &str, state: &SinkState) -> Result<()> {
        let catalog = self.catalog()?;
        let (number, noted) = self.newest_note(&catalog, sink)?;
        if noted.as_ref() == Some(state) {
            return Ok(());
        }
        self.clock.check_against(&*self.store)?;
        let (key, key_id) = (key_of(sink, number.saturating_sub(1)), catalog.keys().records.clone());
        let value = self.keys.mac(&key_id, message(&catalog, &key, state))?;
        let text = canonical::to_string(&Note { state: state.clone(), mac: Mac { key_id, value } });
        let object = Object { key: &key, bytes: text.as_bytes() };
        match self.store.create_in_order(&[object], self.retain_until(&catalog))? {
            0 => Err(Invalid(format!("{key} is taken; configure sinks on one emitter only")).into()),
            _ => Ok(()),
        }
    }
}
