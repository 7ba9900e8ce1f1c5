//! Granting, approving and revoking engagements, and binding people to their accounts.

use tickmark_archive::Grants;
use tickmark_evidence::{
    LogName,
    access::Role,
    engagement::{Addition, AdditionApproval, Approval, Binding, Engagement, Standing, State, Unbinding, Withdrawal},
    entry::Body,
};

use crate::{Emitter, Result, grants::is_name, refuse};

/// An address in lower case. Only ASCII is taken, so that no two spellings name one person.
pub fn email(text: &str) -> Result<String> {
    let text = text.trim();
    let is_plain = is_name(text) && text.bytes().all(|c| c.is_ascii_graphic() && !b"<>,;\"".contains(&c));
    match text.split('@').collect::<Vec<_>>()[..] {
        [name, domain] if is_plain && !name.is_empty() && !domain.is_empty() => Ok(text.to_ascii_lowercase()),
        _ => refuse(format!("{text:?} is not an e-mail address; write it like name@example.org")),
    }
}

pub(crate) fn named<'a>(grants: &'a Grants, name: &str) -> Result<&'a Standing> {
    let missing = || refuse(format!("there is no engagement {name:?}; `tickmark engagement list` shows them"));
    grants.engagement(name).map_or_else(missing, Ok)
}

impl Emitter {
    /// Seals what `decide` makes of the grants as they are at the moment of the commit.
    pub(crate) fn amend<B: Body>(&self, mut decide: impl FnMut(&Grants) -> Result<Option<B>>) -> Result<()> {
        self.vault.append(&LogName::Grants, |writer| -> Result<_> {
            let body = decide(&Grants::read(&writer.snapshot)?)?;
            Ok(body.map(|body| writer.entry(&body)).transpose()?.into_iter().collect())
        })?;
        Ok(())
    }

    pub fn grant(&self, mut engagement: Engagement) -> Result<()> {
        engagement.name = engagement.name.trim().into();
        engagement.granted_by = email(&engagement.granted_by)?;
        engagement.people = engagement.people.iter().map(|person| email(person)).collect::<Result<_>>()?;
        engagement.people.sort();
        engagement.people.dedup();
        let known = self.vault.controls(&*self.vault.catalog()?)?;
        if let Some(control) = engagement.controls.iter().find(|id| !known.contains(id)) {
            return refuse(format!("the archive has no control {control}; check the spelling, or register it first"));
        }
        if !is_name(&engagement.name) {
            return refuse("an engagement's name is one line of text, such as \"Annual audit 2026\"; give one");
        }
        if engagement.people.is_empty() {
            return refuse("an engagement is for named people; give at least one e-mail address");
        }
        if engagement.people.contains(&engagement.granted_by) {
            return refuse("nobody grants themselves an engagement; have another admin grant it");
        }
        if engagement.closes <= engagement.opens.max(self.vault.clock.now()) {
            return refuse("its access would end before it starts, or has ended already; give a later last day");
        }
        self.amend(|grants| match grants.engagement(&engagement.name) {
            Some(taken) => {
                refuse(format!("there is an engagement {:?} already; give this one another name", taken.terms.name))
            }
            None => Ok(Some(engagement.clone())),
        })
    }

    pub fn approve(&self, name: &str, by: &str) -> Result<()> {
        let by = email(by)?;
        self.amend(|grants| {
            let standing = named(grants, name)?;
            match standing.state(self.vault.clock.now()) {
                State::AwaitingApproval if by == standing.terms.granted_by || standing.names(&by) => {
                    refuse("the approver is neither the person who granted it nor one whom it names; ask another admin")
                }
                State::AwaitingApproval => {
                    Ok(Some(Approval { engagement: standing.terms.name.clone(), by: by.clone() }))
                }
                state if !state.is_closed() && standing.waiting().next().is_some() => {
                    let people = Vec::from_iter(standing.waiting().map(|it| it.person.as_str())).join(", ");
                    refuse(format!("what waits for approval is the adding of {people}; name one with --person"))
                }
                state => refuse(format!("this engagement is {}, so there is nothing to approve", state.describe())),
            }
        })
    }

