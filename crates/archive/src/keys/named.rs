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

    /// These keys, new ones from `keyring` for the other `purposes`, and the `old` ones for the rest.
    pub(crate) fn filled(self, keyring: &dyn Keyring, old: Option<&Keys>, purposes: &[Purpose]) -> Result<Keys> {
        let kept = |purpose| old.filter(|_| !purposes.contains(&purpose)).cloned();
        let records = self.records.or(kept(Purpose::Records).map(|old| old.records));
        let logs = self.logs.or(kept(Purpose::Logs).map(|old| old.logs));
        let trail = self.trail.or(kept(Purpose::Trail).map(|old| old.trail));
        Ok(Keys {
            records: records.map_or_else(|| keyring.create_mac_key(Purpose::Records.name()), Ok)?,
            logs: logs.map_or_else(|| keyring.create_signing_key(Purpose::Logs.name()), Ok)?,
            trail: trail.map_or_else(|| keyring.create_signing_key(Purpose::Trail.name()), Ok)?,
            rotation: None,
        })
    }
}
