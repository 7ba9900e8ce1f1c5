//! Who may come in, and what waits for a second person: the `grants` log, as portals follow it.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use tickmark_evidence::{
    LogName, Time,
    access::{Credential, Redemption, Revocation, Role, SignOut},
    correction::{Decision, Outcome, Proposal, ProposalId, Proposed},
    engagement::{Added, Addition, AdditionApproval, Approval, Binding, Engagement, Standing, Unbinding, Withdrawal},
    entry::{Body, Entry, Leaf, Sealed},
};

use crate::{Archive, Result, Snapshot, locked};

#[derive(Debug, Default)]
pub struct Grants {
    /// By id.
    pub credentials: HashMap<String, Sealed<Credential>>,
    pub redeemed: HashSet<String>,
    pub revoked: HashMap<String, Sealed<Revocation>>,
    /// Session ids.
    pub signed_out: HashSet<String>,
    /// In the order of their granting.
    pub engagements: Vec<Standing>,
    /// By e-mail address.
    pub bindings: BTreeMap<String, Sealed<Binding>>,
    /// The corrections that were proposed, of every control, oldest first.
    pub proposals: Vec<Proposed>,
    key: Option<String>,
    pub size: u64,
}

impl Grants {
    pub fn read(log: &Snapshot) -> Result<Self> {
        Self::read_to(log, log.size())
    }

    /// The grants as they stood when the log had `size` entries.
    pub fn read_to(log: &Snapshot, size: u64) -> Result<Self> {
        let mut grants = Self { size, ..Self::default() };
        for tile in log.tiles() {
            for (index, leaf, entry) in log.tile(tile)?.iter().take_while(|(index, ..)| *index < size) {
                grants.take(*index, leaf, entry)?;
            }
        }
        Ok(grants)
    }

    fn take(&mut self, index: u64, leaf: &Leaf, entry: &Entry) -> Result<()> {
        let opening = &entry.opening;
        match leaf.kind.as_str() {
            Credential::KIND => {
                let credential = entry.open::<Credential>(index)?;
                self.credentials.insert(credential.body.id(), credential);
            }
            Redemption::KIND => drop(self.redeemed.insert(opening.open::<Redemption>(leaf)?.credential)),
            Revocation::KIND => {
                let revocation = entry.open::<Revocation>(index)?;
                self.revoked.entry(revocation.body.credential.clone()).or_insert(revocation);
            }
            SignOut::KIND => drop(self.signed_out.insert(opening.open::<SignOut>(leaf)?.session)),
            Engagement::KIND => {
                let terms = opening.open(leaf)?;
                self.engagements.push(Standing {
                    terms,
                    granted_at: leaf.sealed_at,
                    approved_by: None,
                    additions: Vec::new(),
                    withdrawals: Vec::new(),
                });
            }
            Approval::KIND => {
                let Approval { engagement, by } = opening.open(leaf)?;
                self.amend(&engagement, |it| it.approved_by = Some(by));
            }
            Addition::KIND => {
                let Addition { engagement, person, by, needs_approval } = opening.open(leaf)?;
                let joined_at = (!needs_approval).then_some(leaf.sealed_at);
                let added = Added { person, added_by: by, added_at: leaf.sealed_at, approved_by: None, joined_at };
                self.amend(&engagement, |it| it.additions.push(added));
            }
            AdditionApproval::KIND => {
                let AdditionApproval { engagement, person, by } = opening.open(leaf)?;
                self.amend(&engagement, |it| {
                    if let Some(added) = it.additions.iter_mut().find(|it| it.person == person) {
                        (added.approved_by, added.joined_at) = (Some(by), Some(leaf.sealed_at));
                    }
                });
            }
            Withdrawal::KIND => {
                let withdrawal: Withdrawal = opening.open(leaf)?;
                self.amend(&withdrawal.engagement.clone(), |it| it.withdrawals.push((leaf.sealed_at, withdrawal)));
            }
            Binding::KIND => {
                let binding = entry.open::<Binding>(index)?;
                self.bindings.insert(binding.body.email.clone(), binding);
            }
            Unbinding::KIND => drop(self.bindings.remove(&opening.open::<Unbinding>(leaf)?.email)),
            Proposal::KIND => {
                let (id, proposal) = (ProposalId(index), opening.open(leaf)?);
                self.proposals.push(Proposed { id, proposal, outcome: Outcome::Pending });
            }
            Decision::KIND => {
                let Decision { proposal, outcome } = opening.open(leaf)?;
                self.proposals.iter_mut().filter(|it| it.id == proposal).for_each(|it| it.outcome = outcome.clone());
            }
            _ => {}
        }
        Ok(())
    }