    /// Puts a colleague on it. That needs a second approval if `always_approve`, or if the engagement did.
    pub fn add_person(&self, name: &str, person: &str, by: &str, always_approve: bool) -> Result<()> {
        let (person, by, now) = (email(person)?, email(by)?, self.vault.clock.now());
        self.amend(|grants| {
            let standing = named(grants, name)?;
            let (terms, state) = (&standing.terms, standing.state(now));
            // Whoever joins can read what the team has selected.
            let is_company = [Some(&terms.granted_by), standing.approved_by.as_ref()].contains(&Some(&person))
                || grants.roles_of(&person, now).any(|role| matches!(role, Role::Admin | Role::Owner));
            match () {
                () if state.is_closed() => refuse(format!("this engagement is {}; grant a new one", state.describe())),
                () if person == by => refuse("nobody adds themselves to an engagement; ask another admin"),
                () if standing.has_taken_off(&person) => {
                    refuse(format!("{person} was taken off this engagement, which is final; grant them another"))
                }
                () if standing.names(&person) => Ok(None),
                () if is_company => refuse(format!(
                    "{person} is an admin or an owner, and would see what the auditors select; grant them another engagement"
                )),
                () => Ok(Some(Addition {
                    engagement: terms.name.clone(),
                    person: person.clone(),
                    by: by.clone(),
                    needs_approval: always_approve || terms.needs_approval,
                })),
            }
        })
    }

    pub fn approve_person(&self, name: &str, person: &str, by: &str) -> Result<()> {
        let (person, by) = (email(person)?, email(by)?);
        self.amend(|grants| {
            let standing = named(grants, name)?;
            let state = standing.state(self.vault.clock.now());
            match standing.waiting().find(|it| it.person == person) {
                _ if state.is_closed() => {
                    refuse(format!("this engagement is {}, so there is nothing to approve", state.describe()))
                }
                None => {
                    refuse(format!("{person} does not wait to join this engagement; check the address, or add them"))
                }
                Some(it) if it.added_by == by || standing.names(&by) => {
                    refuse("the approver is neither the person who added them nor one whom it names; ask another admin")
                }
                Some(_) => Ok(Some(AdditionApproval {
                    engagement: standing.terms.name.clone(),
                    person: person.clone(),
                    by: by.clone(),
                })),
            }
        })
    }

    /// Revokes the engagement, or only `person`'s part in it.
    pub fn withdraw(&self, name: &str, person: Option<&str>, by: &str) -> Result<()> {
        let (person, by) = (person.map(email).transpose()?, email(by)?);
        self.amend(|grants| {
            let standing = named(grants, name)?;
            if let Some(stranger) = person.as_ref().filter(|it| !standing.names(it)) {
                return refuse(format!(
                    "{stranger} is not on this engagement; it names {}",
                    Vec::from_iter(standing.people().cloned()).join(", ")
                ));
            }
            let is_new = !standing.withdrawals.iter().any(|(_, it)| it.person.is_none() || it.person == person);
            Ok(is_new.then(|| Withdrawal {
                engagement: standing.terms.name.clone(),
                person: person.clone(),
                by: by.clone(),
            }))
        })
    }

    /// Binds the address if it is free, and refuses any other account. Gives the binding's entry.
    pub fn bind(&self, binding: &Binding) -> Result<u64> {
        let entry = |grants: &Grants| match grants.bindings.get(&binding.email) {
            Some(bound) if bound.body != *binding => refuse(format!(
                "{} first signed in with another account; use that one, or ask an admin to unbind the address",
                binding.email
            )),
            bound => Ok(bound.map(|it| it.index)),
        };
        if entry(&*self.vault.grants()?)?.is_none() {
            self.amend(|grants| Ok(entry(grants)?.is_none().then(|| binding.clone())))?;
        }
        entry(&*self.vault.grants()?)?
            .map_or_else(|| refuse("an admin has just unbound this address; sign in again"), Ok)
    }

    pub fn unbind(&self, address: &str, by: &str) -> Result<()> {
        let unbinding = Unbinding { email: email(address)?, by: email(by)? };
        self.amend(|grants| match grants.bindings.contains_key(&unbinding.email) {
            true => Ok(Some(unbinding.clone())),
            false => refuse(format!("{address} is bound to no account; `tickmark people list` shows who is")),
        })
    }
}
