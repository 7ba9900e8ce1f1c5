//! A control's incidents with their answers, and the form that answers one.

use leptos::prelude::*;
use tickmark_evidence::{
    Time,
    definition::DEFAULT_FOLLOW_UP_DAYS,
    delegation::{Delegation, Standing},
    entry::Sealed,
    follow_up::{FollowUp, STANDS_DAYS},
    incident::{Incident, State},
};

use crate::{
    Address, ControlHeading, IncidentRow, Page, count,
    incident::{answer, minute, more_incidents, state_counts},
    parts::{empty, link, notice, pairs, table, text, two_lines},
    text::{sentence, utc},
};

pub struct AnswerForm {
    pub typed: Address,
    pub refusal: Option<String>,
}

impl AnswerForm {
    /// A correction starts from the words that it corrects, and an update from the cause that was last given.
    pub fn of(incident: &Incident, corrects: Option<u64>) -> Self {
        let mut typed = (Address::default().with("failure", &incident.first.failure))
            .with("from", incident.first.start)
            .with("to", incident.last.start);
        let corrected = incident.follow_ups.iter().find(|it| Some(it.index) == corrects);
        if let Some(Sealed { body: it, .. }) = corrected.or(incident.follow_ups.last()) {
            typed = typed.with("cause", &it.cause).with("ticket", it.ticket.as_deref().unwrap_or_default());
        }
        if let Some(Sealed { index, body: it, .. }) = corrected {
            typed = (typed.with("corrects", index).with("action", &it.action))
                .with("compensating_control", it.compensating_control.as_deref().unwrap_or_default())
                .with("resolved", incident.state == State::Resolved);
        }
        Self { typed, refusal: None }.shown_with(incident)
    }

    /// Notes which follow-ups stand above the form, so that it is refused if another is sealed meanwhile.
    pub fn shown_with(self, incident: &Incident) -> Self {
        Self { typed: self.typed.with("seen", incident.follow_ups.last().map_or(0, |it| it.index)), ..self }
    }

    fn view(&self, page: &Address, back: &Address, standing: Option<&Standing>) -> AnyView {
        let typed = &self.typed;
        let hidden = ["from", "to", "failure", "corrects", "seen"]
            .map(|name| view! { <input type="hidden" name=name value=typed.get(name).to_owned()/> });
        let area = |label: &'static str, name: &'static str, is_required: bool| {
            // Leptos writes the text of a textarea as it is.
            let escaped = typed.get(name).replace('&', "&amp;").replace('<', "&lt;");
            view! { <label>{label}<textarea name=name rows="4" required=is_required inner_html=escaped></textarea></label> }
        };
        let choice = |value: &'static str, words: String| {
            view! { <label><input type="radio" name="resolved" value=value required checked=typed.get("resolved") == value/>{words}</label> }
        };
        let title = match typed.get("corrects") {
            "" => "Your follow-up".to_owned(),
            entry => format!("Your correction of entry {entry}"),
        };
        let name =
            standing.and_then(Standing::delegate_of).map(|it| format!(", as the delegate of {it}")).unwrap_or_default();
        let refusal = |why: &str| text(format!("{} If you attached a file, choose it again.", sentence(why)));
        view! {
            <form class="panel follow-up" method="post" enctype="multipart/form-data" action=page.href()>
                <h2>{text(title)}</h2>
                {self.refusal.as_deref().map(|why| notice("warn", "This was not accepted.", refusal(why)))}
                {hidden}
                <div class="fields">{area("Cause: why did it happen?", "cause", true)}{area("Action: what was done, or will be?", "action", true)}</div>
                <div class="fields">
                    {area("Compensating control: what covered the risk meanwhile? (optional)", "compensating_control", false)}
                    <div class="fields stacked">
                        <label>"Ticket link (optional)"<input name="ticket" inputmode="url" placeholder="https://…" value=typed.get("ticket").to_owned()/></label>
                        <label>"Attachment, up to 10 MiB (optional)"<input name="attachment" type="file"/></label>
                    </div>
                </div>
                <fieldset class="choices">
                    <legend>"Is it resolved?"</legend>
                    {choice("true", "Yes, the cause is dealt with".into())}
                    {choice("false", format!("Not yet. If it is still failing, this also answers the same failure for the next {STANDS_DAYS} days"))}
                </fieldset>
                <div class="actions">
                    <button class="button">"Seal the follow-up"</button>
                    <a class="button quiet" href=back.href()>"Cancel"</a>
                    <small>{text(format!("It is sealed in your own name{name}, and auditors read it. It can be corrected but never erased, so leave out personal data."))}</small>
                </div>
            </form>
        }
        .into_any()
    }
}

pub struct FollowUpsPage {
    pub heading: ControlHeading,
    pub now: Time,
    /// Of every incident in the period.
    pub states: Vec<State>,
    /// One page of them, newest first.
    pub rows: Vec<IncidentRow>,
    pub skipped: usize,
    pub chosen: Option<IncidentRow>,
    pub form: Option<AnswerForm>,
    /// The viewer's.
    pub standing: Option<Standing>,
    /// Follow-ups whose items have since passed, or gone wrong in another way.
    pub others: Vec<Sealed<FollowUp>>,
    pub delegations: Vec<Sealed<Delegation>>,
}

