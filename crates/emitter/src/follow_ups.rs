//! Sealing an owner's answer to an incident.

use tickmark_archive::{LogView, LogWriter};
use tickmark_evidence::{
    ControlId, Digest, Invalid, LogName, Time,
    definition::Definition,
    follow_up::{FollowUp, STANDS_DAYS, is_web_link},
    incident::Incident,
    layout,
    period::Period,
    population::{Freeze, Item, ItemStatus, Population},
    run::Attachment,
    time::{DAY, Window},
};

use crate::{Attached, Emitter, Result, delegations::standing, grants::is_name, refuse};

/// About a page. A longer account belongs in the attachment.
const MAX_TEXT_CHARS: usize = 4000;
/// It goes into every bundle that samples the incident.
const MAX_ATTACHMENT_BYTES: usize = 10 << 20;

/// What a person says of an incident.
#[derive(Debug, Clone)]
pub struct Answer {
    pub control: ControlId,
    /// The incident as they saw it: its first and last item's start, and its `failure`.
    pub from: Time,
    pub to: Time,
    pub failure: String,
    pub by: String,
    /// The slot times that they have access to.
    pub allowed: Window,
    pub cause: String,
    pub action: String,
    pub ticket: Option<String>,
    pub compensating_control: Option<String>,
    pub attachment: Option<Attached>,
    pub resolved: bool,
    pub corrects: Option<u64>,
    /// The entry of the last follow-up that they were shown, or 0 for none. A script need not say.
    pub seen: Option<u64>,
}

impl Answer {
    fn check(&self, definition: &Definition) -> Result<()> {
        let texts = [
            ("cause", Some(&self.cause)),
            ("action", Some(&self.action)),
            ("ticket link", self.ticket.as_ref()),
            ("compensating control", self.compensating_control.as_ref()),
        ];
        for (name, text) in texts.into_iter().filter_map(|(name, text)| Some((name, text?))) {
            if text.trim().is_empty() {
                return refuse(format!("the {name} is empty; fill it in"));
            }
            if text.chars().count() > MAX_TEXT_CHARS {
                return refuse(format!(
                    "the {name} is over {MAX_TEXT_CHARS} characters; shorten it, and attach the rest"
                ));
            }
        }
        if self.ticket.as_deref().is_some_and(|it| !is_web_link(it)) {
            return refuse("the ticket link is not a web address; paste one that starts with https:// or http://");
        }
        let Some(file @ Attached { name, bytes }) = &self.attachment else { return Ok(()) };
        if !is_name(name) {
            return refuse("the attachment's name is empty, too long or not one line; rename the file");
        }
        if bytes.is_empty() || bytes.len() > MAX_ATTACHMENT_BYTES {
            let most = MAX_ATTACHMENT_BYTES >> 20;
            return refuse(format!("{name} is empty or larger than {most} MiB; attach another file, or link to it"));
        }
        if file.is_report() && !definition.keep_row_values {
            return refuse(format!(
                "{name} is an HTML report, which may hold row values, and nothing sealed can be erased; \
                 attach only what an auditor needs, for example as a PDF"
            ));
        }
        Ok(file.check_is_sealable()?)
    }

    fn repeats(&self, it: &FollowUp) -> bool {
        let file = self.attachment.as_ref().map(|file| (&file.name, Digest::of(&file.bytes)));
        (it.from <= self.from && self.to <= it.to && it.by.eq_ignore_ascii_case(&self.by))
            && (&it.cause, &it.action, it.resolved) == (&self.cause, &self.action, self.resolved)
            && (&it.ticket, &it.compensating_control) == (&self.ticket, &self.compensating_control)
            && it.corrects == self.corrects
            && it.attachment.as_ref().map(|it| (&it.name, it.object.sha256)) == file
    }

    /// The last word decides an incident's state, so it must not be one that was written in ignorance of the one before.
    fn check_is_current(&self, incident: &Incident, items: &[&Item]) -> Result<()> {
        let last_word = |item: &&Item| incident.follow_ups.iter().find(|it| item.follow_ups.last() == Some(&it.index));
        let Some(latest) = items.iter().filter_map(last_word).max_by_key(|it| it.index) else { return Ok(()) };
        let (entry, by) = (latest.index, &latest.body.by);
        let is_resolved = items.iter().map(last_word).all(|it| it.is_some_and(|it| it.body.resolved));
        if is_resolved && !self.resolved && self.corrects.is_none() {
            return refuse(format!(
                "{by} has resolved this incident already, in entry {entry}; to reopen it, correct that follow-up"
            ));
        }
        if self.seen.is_some_and(|seen| seen < entry) {
            return refuse(format!(
                "{by} has followed this incident up since you opened the form, in entry {entry}; \
                 read that, and send yours again only if it still holds"
            ));
        }
        Ok(())
    }

    fn incident_in(&self, population: &Population) -> Result<Incident> {
        let is_item = |start| self.allowed.holds(start) && population.items.iter().any(|it| it.start == start);
        let holds = |it: &Incident| it.first.start <= self.from && self.from <= self.to && self.to <= it.last.start;
        let found = Incident::all(population).into_iter().find(|it| it.first.failure == self.failure && holds(it));
        let why = "there is no such incident, or runs sealed since have changed it; choose it from the list again";
        Ok(found.filter(|_| is_item(self.from) && is_item(self.to)).ok_or_else(|| Invalid(why.into()))?)
    }

