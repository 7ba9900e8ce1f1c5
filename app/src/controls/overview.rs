//! Every control in the viewer's scope, for one period, with what needs attention first.

use std::cmp::Reverse;

use leptos::{
    either::{Either, EitherOf4},
    prelude::*,
};
use tickmark_evidence::{
    ControlId,
    definition::Definition,
    period::Period,
    population::{FollowedUp, Item, ItemStatus, Population},
    record::CheckResult,
    selection::{Attribute, Selection, key_word},
};

use crate::{
    Address,
    components::{
        Badge, Field, Figure, Hidden, Link, Muted, Notice, Page, PeriodChoice, PeriodForm, PeriodLimit, Select, Table,
        Tag, Title, Tone, Unbroken,
    },
    corrections::{Slips, SlipsPart},
    count, number,
};

/// What a population holds that needs a look, the gravest first.
#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Attention {
    pub missed: u64,
    pub incomplete: u64,
    /// Items with no timely follow-up, gaps too.
    pub unanswered: u64,
    pub conflicts: u64,
    pub late: u64,
    pub unscheduled: u64,
    pub failed: u64,
}

pub struct PopulationSummary {
    pub period: Period,
    pub items: u64,
    pub is_provisional: bool,
    pub attention: Attention,
    /// The proposed deviations as sealed and as corrected, if it has a correction.
    pub corrected: Option<(u64, u64)>,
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
        let corrected = population.items.iter().any(|it| it.corrected.is_some()).then(|| population.deviations());
        Self { period, items, is_provisional: population.provisional, attention, corrected }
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
}

#[component]
fn Gravest<'a>(row: &'a ControlRow) -> impl IntoView {
    let it = row.attention();
    let concerns = [
        (it.missed, "missed", "Missed occurrences"),
        (it.incomplete, "incomplete", "Incomplete occurrences"),
        (it.unanswered, "fail", "No timely follow-up"),
        (it.conflicts, "warn", "Two results"),
        (it.late, "warn", "Late runs"),
        (it.unscheduled, "warn", "Unscheduled runs"),
    ];
    match (&row.population, concerns.into_iter().find(|(n, ..)| *n > 0)) {
        _ if row.altered.is_some() || row.damage.is_some() => EitherOf4::A(view! {
            <Badge class="fail" word="Archive damaged"/>
            {row.altered.as_ref().map(|(words, href)| view! { <small><Link href words/></small> })}
        }),
        (Err(why), _) => EitherOf4::B(view! { <small>{why.as_str()}</small> }),
        (_, Some((_, class, word))) => EitherOf4::C(view! { <Badge class word/> }),
        (_, None) => EitherOf4::D(view! { <Muted words="Nothing"/> }),
    }
}

#[component]
fn Row<'a>(row: &'a ControlRow, period: Period) -> impl IntoView {
    let (id, definition) = (&row.id, row.definition.as_ref());
    let period = row.population.as_ref().map_or(period, |it| it.period);
    let href = Address::of(format!("/controls/{id}/population")).with("period", period).href();
    let ids = definition
        .map(|it| view! { <small><Unbroken text=format!("{id} ·")/>" "<Unbroken text=it.cde_id.to_string()/></small> });
    let about = definition.map(|it| it.about.process.as_deref().into_iter().chain(it.about.key.map(key_word)));
    let about = about.map(|it| Vec::from_iter(it).join(" · ")).filter(|it| !it.is_empty());
    let owner = match definition {
        Some(it) => Either::Left(view! { {it.owner.as_str()}<small>{it.cadence()}</small> }),
        None => Either::Right(view! { <Tag word=if row.damage.is_some() { "unknown" } else { "unregistered" }/> }),
    };
    let figures = match &row.population {
        Ok(PopulationSummary { items, is_provisional, attention: it, .. }) => Either::Left(view! {
            <td class="figure">{number(*items)}{is_provisional.then(|| view! { <small>"so far"</small> })}</td>
            <Figure n=it.missed class="bad"/>
            <Figure n=it.incomplete class="bad"/>
            <Figure n=it.failed/>
            <Figure n=it.unanswered class="bad"/>
            <Figure n=it.late class="warn"/>
        }),
        Err(_) => Either::Right((0..6).map(|_| view! { <td class="figure">"–"</td> }).collect_view()),
    };
    let corrected = row.population.as_ref().ok().and_then(|it| it.corrected).map(|(sealed, corrected)| {
        view! { <small>{count(sealed, "proposed deviation")}" as sealed, "{number(corrected)}" as corrected"</small> }
    });
    view! {
        <tr>
            <td><Link href words=definition.map_or(id.as_str(), |it| &it.title)/>{ids}{about.map(|it| view! { <small>{it}</small> })}</td>
            <td><Gravest row/>{corrected}</td>
            <td>{owner}</td>
            {figures}
        </tr>
    }
}

