//! The catalog's witnesses: who they are, and how each stands.

mod refusals;
mod send;

pub use refusals::{REFUSAL_ADVICE, Refused};
pub use send::{Answer, Round};
use tickmark_evidence::{
    Invalid, LogName, Time,
    checkpoint::Checkpoint,
    entry::{Body, Leaf, Opening, Sealed},
    witness::{Cosigned, Places, Refusal, VerifierKey, Witness, Witnesses},
};

use crate::{CatalogView, Error, Result, Vault, keys::SubmissionKey, stamp::Stamp};

pub struct Standing {
    pub witness: Witness,
    /// The size of the last checkpoint that it cosigned, and when by its own clock.
    pub last: Option<(u64, Time)>,
    /// If it has cosigned nothing since.
    pub refusal: Option<Sealed<Refusal>>,
    /// The sealing of the first entry that it has yet to cosign.
    pub waiting_since: Option<Time>,
}

impl CatalogView {
    fn at<B: Body>(&self, indexes: &[u64]) -> impl DoubleEndedIterator<Item = Result<Sealed<B>>> {
        indexes.iter().map(|index| Ok(self.entries[*index as usize].open(*index)?))
    }

    pub fn witnesses(&self) -> Result<Option<Witnesses>> {
        Ok(self.at(&self.witnessing.witnesses).next_back().transpose()?.map(|it| it.body))
    }

    pub fn is_witnessed(&self) -> bool {
        self.witnesses().is_ok_and(|it| it.is_some_and(|it| !it.witnesses.is_empty()))
    }

    pub fn witness_history(&self) -> Result<Vec<Sealed<Witnesses>>> {
        self.at(&self.witnessing.witnesses).collect()
    }

    pub fn refusals(&self) -> Result<Vec<Sealed<Refusal>>> {
        self.at(&self.witnessing.refusals).collect()
    }

    /// Not yet checked.
    pub fn cosigned(&self) -> Result<Vec<Sealed<Cosigned>>> {
        self.at(&self.witnessing.cosigned).collect()
    }

    /// What a proof opens: every refusal, and the cosignatures that may bear on the heads from entry `first` on.
    pub(crate) fn testimony_after(&self, first: u64) -> impl Iterator<Item = (u64, Opening)> {
        let Places { cosigned, refusals, .. } = &self.witnessing;
        // A refusal would seem to stand without the cosignatures that followed it.
        let ended = refusals.iter().filter_map(|index| {
            let witness = self.entries[*index as usize].open::<Refusal>(*index).ok()?.body.witness;
            let mut later = self.at::<Cosigned>(&cosigned[cosigned.partition_point(|it| it < index)..]).flatten();
            let ends = |it: &Checkpoint| *index < it.head.size && it.lines_of(&witness).next().is_some();
            later.find(|it| ends(&it.body.checkpoint)).map(|it| it.index)
        });
        let indexes = cosigned.iter().filter(move |index| first < **index).chain(refusals).copied().chain(ended);
        indexes.map(|index| (index, self.entries[index as usize].opening.clone()))
    }

    /// Of those that are configured now.
    pub fn witness_standings(&self) -> Result<Vec<Standing>> {
        self.witnesses()?.into_iter().flat_map(|it| it.witnesses).map(|it| self.standing_of(it)).collect()
    }

    pub fn standing_of(&self, witness: Witness) -> Result<Standing> {
        let mut last = None;
        for sealed in self.at::<Cosigned>(&self.witnessing.cosigned).rev() {
            let Cosigned { checkpoint } = sealed?.body;
            // A bad line is no cosignature, and `verify` reports it.
            if let Ok(Some(time)) = checkpoint.cosigned_at(&witness.key) {
                last = Some((checkpoint.head.size, time));
                break;
            }
        }
        let refusal = self.refusals()?.into_iter().rfind(|it| it.body.witness.is_same(&witness.key));
        // Or each cosignature would call for another.
        let is_news = |it: &Leaf| !it.is::<Cosigned>() && !it.is::<Refusal>() && !it.is::<Stamp>();
        let added = self.witness_history()?.into_iter().find(|it| it.body.witnesses.contains(&witness));
        let first = last.map(|(size, _)| size).max(added.map(|it| it.index)).unwrap_or(0);
        let unseen = self.entries.iter().skip(first as usize).filter_map(|it| Leaf::parse(&it.leaf).ok()).find(is_news);
        let lifted = refusal.as_ref().map(|it| self.cosigned_after(it.index, &witness.key)).transpose()?.flatten();
        let refusal = refusal.filter(|_| lifted.is_none());
        Ok(Standing { witness, last, refusal, waiting_since: unseen.map(|it| it.sealed_at) })
    }
}