    /// The follow-up's `to` and `until`.
    fn reach(&self, incident: &Incident, population: &Population, now: Time) -> (Time, Option<Time>) {
        // Whoever is shown an earlier follow-up that still stands must be shown this one, which replaces it.
        // Once it has lapsed with nothing more to stand for, that would only reach into other quarters.
        let stood_for = |until: &Time| {
            population.items.iter().any(|it| self.to < it.start && it.start <= *until && it.failure == self.failure)
        };
        let earlier = incident
            .follow_ups
            .iter()
            .filter_map(|it| it.body.until)
            .max()
            .filter(|until| now <= *until || stood_for(until));
        let horizon = now.plus(STANDS_DAYS * DAY);
        if self.resolved || !self.allowed.holds(horizon) {
            return (self.to, earlier);
        }
        let mut later = population.items.iter().filter(|it| it.start > incident.last.start);
        let is_recent = now <= incident.last.deadline.plus(STANDS_DAYS * DAY);
        let is_ongoing = is_recent && later.all(|it| it.status == ItemStatus::Incomplete && now <= it.deadline);
        (incident.last.start, if is_ongoing { Some(horizon) } else { earlier })
    }
}

impl Emitter {
    /// Gives the follow-up's entry, and whether it is new: the same answer sent again is sealed once.
    pub fn follow_up(&self, answer: &Answer) -> Result<(u64, bool)> {
        let (control, mut outcome) = (&answer.control, (0, false));
        self.vault.append(&LogName::Control(control.clone()), |writer| -> Result<_> {
            let now = self.vault.clock.now();
            let (definition, standing) = standing(writer, &answer.by, now)?;
            answer.check(&definition)?;
            let population = self.since(writer, control, answer.from.min(now), now)?;
            let incident = answer.incident_in(&population)?;
            let ours = population.as_corrected().filter(|it| (answer.from..=answer.to).contains(&it.start));
            let ours: Vec<_> = ours.filter(|it| it.failure == answer.failure).collect();
            let is_whole = ours.iter().all(|it| !it.follow_ups.is_empty());
            if let Some(same) = incident.follow_ups.last().filter(|it| is_whole && answer.repeats(&it.body)) {
                outcome = (same.index, false);
                return Ok(Vec::new());
            }
            let (mut from, (mut to, until)) = (answer.from, answer.reach(&incident, &population, now));
            if let Some(entry) = answer.corrects {
                let Some(old) = incident.follow_ups.iter().find(|it| it.index == entry) else {
                    return refuse(format!(
                        "entry {entry} is no follow-up on this incident; correct one that it lists"
                    ));
                };
                if let Some(later) = incident.correction_of(entry) {
                    return refuse(format!("entry {later} has corrected that follow-up already; correct that one"));
                }
                // Whoever is shown the old words must be shown the new, whichever period the owner was looking at.
                (from, to) = (from.min(old.body.from), to.max(old.body.to));
                if !answer.allowed.holds(from) || !answer.allowed.holds(old.body.to) {
                    return refuse(
                        "that follow-up reaches past the period of your access; correct it with full access",
                    );
                }
            }
            answer.check_is_current(&incident, &ours)?;
            let body = FollowUp {
                control_id: control.clone(),
                from,
                to,
                failure: Some(answer.failure.clone()),
                until,
                by: answer.by.to_ascii_lowercase(),
                delegate_of: standing.delegate_of().map(String::from),
                cause: answer.cause.clone(),
                action: answer.action.clone(),
                ticket: answer.ticket.clone(),
                compensating_control: answer.compensating_control.clone(),
                attachment: answer.attachment.as_ref().map(|it| self.store_file(writer, control, it)).transpose()?,
                resolved: answer.resolved,
                corrects: answer.corrects,
            };
            outcome = (writer.snapshot.size(), true);
            Ok(vec![writer.entry(&body)?])
        })?;
        self.follow(control);
        Ok(outcome)
    }

    /// The items from `from` on, as they will be once another entry is sealed at `now`.
    fn since(&self, writer: &LogWriter, control: &ControlId, from: Time, now: Time) -> Result<Population> {
        let Some(view) = self.vault.signed(&writer.snapshot.log.name)? else {
            return refuse(format!("{control} is still being registered; try again"));
        };
        let view = LogView { log: writer.snapshot.clone(), ..view };
        let freeze = Freeze { head: view.log.head(), ..view.freeze() };
        let until = view.log.schedule()?.counted_at(now).max(now);
        let [first, last] = [from.plus(-DAY), until.plus(DAY)].map(|it| it.date_in(&jiff::tz::TimeZone::UTC));
        Ok(self.vault.population_by(&view, control, Period::Days(first, last), freeze, now)?.intact()?)
    }

    /// A crash after this leaves an object that no entry names, and a retry adopts it.
    fn store_file(&self, writer: &LogWriter, control: &ControlId, file: &Attached) -> Result<Attachment> {
        let key = layout::attachment_key(control, self.vault.clock.now(), Digest::of(&file.bytes));
        let object = self.place(&writer.catalog, &[(key, &file.bytes)])?.swap_remove(0);
        Ok(Attachment { name: file.name.clone(), role: "attached".into(), size: file.bytes.len() as u64, object })
    }
}
