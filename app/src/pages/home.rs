//! The owner's home page: what needs them, across their controls and quarters.

use jiff::civil::Date;
use leptos::prelude::*;
use tickmark_evidence::{
    Time,
    definition::Definition,
    delegation::{Delegation, Standing},
    entry::Sealed,
    incident::State,
    period::Period,
};

use crate::{
    Address, IncidentRow, Page, count,
    incident::{minute, more_incidents, state_counts},
    pack::Awaiting,
    parts::{empty, link, notice, table, text, two_lines},
    text::sentence,
};

/// A control that the viewer answers for.
#[derive(Clone)]
pub struct OwnedControl {
    pub definition: Definition,
    pub standing: Standing,
    /// Those that last, or have yet to start.
    pub delegations: Vec<Sealed<Delegation>>,
    /// Why its incidents cannot be listed.
    pub trouble: Option<String>,
}

/// An incident that is not resolved.
pub struct Task {
    /// The control's.
    pub title: String,
    /// A period that holds all of it.
    pub period: Period,
    pub row: IncidentRow,
}

pub struct HomePage {
    pub now: Time,
    /// How far back incidents were looked for, within `granted`.
    pub since: Date,
    pub granted: Option<Period>,
    /// Of every incident that is not resolved.
    pub states: Vec<State>,
    /// One page of them, the most urgent first.
    pub tasks: Vec<Task>,
    pub skipped: usize,
    pub awaiting: Vec<Awaiting>,
    pub controls: Vec<OwnedControl>,
    /// Why each log that cannot be read at all cannot.
    pub lost: Vec<String>,
    /// The delegation form as it was sent, and why it was refused.
    pub typed: Address,
    pub refusal: Option<String>,
}

impl Task {
    fn line(&self, now: Time) -> Vec<AnyView> {
        let Self { title, period, row } = self;
        let list = Address::of(format!("/controls/{}/follow-ups", row.control)).with("period", period);
        let (start, href) = (minute(row.incident.first.start), list.with("incident", &row.incident.first.id).href());
        let words = if row.incident.follow_ups.is_empty() { "Answer" } else { "Update" };
        vec![
            two_lines(link(list.href(), title), format!("{} · {period}", row.control)),
            two_lines(view! { <span class="when">{start.clone()}</span> }.into_any(), row.items()),
            row.what(),
            row.state(),
            row.deadline(now),
            view! { <a class="button quiet" href=href aria-label=format!("{words} the incident of {start} in {}", row.control)>{words}</a> }.into_any(),
        ]
    }
}

impl OwnedControl {
    fn line(&self) -> Vec<AnyView> {
        let id = &self.definition.control_id;
        let delegate = |Sealed { index, body: it, .. }: &Sealed<Delegation>| {
            let end = (self.standing == Standing::Owner).then(|| view! {
                <input type="hidden" name="control" value=id.to_string()/>
                <button class="button quiet" name="end" value=index.to_string() aria-label=format!("End the delegation of {id} to {}", it.delegate)>"End now"</button>
            });
            let who = two_lines(text(&it.delegate), format!("{} to {}", it.first_day, it.last_day));
            view! { <form class="delegate" method="post" action="/delegations"><div>{who}</div>{end}</form> }
        };
        vec![
            two_lines(link(format!("/controls/{id}/follow-ups"), &self.definition.title), id.as_str()),
            text(self.standing.delegate_of().map_or("Owner".into(), |owner| format!("Delegate of {owner}"))),
            match self.delegations.is_empty() {
                true => view! { <span class="muted">"None"</span> }.into_any(),
                false => self.delegations.iter().map(delegate).collect_view().into_any(),
            },
        ]
    }
}

impl HomePage {
    fn incidents(&self) -> AnyView {
        let unread = |it: &OwnedControl| Some(format!("{}: {}", it.definition.control_id, it.trouble.as_ref()?));
        let troubles: Vec<_> = self.controls.iter().filter_map(unread).chain(self.lost.clone()).collect();
        let reach = self.granted.map(|it| format!(", within {it}, which your access covers")).unwrap_or_default();
        let header = ["Control", "Began", "What failed", "State", "Deadline", "Next"];
        let listed = match () {
            () if !self.states.is_empty() => {
                table("Open incidents", &header, self.tasks.iter().map(|it| it.line(self.now)))
            }
            () if troubles.is_empty() => empty("No incident needs you."),
            () => ().into_any(),
        };
        view! {
            <h2>"Open incidents"</h2>
            {troubles.iter().map(|why| notice("bad", "A control's incidents cannot be listed.", text(sentence(why)))).collect_view()}
            {listed}
            {more_incidents(&Address::of("/"), self.skipped, self.states.len())}
            <p class="muted">{format!("Incidents since {}{reach}. Each stays here until you say that it is resolved.", self.since)}</p>
        }
        .into_any()
    }

    fn form(&self) -> Option<AnyView> {
        let typed = &self.typed;
        let input = |label: &'static str, name: &'static str, kind: &'static str| {
            view! { <label>{label}<input name=name type=kind value=typed.get(name).to_owned() required=name != "first_day"/></label> }
        };
        let tick = |it: &Definition| {
            let id = it.control_id.to_string();
            let is_ticked = typed.query.iter().any(|(name, value)| name == "control" && *value == id);
            view! { <label><input type="checkbox" name="control" value=id.clone() checked=is_ticked/>{text(format!("{id} {}", it.title))}</label> }
        };
        let owned: Vec<_> = self.controls.iter().filter(|it| it.standing == Standing::Owner).collect();
        (!owned.is_empty() && self.granted.is_none()).then(|| view! {
            <form class="panel" method="post" action="/delegations">
                <h2>"Delegate"</h2>
                <div class="fields">
                    {input("The delegate's e-mail address", "delegate", "email")}
                    {input("First day (empty for today)", "first_day", "date")}
                    {input("Last day", "last_day", "date")}
                </div>
                <fieldset class="ticks"><legend>"Controls"</legend>{owned.iter().map(|it| tick(&it.definition)).collect_view()}</fieldset>
                <div class="actions">
                    <button class="button">"Delegate"</button>
                    <small>"They see these controls, and answer and sign in their own name. They need the owner role. You keep your own rights."</small>
                </div>
            </form>
        }.into_any())
    }
}

impl Page for HomePage {
    const SECTION: &'static str = "Home";

    fn title(&self) -> String {
        "What needs you".into()
    }

    fn view(self) -> AnyView {
        let open = (!self.states.is_empty()).then(|| format!(" · incidents: {}", state_counts(&self.states)));
        let controls = match self.controls.is_empty() {
            true => {
                empty("No control names you as its owner or delegate. The registry of controls says who owns each.")
            }
            false => table(
                "Your controls",
                &["Control", "You are", "Delegates"],
                self.controls.iter().map(OwnedControl::line),
            ),
        };
        view! {
            <div class="heading"><div>
                <h1>"What needs you"</h1>
                <p class="muted">{count(self.controls.len() as u64, "control")}{open}</p>
            </div></div>
            {self.refusal.as_deref().map(|why| notice("warn", "The delegation was not accepted.", text(sentence(why))))}
            {self.incidents()}
            {Awaiting::view(&self.awaiting)}
            <h2 id="delegation">"Your controls"</h2>
            {controls}
            {self.form()}
        }
        .into_any()
    }
}
