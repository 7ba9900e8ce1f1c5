//! Making an owner's statement on a pack, and sealing it once they have signed.

use tickmark_evidence::{
    Invalid, LogName,
    delegation::Standing,
    entry::Sealed,
    period::Period,
    sign_off::{Draft, Meaning, SignOff, SignerRole, Statement, bar_to_effective},
    verdict::Doubt,
};

use crate::{Emitter, Error, Result, refuse};

/// A paragraph or two. More belongs in a follow-up, and would not fit on the way to the provider.
const MAX_WORDS: usize = 2000;

fn refusal(doubt: Doubt) -> Error {
    Invalid(doubt.to_string()).into()
}

impl Emitter {
    /// The statement that `name` may sign now.
    pub fn statement(&self, draft: &Draft, name: &str) -> Result<Statement> {
        let (Draft { control, period, freeze, meaning, .. }, now) = (draft.clone(), self.vault.clock.now());
        self.vault.grants()?.bar_to_signing(name, now).map_or(Ok(()), refuse)?;
        let (Period::Quarter(..), Some(view)) = (period, self.vault.signed(&LogName::Control(control.clone()))?) else {
            return refuse("a pack is of one control and one quarter, such as 2026-Q3");
        };
        let population = self.vault.population(&view, &control, period, view.freeze())?.intact()?;
        let (window, size) = (population.window, view.log.size());
        let standing = Standing::of(name, &population.schedule, &population.delegations, now);
        let Some(standing) = standing else {
            return refuse(format!("{name} is neither the owner of {control} nor their delegate today"));
        };
        if now < window.end {
            return refuse(format!("{period} has not ended; signing opens at {}", window.end));
        }
        if !population.schedule.applies_in(window) {
            return refuse(format!("{control} was not in force in {period}, so there is nothing to sign"));
        }
        if freeze.catalog_size > view.catalog.head.size || !view.log.extends(freeze.head)? {
            return refuse("the form is of another log; open the pack again");
        }
        let excerpt = view.log.excerpt(&control, window)?;
        let pack = |size| excerpt.pack(period, window, size).map(|it| it.digest).map_err(refusal);
        if pack(freeze.head.size)? != pack(size)? {
            return refuse("the pack changed while you were reviewing it; look at the change, and choose again");
        }
        let supersedes = excerpt.last_sign_off(window, size);
        if supersedes != excerpt.last_sign_off(window, freeze.head.size) {
            return refuse("the pack has been signed since you opened it; sign again only to supersede that");
        }
        if let Some(why) = bar_to_effective(&population).filter(|_| meaning == Meaning::Effective) {
            return refuse(format!("it cannot be signed as plainly effective while {why}; sign with exceptions"));
        }
        let words = draft.words.replace("\r\n", "\n").trim().to_owned();
        if meaning == Meaning::Declined && words.is_empty() {
            return refuse("give your reason for declining, in your own words");
        }
        if words.chars().count() > MAX_WORDS {
            return refuse(format!("your own words may have {MAX_WORDS} characters at most; shorten them"));
        }
        Ok(Statement {
            text: meaning.text(&control, period),
            pack: pack(size)?,
            control_id: control,
            period,
            window,
            name: name.to_ascii_lowercase(),
            role: SignerRole::of(&standing),
            on_behalf_of: standing.delegate_of().map(String::from),
            meaning,
            words,
            freeze,
            supersedes,
            time: now,
        })
    }

    /// Believes nothing in it: the statement has been in a browser's hands, and time has passed.
    pub fn sign(&self, sign_off: &SignOff) -> Result<()> {
        let statement = sign_off.open().map_err(refusal)?;
        let Statement { control_id: control, period, freeze, meaning, words, time, .. } = statement.clone();
        let draft = Draft { control: control.clone(), period, freeze, meaning, words };
        if statement != (Statement { time, ..self.statement(&draft, &statement.name)? }) {
            return refuse("your part in this control changed while you were signing; sign again");
        }
        self.vault.append(&LogName::Control(control.clone()), |writer| -> Result<_> {
            let (log, entry) = (&writer.snapshot, writer.entry(sign_off)?);
            let sealed: Sealed<SignOff> = entry.open(log.size()).map_err(refusal)?;
            let excerpt = log.excerpt(&control, statement.window)?;
            let catalog = self.vault.catalog()?;
            log.asking_extends(|extends| excerpt.check(&sealed, &catalog, extends))?.map_err(refusal)?;
            Ok(vec![entry])
        })?;
        self.follow(&control);
        Ok(())
    }
}
