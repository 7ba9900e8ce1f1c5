//! Who may come in: the `grants` log, as portals follow it.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use tickmark_evidence::{
    LogName, Time,
    access::{Credential, Redemption, Revocation, SignOut},
    entry::{Body, Sealed},
};

use crate::{Archive, Result, Snapshot, locked};

#[derive(Debug, Default)]
pub struct Grants {
    /// By id.
    pub credentials: HashMap<String, Sealed<Credential>>,
    pub redeemed: HashSet<String>,
    pub revoked: HashSet<String>,
    /// Session ids.
    pub signed_out: HashSet<String>,
    key: Option<String>,
    size: u64,
}

impl Grants {
    pub fn read(log: &Snapshot) -> Result<Self> {
        let mut grants = Self { size: log.size(), ..Self::default() };
        for tile in log.tiles() {
            for (index, leaf, entry) in log.tile(tile)? {
                let opening = &entry.opening;
                match leaf.kind.as_str() {
                    Credential::KIND => {
                        let credential = entry.open::<Credential>(index)?;
                        grants.credentials.insert(credential.body.id(), credential);
                    }
                    Redemption::KIND => drop(grants.redeemed.insert(opening.open::<Redemption>(&leaf)?.credential)),
                    Revocation::KIND => drop(grants.revoked.insert(opening.open::<Revocation>(&leaf)?.credential)),
                    SignOut::KIND => drop(grants.signed_out.insert(opening.open::<SignOut>(&leaf)?.session)),
                    _ => {}
                }
            }
        }
        Ok(grants)
    }

    /// The credential that a secret belongs to, live or not.
    pub fn by_secret(&self, secret: &str) -> Option<&Credential> {
        let digest = tickmark_evidence::Digest::of(secret);
        self.credentials.get(&digest.short()).map(|it| &it.body).filter(|it| it.secret_sha256 == digest)
    }

    pub fn is_live(&self, credential: &Credential, now: Time) -> bool {
        now < credential.expires && !self.revoked.contains(&credential.id())
    }
}

impl Archive {
    /// Costs one listing unless the log has grown.
    pub fn grants(&self) -> Result<Arc<Grants>> {
        let key = self.log(LogName::Grants).newest_key()?;
        let known = locked(&self.grants).clone();
        if let Some(grants) = known.clone().filter(|grants| grants.key == key) {
            return Ok(grants);
        }
        let grants =
            self.signed(&LogName::Grants)?.map(|view| Grants::read(&view.log)).transpose()?.unwrap_or_default();
        // Deleting the last checkpoint must not undo a revocation.
        if let Some(known) = known.filter(|known| known.size > grants.size) {
            return Ok(known);
        }
        Ok(locked(&self.grants).insert(Arc::new(Grants { key, ..grants })).clone())
    }
}
