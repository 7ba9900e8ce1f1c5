//! Emitters share nothing but the archive, so that is where they settle who does a job that one should do.

use std::ops::Deref;

use serde::{Deserialize, Serialize};
use tickmark_evidence::{Digest, Time, canonical, layout};

use crate::{Result, Vault, random, store::Object};

#[derive(Serialize, Deserialize)]
struct Turn {
    at: Time,
    /// Tells our own put from another's of the same second.
    nonce: Digest,
}

impl Vault {
    /// Whether this process is to do `job`. Nobody else is for `lease` seconds, after which it may have crashed.
    pub fn take_turn(&self, job: &str, lease: i64) -> Result<bool> {
        let (prefix, now) = (format!("{}turns/{job}/", layout::LOGS), self.clock.now());
        let key = |n: usize| format!("{prefix}{n:06}.json");
        let taken = self.deref().store.keys(&prefix)?.len();
        if let Some(last) = taken.checked_sub(1) {
            let turn = self.store.get(&key(last), None)?.and_then(|bytes| serde_json::from_slice::<Turn>(&bytes).ok());
            if turn.is_some_and(|it| (it.at.second() - now.second()).abs() < lease) {
                return Ok(false);
            }
        }
        self.clock.check_against(&*self.store)?;
        let text = canonical::to_string(&Turn { at: now, nonce: random()? });
        let object = Object { key: &key(taken), bytes: text.as_bytes() };
        Ok(self.store.create_in_order(&[object], self.retain_until(&*self.catalog()?))? == 1)
    }
}