impl Vault {
    /// Seals what `change` makes of the last `witnesses` entry, unless that is the same.
    fn change_witnesses(&self, change: impl Fn(Option<Witnesses>) -> Result<Witnesses>) -> Result<Witnesses> {
        self.append(&LogName::Catalog, |writer| -> Result<_> {
            let old = writer.whole_catalog()?.1.iter().rev().find_map(|it| it.open(0).ok()).map(|it| it.body);
            let new = change(old.clone())?;
            if old.as_ref() == Some(&new) { Ok(Vec::new()) } else { Ok(vec![writer.entry(&new)?]) }
        })?;
        self.catalog()?.witnesses()?.ok_or_else(|| Error::Damaged("the catalog has lost its witnesses".into()))
    }

    /// Lists the `named` submission key, or a new file if there is none yet.
    pub fn witness_log(&self, named: Option<SubmissionKey>) -> Result<Witnesses> {
        let (catalog, replaces) = (self.catalog()?, named.is_some());
        let SubmissionKey { key_id, public } = match (named, catalog.witnesses()?) {
            (Some(named), _) => named,
            (None, Some(listed)) => return Ok(listed),
            (None, None) if crate::keys::is_in_kms(&catalog.keys().logs.key_id) => {
                let why = "this archive's keys are in KMS; make an ECC_NIST_EDWARDS25519 key there, and name it with \
                           `tickmark witness log --kms-key KEY`";
                return Err(Invalid(why.into()).into());
            }
            (None, None) => self.keys.create_submission_key()?,
        };
        let key = VerifierKey::of_log(&catalog.origin(&LogName::Catalog), public);
        let ours = Witnesses { key_id, key, witnesses: Vec::new() };
        self.sign_for(&ours, "tickmark key check 1\n")?;
        self.change_witnesses(|old| match old {
            Some(old) if !replaces => Ok(old),
            old => Ok(Witnesses { witnesses: old.map(|it| it.witnesses).unwrap_or_default(), ..ours.clone() }),
        })
    }

    /// One with the same key gets the new address.
    pub fn add_witness(&self, witness: &Witness) -> Result<()> {
        let listed = self.witness_log(None)?;
        let add = |old: Option<Witnesses>| {
            let mut new = old.unwrap_or_else(|| listed.clone());
            match new.witnesses.iter_mut().find(|it| it.key.is_same(&witness.key)) {
                Some(known) => *known = witness.clone(),
                None => new.witnesses.push(witness.clone()),
            }
            Ok(new)
        };
        self.change_witnesses(add).map(drop)
    }

    /// By its name, key or address.
    pub fn remove_witness(&self, named: &str) -> Result<()> {
        let is_it = |it: &Witness| [it.key.name(), &it.key.to_string(), &it.url].contains(&named.trim_end_matches('/'));
        if !self.catalog()?.witnesses()?.is_some_and(|it| it.witnesses.iter().any(is_it)) {
            return Err(Invalid(format!("{named:?} is no witness of this archive; see `tickmark witness list`")).into());
        }
        let listed = self.witness_log(None)?;
        let remove = |old: Option<Witnesses>| {
            let mut new = old.unwrap_or_else(|| listed.clone());
            new.witnesses.retain(|it| !is_it(it));
            Ok(new)
        };
        self.change_witnesses(remove).map(drop)
    }

    fn sign_for(&self, Witnesses { key_id, key, .. }: &Witnesses, text: &str) -> Result<Vec<u8>> {
        let signature = self.keys.sign_ed25519(key_id, text.as_bytes())?;
        match key.verify(text.as_bytes(), &signature) {
            true => Ok(signature),
            false => Err(Error::Key(format!("the key {key_id} is not the one that the catalog names; restore it"))),
        }
    }
}
