//! Sealing an owner's answer to an incident.

use itertools::Itertools;
use tickmark_archive::{LogView, LogWriter};
use tickmark_evidence::{
    ControlId, Invalid, LogName, Time,
    definition::Definition,
    entry::Sealed,
    follow_up::{Answer, FollowUp, Handled, STANDS_DAYS, is_web_link},
    incident::Incident,
    layout,
    period::Period,
    population::{Freeze, Item, ItemStatus, Population},
    run::Attachment,
    sign_off::SignOff,
    time::{DAY, Window},
};

use crate::{Attached, Emitter, Result, delegations::standing, grants::is_name, refuse};

/// About a page. A longer account belongs in the attachment.
const MAX_TEXT_CHARS: usize = 4000;
/// It goes into every bundle that samples the incident.
const MAX_ATTACHMENT_BYTES: u64 = 10 << 20;

fn check(answer: &Answer, file: Option<&Attached>, definition: &Definition) -> Result<()> {
    let texts = [
        ("cause", Some(&answer.cause)),
        ("action", Some(&answer.action)),
        ("ticket link", answer.ticket.as_ref()),
        ("compensating control", answer.compensating_control.as_ref()),
        ("ticket in which it was handled", answer.handled.as_ref().map(|it| &it.ticket)),
    ];
    for (name, text) in texts.into_iter().filter_map(|(name, text)| Some((name, text?))) {
        if text.trim().is_empty() {
            return refuse(format!("the {name} is empty; fill it in"));
        }
        if text.chars().count() > MAX_TEXT_CHARS {
            return refuse(format!("the {name} is over {MAX_TEXT_CHARS} characters; shorten it, and attach the rest"));
        }
    }
    if answer.ticket.as_deref().is_some_and(|it| !is_web_link(it)) {
        return refuse("the ticket link is not a web address; paste one that starts with https:// or http://");
    }
    let Some(file @ Attached { name, content, .. }) = file else { return Ok(()) };
    if !is_name(name) {
        return refuse("the attachment's name is empty, too long or not one line; rename the file");
    }
    if !(1..=MAX_ATTACHMENT_BYTES).contains(&content.size()) {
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

/// A mistyped year would be sealed for good.
fn check_handled(Handled { on, .. }: &Handled, population: &Population, began: Time, now: Time) -> Result<()> {
    let [first, today] = [began, now].map(|time| time.date_in(&population.schedule.zone_at(time)));
    if !(first..=today).contains(on) {
        return refuse(format!(
            "it cannot have been handled on {on}; give a day from {first}, when the incident began, to {today}"
        ));
    }
    Ok(())
}

/// Whether `old` says all that `new` does, up to the item that starts at `to`.
fn repeats(old: &FollowUp, new: &FollowUp, to: Time, file: Option<&Attached>) -> bool {
    let of = |it: &FollowUp| it.attachment.as_ref().map(|it| (it.name.clone(), it.object.sha256));
    let file = file.map(|it| (it.name.clone(), it.content.sha256())).or(of(new));
    (old.from <= new.from && to <= old.to && old.by.eq_ignore_ascii_case(&new.by))
        && (&old.cause, &old.action, old.resolved) == (&new.cause, &new.action, new.resolved)
        && (&old.ticket, &old.compensating_control) == (&new.ticket, &new.compensating_control)
        && (old.corrects, &old.handled, of(old)) == (new.corrects, &new.handled, file)
}

fn last_word<'a>(incident: &'a Incident, item: &Item) -> Option<&'a Sealed<FollowUp>> {
    incident.follow_ups.iter().find(|it| item.follow_ups.last() == Some(&it.index))
}

/// The last word decides an incident's state, so it must not be one that was written in ignorance of the one before.
fn check_is_current(answer: &Answer, incident: &Incident, items: &[&Item]) -> Result<()> {
    let last_words = || items.iter().map(|it| last_word(incident, it));
    let Some(latest) = last_words().flatten().max_by_key(|it| it.index) else { return Ok(()) };
    let (entry, by) = (latest.index, &latest.body.by);
    let is_resolved = last_words().all(|it| it.is_some_and(|it| it.body.resolved));
    if is_resolved && !answer.resolved && answer.corrects.is_none() {
        return refuse(format!(
            "{by} has resolved this incident already, in entry {entry}; to reopen it, correct that follow-up"
        ));
    }
    if answer.seen.is_some_and(|seen| seen < entry) {
        return refuse(format!(
            "{by} has followed this incident up since you opened the form, in entry {entry}; \
             read that, and send yours again only if it still holds"
        ));
    }
    Ok(())
}

fn incident_of(answer: &Answer, population: &Population) -> Result<Incident> {
    let Answer { from, to, .. } = *answer;
    let is_item = |start| answer.allowed.holds(start) && population.as_corrected().any(|it| it.start == start);
    let holds = |it: &Incident| it.first.start <= from && from <= to && to <= it.last.start;
    let found = Incident::all(population).into_iter().find(|it| it.first.failure == answer.failure && holds(it));
    let why = "there is no such incident, or runs sealed since have changed it; choose it from the list again";
    Ok(found.filter(|_| is_item(from) && is_item(to)).ok_or_else(|| Invalid(why.into()))?)
}

