//! Every control in the viewer's scope, for one period, with what needs attention first.

use std::cmp::Reverse;

use leptos::prelude::*;
use tickmark_evidence::{
    ControlId,
    definition::Definition,
    period::Period,
    population::{FollowedUp, Item, ItemStatus, Population},
    record::CheckResult,
};

use crate::{
    Address, Page, PeriodChoice, count, number,
    parts::{badge, empty, figure, link, notice, table, tag, text, two_lines, unbroken},
};

/// What a population holds that needs a look, the gravest first.
#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Attention {
    missed: u64,
    incomplete: u64,
    /// Items with no timely follow-up, gaps too.
    unanswered: u64,
    conflicts: u64,
    late: u64,
    unscheduled: u64,
    failed: u64,
}

pub struct PopulationSummary {
    period: Period,
    items: u64,
    is_provisional: bool,
    attention: Attention,
}

impl PopulationSummary {
    pub fn of(population: &Population) -> Self {
        let with = |holds: &dyn Fn(&Item) -> bool| population.items.iter().filter(|item| holds(item)).count() as u64;
        let has_failed = |item: &Item| item.result > Some(CheckResult::Pass);
        let attention = Attention {
            missed: population.count(ItemStatus::Missed),
            incomplete: population.count(ItemStatus::Incomplete),
            unanswered: with(&|it| matches!(it.followed_up, FollowedUp::Late | FollowedUp::Overdue)),
            conflicts: population.conflicts.len() as u64,
            late: with(&Item::is_late),
            unscheduled: population.unscheduled.len() as u64,
            failed: with(&has_failed),
        };
        let (period, items) = (population.period, population.items.len() as u64);
        Self { period, items, is_provisional: population.provisional, attention }
    }
}

pub struct ControlRow {
    pub id: ControlId,
    /// `None` if it is unregistered.
    pub definition: Option<Definition>,
    /// Or why there is none to show.
    pub population: Result<PopulationSummary, String>,
    pub damage: Option<String>,
    /// What is known of an altered or missing object, and the page that shows it.
    pub altered: Option<(String, String)>,
}

impl ControlRow {
    fn attention(&self) -> Attention {
        self.population.as_ref().map(|it| it.attention).unwrap_or_default()
    }

    fn gravest(&self) -> AnyView {
        let it = self.attention();
        let concerns = [
            (it.missed, "missed", "Missed slots"),
            (it.incomplete, "incomplete", "Incomplete slots"),
            (it.unanswered, "fail", "No timely follow-up"),
            (it.conflicts, "warn", "Two results"),
            (it.late, "warn", "Late runs"),
            (it.unscheduled, "warn", "Unscheduled runs"),
        ];
        match (&self.population, concerns.iter().find(|(n, ..)| *n > 0)) {
            _ if let Some((what, href)) = &self.altered => {
                view! { {badge("fail", "Archive damaged")}<small>{link(href, what)}</small> }.into_any()
            }
            _ if self.damage.is_some() => badge("fail", "Archive damaged"),
            (Err(why), _) => view! { <small>{text(why)}</small> }.into_any(),
            (_, Some((_, class, words))) => badge(class, words),
            (_, None) => view! { <span class="muted">"Nothing"</span> }.into_any(),
        }
    }

    fn cells(&self, period: Period) -> Vec<AnyView> {
        let period = self.population.as_ref().map_or(period, |it| it.period);
        let href = Address::of(format!("/controls/{}/population", self.id)).with("period", period).href();
        let unknown = if self.damage.is_some() { "unknown" } else { "unregistered" };
        let (name, owner) = match &self.definition {
            None => (link(&href, self.id.as_str()), tag(unknown)),
            Some(it) => (
                {
                    let [control, cde] = [format!("{} ·", it.control_id), it.cde_id.to_string()].map(unbroken);
                    view! { {link(&href, &it.title)}<small>{control}" "{cde}</small> }.into_any()
                },
                two_lines(text(&it.owner), it.frequency.to_string()),
            ),
        };
        let mut cells = vec![name, self.gravest(), owner];
        match &self.population {
            Err(_) => cells.extend((0..6).map(|_| text("–"))),
            Ok(PopulationSummary { items, is_provisional, attention: it, .. }) => cells.extend([
                if *is_provisional { two_lines(text(number(*items)), "so far") } else { text(number(*items)) },
                figure(it.missed, "bad"),
                figure(it.incomplete, "bad"),
                figure(it.failed, ""),
                figure(it.unanswered, "bad"),
                figure(it.late, "warn"),
            ]),
        }
        cells
    }
}

pub struct OverviewPage {
    pub rows: Vec<ControlRow>,
    pub period: PeriodChoice,
    /// In a tampered demo: what was done, and the page that shows it.
    pub tampered: Vec<(String, String)>,
}

impl Page for OverviewPage {
    const SECTION: &'static str = "Controls";

    fn title(&self) -> String {
        "Controls".into()
    }

    fn view(mut self) -> AnyView {
        self.rows.sort_by_key(|row| Reverse((row.damage.is_some() || row.altered.is_some(), row.attention())));
        let header = [
            "Control",
            "Needs attention",
            "Owner",
            "#Items",
            "#Missed",
            "#Incomplete",
            "#Failed",
            "#Unanswered",
            "#Late",
        ];
        let tampered = self.tampered.iter().map(|(what, href)| {
            notice(
                "warn",
                "Tampered with for this demo.",
                view! { {text(what)}" "{link(href, "Watch it get caught")} }.into_any(),
            )
        });
        view! {
            <div class="heading">
                <div><h1>"Controls"</h1><p class="muted">{format!("{} · {}", count(self.rows.len() as u64, "control"), self.period.days())}</p></div>
                {self.period.form()}
            </div>
            {self.period.limit()}
            {tampered.collect_view()}
            {if self.rows.is_empty() {
                empty("No control is in your scope yet. Controls appear once they are registered or a run is sealed.")
            } else {
                table("Controls", &header, self.rows.iter().map(|row| row.cells(self.period.period)))
            }}
            <p class="muted">
                "An item is a slot, or a run of a per-event control. Failed counts exceptions too; unanswered are all with no timely follow-up, missed ones too. "
                "Altered evidence is flagged as far as the server has come across it, at the latest by its next daily verification. "
                "These counts are the server's: open a control to have your browser prove its population."
            </p>
        }
        .into_any()
    }
}