/// Offers the values that the controls have, and nothing if they have none.
#[component]
fn Choice<'a>(rows: &'a [ControlRow], period: &'a PeriodChoice) -> impl IntoView {
    let (typed, definitions) = (&period.address, || rows.iter().map(|row| row.definition.as_ref()));
    let select = |(attribute, label): (Attribute, &'static str)| {
        let groups = attribute.groups(definitions().map(|it| (it, ())));
        let values: Vec<_> = groups.into_iter().filter_map(|(name, _)| name).collect();
        (!values.is_empty()).then(|| view! { <Select typed label name=attribute.name() values/> }.into_any())
    };
    let listed = [
        (Attribute::Process, "Process"),
        (Attribute::Key, "Key or non-key"),
        (Attribute::Assertion, "Assertion"),
        (Attribute::Nature, "Nature"),
    ];
    let grouping = |it: Attribute| view! { <option selected={typed.get("group_by") == it.name()}>{it.name()}</option> };
    let groupings = Attribute::ALL.into_iter().filter(|it| *it != Attribute::Description).map(grouping);
    definitions().flatten().any(|it| !it.about.is_empty()).then(|| {
        view! {
            <form class="fields panel" action="/controls" role="search">
                <Hidden name="period" value=period.period.to_string()/>
                {listed.map(select).into_iter().collect_view()}
                <Field typed label="Risk" name="risk" hint="Words in it"/>
                <Field typed label="Description" name="description" hint="Words in it"/>
                <label>"Group by"<select name="group_by"><option value="">"Nothing"</option>{groupings.collect_view()}</select></label>
                <button class="button">"Filter"</button>
            </form>
        }
        .into_any()
    })
}

pub struct OverviewPage {
    pub rows: Vec<ControlRow>,
    pub selection: Selection,
    pub period: PeriodChoice,
    pub slips: Slips,
    /// In a tampered demo: what was done, and the page that shows it.
    pub tampered: Vec<(String, String)>,
}

impl Page for OverviewPage {
    const SECTION: &'static str = "Controls";

    fn view(&self) -> AnyView {
        // A damaged one might have matched.
        let is_shown = |row: &&ControlRow| row.damage.is_some() || self.selection.admits(row.definition.as_ref());
        let mut rows: Vec<_> = self.rows.iter().filter(is_shown).collect();
        rows.sort_by_key(|row| Reverse((row.damage.is_some() || row.altered.is_some(), row.attention())));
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
            view! {
                <Notice tone=Tone::Warn title="Tampered with for this demo.">{what.as_str()}" "<Link href words="Watch it get caught"/></Notice>
            }
        });
        let part = (rows.len() < self.rows.len()).then(|| format!("{} of ", number(rows.len() as u64)));
        let all = count(self.rows.len() as u64, "control");
        let line = format!("{}{all} · {}", part.unwrap_or_default(), self.period.days());
        let empty = match self.rows.is_empty() {
            true => "No control is in your scope yet. Controls appear once they are registered or a run is sealed.",
            false => "No control matches. Clear a field and filter again.",
        };
        let table = |label: &str, rows: Vec<&ControlRow>| {
            let rows = rows.into_iter().map(|row| view! { <Row row period=self.period.period/> });
            view! { <Table label header=&header rows empty/> }.into_any()
        };
        let group = |(name, rows): (Option<&str>, Vec<&ControlRow>)| {
            let (name, size) = (name.unwrap_or("Not stated"), count(rows.len() as u64, "control"));
            view! { <h2>{name.to_owned()}" "<span class="muted">{size}</span></h2>{table(name, rows)} }.into_any()
        };
        let tables: Vec<_> = match self.selection.group_by.filter(|_| !rows.is_empty()) {
            Some(by) => {
                by.groups(rows.iter().map(|row| (row.definition.as_ref(), *row))).into_iter().map(group).collect()
            }
            None => vec![table("Controls", rows)],
        };
        view! {
            <Title title="Controls" line><PeriodForm choice=&self.period/></Title>
            <PeriodLimit choice=&self.period/>
            {tampered.collect_view()}
            <SlipsPart of=&self.slips/>
            <Choice rows=&self.rows period=&self.period/>
            {tables}
            <p class="muted">
                "An item is an occurrence, or a run of a per-event control. Failed counts those with no result too; unanswered are all with no timely follow-up, missed ones too. "
                "Altered evidence is flagged as far as the server has come across it, at the latest when the daily check next reads it. "
                "These counts are not checked by your browser: open a control to have it prove the population."
            </p>
        }.into_any()
    }
}