/// The follow-up's `to` and `until`.
fn reach(answer: &Answer, incident: &Incident, population: &Population, now: Time) -> (Time, Option<Time>) {
    // Whoever is shown an earlier follow-up that still stands must be shown this one, which replaces it.
    // Once it has lapsed with nothing more to stand for, that would only reach into other quarters.
    let stood_for = |until: &Time| {
        population.as_corrected().any(|it| answer.to < it.start && it.start <= *until && it.failure == answer.failure)
    };
    let earlier = incident.follow_ups.iter().filter_map(|it| it.body.until).max();
    let earlier = earlier.filter(|until| now <= *until || stood_for(until));
    let horizon = now.plus(STANDS_DAYS * DAY);
    if answer.resolved || !answer.allowed.holds(horizon) {
        return (answer.to, earlier);
    }
    let mut later = population.as_corrected().filter(|it| it.start > incident.last.start);
    let is_recent = now <= incident.last.deadline.plus(STANDS_DAYS * DAY);
    let is_ongoing = is_recent && later.all(|it| it.status == ItemStatus::Incomplete && now <= it.deadline);
    (incident.last.start, if is_ongoing { Some(horizon) } else { earlier })
}

/// Where the follow-up of `items` starts: past the signed quarters whose items it would leave as they are, because any
/// entry about a quarter overtakes its sign-off.
fn start(answer: &Answer, incident: &Incident, items: &[&Item], writer: &LogWriter) -> Result<Time> {
    // Only a correction reopens.
    let stands = |resolved| resolved == answer.resolved || resolved && answer.corrects.is_none();
    let stays = |item: &&Item| last_word(incident, item).is_some_and(|it| stands(it.body.resolved));
    let unchanged = items.iter().copied().take_while(stays).count();
    let Some(last) = items[..unchanged].last() else { return Ok(answer.from) };
    let signed = writer.snapshot.concerning::<SignOff>(Window { start: answer.from, end: last.start.plus(1) })?.bodies;
    let is_edge = |(before, item): &(&&Item, &&Item)| {
        signed.iter().any(|it| before.start <= it.body.to && it.body.to < item.start)
    };
    let edge = items.iter().tuple_windows().take(unchanged).filter(is_edge).last();
    Ok(edge.map_or(answer.from, |(_, item)| item.start))
}

impl Emitter {
    /// Gives the follow-up's entry, and whether it is new: the same answer sent again is sealed once.
    pub fn follow_up(&self, answer: &Answer, by: &str) -> Result<(u64, bool)> {
        let (control, mut outcome) = (&answer.control, (0, false));
        let file = answer.attachment.clone().map(|(name, bytes)| Attached::new(name, bytes));
        self.vault.append(&LogName::Control(control.clone()), |writer| -> Result<_> {
            let now = self.vault.clock.now();
            let (definition, standing) = standing(writer, by, now)?;
            check(answer, file.as_ref(), &definition)?;
            let population = self.since(writer, control, answer.from.min(now), now)?;
            let incident = incident_of(answer, &population)?;
            let (to, until) = reach(answer, &incident, &population, now);
            let reached = population.as_corrected().filter(|it| (answer.from..=to).contains(&it.start));
            let reached = reached.filter(|it| it.failure == answer.failure).collect_vec();
            let ours = reached.iter().copied().filter(|it| it.start <= answer.to).collect_vec();
            let old = incident.follow_ups.iter().find(|it| Some(it.index) == answer.corrects).map(|it| &it.body);
            let mut body = FollowUp {
                control_id: control.clone(),
                from: start(answer, &incident, &reached, writer)?,
                to,
                failure: Some(answer.failure.clone()),
                until,
                by: by.to_ascii_lowercase(),
                delegate_of: standing.delegate_of().map(String::from),
                cause: answer.cause.clone(),
                action: answer.action.clone(),
                ticket: answer.ticket.clone(),
                compensating_control: answer.compensating_control.clone(),
                attachment: old.filter(|_| !answer.drops_attachment).and_then(|it| it.attachment.clone()),
                resolved: answer.resolved,
                corrects: answer.corrects,
                handled: answer.handled.clone(),
            };
            let is_whole = ours.iter().all(|it| !it.follow_ups.is_empty());
            let last = incident.follow_ups.last().filter(|_| is_whole);
            if let Some(same) = last.filter(|it| repeats(&it.body, &body, answer.to, file.as_ref())) {
                outcome = (same.index, false);
                return Ok(Vec::new());
            }
            if let Some(entry) = answer.corrects {
                let Some(old) = old else {
                    return refuse(format!(
                        "entry {entry} is no follow-up on this incident; correct one that it lists"
                    ));
                };
                if let Some(later) = incident.correction_of(entry) {
                    return refuse(format!("entry {later} has corrected that follow-up already; correct that one"));
                }
                // Whoever is shown the old words must be shown the new, whichever period the owner was looking at.
                (body.from, body.to) = (body.from.min(old.from), to.max(old.to));
                if !answer.allowed.holds(body.from) || !answer.allowed.holds(old.to) {
                    return refuse(
                        "that follow-up reaches past the period of your access; correct it with full access",
                    );
                }
            }
            if let Some(handled) = body.handled.as_ref().filter(|_| old.is_none_or(|it| it.handled != body.handled)) {
                check_handled(handled, &population, incident.first.start.min(body.from), now)?;
            }
            check_is_current(answer, &incident, &ours)?;
            if let Some(file) = &file {
                body.attachment = Some(self.store_file(writer, control, file)?);
            }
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
        let key = layout::attachment_key(control, self.vault.clock.now(), file.content.sha256());
        let object = self.place_streamed(&key, &file.content, self.vault.retain_until(&writer.catalog))?;
        Ok(Attachment { name: file.name.clone(), role: "attached".into(), size: file.content.size(), object })
    }
}