    fn amend(&mut self, name: &str, change: impl FnOnce(&mut Standing)) {
        if let Some(standing) = self.engagements.iter_mut().find(|it| it.terms.name == name) {
            change(standing);
        }
    }

    pub fn engagement(&self, name: &str) -> Option<&Standing> {
        self.engagements.iter().find(|it| it.terms.name.to_lowercase() == name.trim().to_lowercase())
    }

    /// The credential that a secret belongs to, live or not.
    pub fn by_secret(&self, secret: &str) -> Option<&Credential> {
        let digest = tickmark_evidence::Digest::of(secret);
        self.credentials.get(&digest.short()).map(|it| &it.body).filter(|it| it.secret_sha256 == digest)
    }

    pub fn is_live(&self, credential: &Credential, now: Time) -> bool {
        ["live", "used"].contains(&self.state_of(credential, now))
    }

    /// `revoked`, `expired`, `shut` (by its engagement), `used` (a link, whose session lives on) or `live`.
    pub fn state_of(&self, credential: &Credential, now: Time) -> &'static str {
        let admits = |name: &String| self.engagement(name).is_some_and(|it| it.admits(&credential.subject, now));
        match () {
            () if self.revoked.contains_key(&credential.id()) => "revoked",
            () if now >= credential.expires => "expired",
            () if !credential.engagement.as_ref().is_none_or(admits) => "shut",
            () if self.redeemed.contains(&credential.id()) => "used",
            () => "live",
        }
    }

    /// The roles of a person's live tokens and links.
    pub fn roles_of(&self, name: &str, now: Time) -> impl Iterator<Item = Role> {
        let held = self.credentials.values().map(|it| &it.body).filter(move |it| it.subject.eq_ignore_ascii_case(name));
        held.filter(move |it| self.is_live(it, now)).map(|it| it.role)
    }

    /// Why someone who is an auditor or an admin by any live grant cannot sign. A provider's roles are not known here.
    pub fn bar_to_signing(&self, name: &str, now: Time) -> Option<String> {
        let role = self.roles_of(name, now).find(|role| matches!(role, Role::Auditor | Role::Admin));
        let role = role.or(self.engagements.iter().any(|it| it.admits(name, now)).then_some(Role::Auditor))?;
        Some(format!(
            "{name} also has access as an {role}, and auditors and admins never sign; \
             have that access revoked, or name a delegate"
        ))
    }
}

impl Archive {
    /// Costs one listing unless the log has grown.
    pub fn grants(&self) -> Result<Arc<Grants>> {
        let key = self.log(LogName::Grants).newest()?.map(|newest| newest.key);
        let known = locked(&self.grants).clone();
        if let Some(grants) = known.clone().filter(|grants| grants.key == key) {
            return Ok(grants);
        }
        let log = self.signed_under(&*self.summary()?, &LogName::Grants)?;
        let grants = log.as_ref().map(Grants::read).transpose()?.unwrap_or_default();
        // Deleting the last checkpoint must not undo a revocation.
        if let Some(known) = known.filter(|known| known.size > grants.size) {
            return Ok(known);
        }
        Ok(locked(&self.grants).insert(Arc::new(Grants { key, ..grants })).clone())
    }
}