impl FollowUpsPage {
    fn list(&self) -> Address {
        Address::of(&self.heading.period.address.path).with("period", self.heading.period.period)
    }

    fn form_of(&self, row: &IncidentRow) -> Option<Address> {
        self.standing.as_ref().map(|_| self.list().with("incident", &row.incident.first.id))
    }

    fn line(&self, row: &IncidentRow) -> Vec<AnyView> {
        let (start, page) = (minute(row.incident.first.start), self.form_of(row));
        let button = page.as_ref().filter(|_| row.incident.state != State::Resolved).map(|page| {
            let words = if row.incident.follow_ups.is_empty() { "Answer" } else { "Update" };
            view! { <p><a class="button quiet" href=page.href() aria-label=format!("{words} the incident of {start}")>{words}</a></p> }
        });
        let answers = view! { {row.answers(page.as_ref())}{button} }.into_any();
        vec![two_lines(text(start), row.items()), row.what(), row.state(), row.deadline(self.now), answers]
    }

    fn one(&self, row: &IncidentRow) -> AnyView {
        let (it, control) = (&row.incident, &row.control);
        let run =
            it.first.runs.first().map(|entry| link(format!("/controls/{control}/runs/{entry}"), "Open its first run"));
        let facts = [
            ("Items", view! { {text(row.items())}" "{run.map(|it| view! { <small>{it}</small> })} }.into_any()),
            ("What failed", row.what()),
            ("State", row.state()),
            ("Deadline", row.deadline(self.now)),
        ];
        view! {
            <section class="panel incident">
                <h2>{format!("The incident of {}", minute(it.first.start))}</h2>
                <div class="strip">{pairs(facts.map(|(label, value)| (label.into(), value)))}</div>
                {(!it.follow_ups.is_empty()).then(|| row.answers(self.form_of(row).as_ref()))}
            </section>
        }
        .into_any()
    }

    fn all(&self) -> AnyView {
        let address = &self.heading.period.address;
        let is_sealed = |it: &Sealed<FollowUp>| it.index.to_string() == address.get("sealed");
        let sealed = self.rows.iter().flat_map(|it| &it.incident.follow_ups).any(is_sealed);
        let days = self.heading.definition.as_ref().and_then(|it| it.follow_up_days).unwrap_or(DEFAULT_FOLLOW_UP_DAYS);
        let header = ["Began", "What failed", "State", "Deadline", "Follow-ups"];
        let summary = format!("{}: {}.", count(self.states.len() as u64, "incident"), state_counts(&self.states));
        let listed = match self.states.is_empty() {
            true => empty("Nothing in this period needs a follow-up."),
            false => view! { <p>{summary}</p><div class="incidents">{table("Incidents", &header, self.rows.iter().map(|it| self.line(it)))}</div> }.into_any(),
        };
        let others = (!self.others.is_empty()).then(|| {
            view! {
                <h2>"Follow-ups on slots that later runs have changed"</h2>
                <div class="panel">{self.others.iter().map(|it| answer(it, None, None)).collect_view()}</div>
            }
        });
        view! {
            {sealed.then(|| notice("info", "The follow-up is sealed.", link("/", "See what else needs you")))}
            {listed}
            {more_incidents(&self.list(), self.skipped, self.states.len())}
            <p class="muted">{format!(
                "Consecutive items that went wrong in the same way are one incident, which the owner answers within {}. \
                 This list is the server's, as of {}; your browser proves a sampled item's follow-ups in the worksheet.",
                count(days.into(), "day"), minute(self.now),
            )}</p>
            {others}
            {self.delegated()}
        }
        .into_any()
    }

    fn delegated(&self) -> Option<AnyView> {
        let line = |Sealed { index, sealed_at, body: it }: &Sealed<Delegation>| {
            let end = self.delegations.iter().find(|end| end.body.ends == Some(*index));
            let ended = end.map_or("–".into(), |it| utc(it.sealed_at));
            [&it.delegate, &it.owner, &format!("{} to {}", it.first_day, it.last_day), &utc(*sealed_at), &ended]
                .map(text)
                .into()
        };
        let lines = self.delegations.iter().filter(|it| it.body.ends.is_none()).map(line);
        let header = ["Delegate", "For the owner", "Days", "Sealed", "Ended early"];
        (!self.delegations.is_empty())
            .then(|| view! { <h2>"Delegations"</h2>{table("Delegations", &header, lines)} }.into_any())
    }
}

impl Page for FollowUpsPage {
    const SECTION: &'static str = "Controls";

    fn title(&self) -> String {
        format!("Follow-ups of {}", self.heading.id)
    }

    fn view(self) -> AnyView {
        let page = self.list().with("incident", self.heading.period.address.get("incident"));
        view! {
            {self.heading.view("Follow-ups")}
            {self.chosen.as_ref().map(|row| self.one(row))}
            {self.form.as_ref().map(|form| form.view(&page, &self.list(), self.standing.as_ref()))}
            {self.chosen.is_none().then(|| self.all())}
        }
        .into_any()
    }
}
