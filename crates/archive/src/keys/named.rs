//! Which keys the catalog may name next, and how old its present ones are.

use tickmark_evidence::{
    Digest, Time,
    catalog::{Catalog, Keys, SigningKey},
    time::DAY,
};

use super::Keyring;
use crate::{Error, Purpose, Result};

/// After this many days the records key is overdue.
pub const ROTATE_AFTER_DAYS: i64 = 90;

/// Keys that exist already, for the purposes that are to have them.
#[derive(Debug, Default, Clone)]
pub struct Named {
    pub records: Option<String>,
    pub logs: Option<SigningKey>,
    pub trail: Option<SigningKey>,
}

/// A key's own id. The replicas of a multi-region key differ only before it.
pub fn bare_id(key_id: &str) -> &str {
    key_id.rsplit('/').next().unwrap_or(key_id)
}

impl Purpose {
    pub const ALL: [Self; 3] = [Self::Records, Self::Logs, Self::Trail];

    pub fn name(self) -> &'static str {
        match self {
            Self::Records => "records",
            Self::Logs => "logs",
            Self::Trail => "trail",
        }
    }

    pub fn key_id(self, keys: &Keys) -> &str {
        match self {
            Self::Records => &keys.records,
            Self::Logs => &keys.logs.key_id,
            Self::Trail => &keys.trail.key_id,
        }
    }

    /// For how many whole days the catalog has named the current key.
    pub fn key_age(self, catalog: &Catalog, now: Time) -> i64 {
        let first = catalog.key_history().iter().find(|it| self.key_id(&it.body) == self.key_id(catalog.keys()));
        first.map_or(0, |it| (now.second() - it.sealed_at.second()).max(0) / DAY)
    }
}

impl Named {
    /// Refuses what would blur the keys' purposes, revive a retired key, or leave the archive unable to seal.
    pub fn check(&self, keyring: &dyn Keyring, catalog: Option<&Catalog>) -> Result<()> {
        let is_same = |a: &SigningKey, b: &SigningKey| a.public_key == b.public_key;
        if let (Some(logs), Some(trail)) = (&self.logs, &self.trail)
            && is_same(logs, trail)
        {
            let key = &logs.key_id;
            return Err(Error::Key(format!(
                "{key} cannot sign both the logs and the trail, or a portal could forge a run; name two keys"
            )));
        }
        for listed in catalog.iter().flat_map(|catalog| catalog.key_history()) {
            let Keys { records, logs, trail, .. } = &listed.body;
            let signing = self.logs.iter().chain(&self.trail).find(|it| is_same(it, logs) || is_same(it, trail));
            let mac = self.records.as_ref().filter(|it| bare_id(it) == bare_id(records));
            if let Some(key) = mac.or(signing.map(|it| &it.key_id)) {
                let since = listed.sealed_at;
                return Err(Error::Key(format!(
                    "the catalog has listed {key} since {since}, so no key was rotated; name a new key, and if \
                     you have just moved an alias, name the key by its ARN"
                )));
            }
        }
        let probe = "tickmark key check 1\n";
        if let Some(key) = &self.records
            && !keyring.verify_mac(key, Digest::of(probe), keyring.mac(key, Digest::of(probe))?)?
        {
            return Err(Error::Key(format!("{key} does not confirm its own MAC; name another key")));
        }
        if let Some(SigningKey { key_id, public_key }) = &self.logs
            && !public_key.verify(probe.as_bytes(), &keyring.sign(key_id, probe.as_bytes())?)
        {
            return Err(Error::Key(format!("{key_id} makes signatures that its public key refuses; name another key")));
        }
        Ok(())
    }

    /// With a new key from `keyring` for each of `purposes` that has none.
    pub(crate) fn filled(mut self, keyring: &dyn Keyring, purposes: &[Purpose]) -> Result<Self> {
        for purpose in purposes {
            let label = purpose.name();
            match purpose {
                Purpose::Records if self.records.is_none() => self.records = Some(keyring.create_mac_key(label)?),
                Purpose::Logs if self.logs.is_none() => self.logs = Some(keyring.create_signing_key(label)?),
                Purpose::Trail if self.trail.is_none() => self.trail = Some(keyring.create_signing_key(label)?),
                _ => {}
            }
        }
        Ok(self)
    }
}
