//! A sample's worksheet. Nothing here says that a record is authentic: only the page's script can.
//!
//! `public/portal/worksheet-parts.js` mirrors the heading, the rows and the parameters.

use leptos::prelude::*;
use tickmark_evidence::{
    draw::{Draw, Method, Objective, Sample},
    period::Period,
    population::{Hashed, Item, ItemStatus, Population, Timing},
    statistics::{Tested, upper_limit},
};

use super::periods;
use crate::{
    Address, Page, count,
    item::{item_follow_up, item_status, result_since},
    number,
    parts::{Status, badge, crumbs, damage_notice, link, notice, pairs, table, text},
    text::{sentence, utc},
};

const COLUMNS: [&str; 8] = [
    "No.",
    "Item",
    "Ran on time",
    "Authentic",
    "Data passed",
    "Failure followed up",
    "Input hash present",
    "Proposed deviation",
];
/// Her count is never sent, so without a script she reads the limit off a table.
const LIMITS_SHOWN: u64 = 8;

pub struct WorksheetPage {
    pub sample: Sample,
    /// For each draw, its population and the items that count.
    pub drawn: Vec<(Population, Vec<Item>)>,
    pub superseded_by: Vec<String>,
    pub reused_seeds: Vec<String>,
    /// The rest of the year, to roll forward to.
    pub next_period: Period,
    pub damage: Option<String>,
}

fn muted(words: &'static str) -> AnyView {
    view! { <span class="muted">{words}</span> }.into_any()
}

fn code(words: impl ToString) -> AnyView {
    view! { <code>{text(words.to_string())}</code> }.into_any()
}

fn panel(title: String, rows: Vec<(&str, Option<AnyView>)>) -> AnyView {
    let rows = rows.into_iter().filter_map(|(label, value)| Some((label.into(), value?)));
    view! { <section class="panel"><h2>{title}</h2>{pairs(rows)}</section> }.into_any()
}

fn row((nth, (draw, population, item)): (u64, (&Draw, &Population, &Item))) -> Vec<AnyView> {
    let (control, rest) = item.id.split_once('/').unwrap_or_default();
    let runs =
        item.runs.iter().map(|it| view! { {link(format!("/controls/{control}/runs/{it}"), format!("Entry {it}"))}" " });
    let result = item.result.map_or_else(|| muted("No run"), |result| Status::of_check(result, item.warning).view());
    let ran = |cell: AnyView| if item.runs.is_empty() { muted("No run") } else { cell };
    vec![
        text(number(nth)),
        view! { {code(rest)}{draw.has_replaced(item).then(|| view! { <small>"Replaced, and still counts"</small> })}<small class="run-links">{runs.collect_view()}</small> }.into_any(),
        match item.timing.filter(|_| item.status != ItemStatus::Incomplete) {
            None => item_status(item),
            Some(Timing::OnTime) => badge("pass", "Yes"),
            Some(Timing::SealedLate) => badge("warn", "Sealed late"),
            Some(Timing::Adopted) => badge("warn", "Adopted"),
            Some(Timing::StartedLate) => badge("warn", "Started late"),
        },
        ran(muted("Not checked")),
        view! { {result}{result_since(population, item)} }.into_any(),
        item_follow_up(item),
        ran(match item.inputs_hashed {
            Hashed::All => badge("pass", "Yes"),
            Hashed::Some => muted("In part"),
            Hashed::None => muted("No"),
        }),
        item.deviation().map_or_else(
            || muted("None"),
            |why| view! { <strong>{sentence(why).trim_end_matches('.').to_owned()}</strong> }.into_any(),
        ),
    ]
}

impl WorksheetPage {
    pub(super) fn draws(&self) -> impl Iterator<Item = (&Draw, &Population, &[Item])> {
        self.sample.draws.iter().zip(&self.drawn).map(|(draw, (population, items))| (draw, population, &items[..]))
    }

    fn parameters(&self) -> AnyView {
        let Sample { control_id, objective, size_basis, drawn_by, drawn_at, engagement, follows, .. } = &self.sample;
        let Objective { confidence, tolerable, expected } = objective;
        let objective = format!("Confidence {confidence}%, tolerable rate {tolerable}%, expected rate {expected}%");
        let whole = vec![
            ("Control", Some(text(control_id.as_str()))),
            ("Objective", Some(text(objective))),
            ("Size from", Some(text(size_basis))),
            ("Drawn by", Some(text(format!("{drawn_by}, {}", utc(*drawn_at))))),
            ("Engagement", engagement.as_ref().map(text)),
            ("Follows", follows.as_ref().map(code)),
        ];
        let draw = |(at, (draw, population, items)): (usize, (&Draw, &Population, &[Item]))| {
            let [size, all] = [items.iter().filter(|it| !draw.has_replaced(it)).count(), population.items.len()]
                .map(|n| number(n as u64));
            let provisional = if population.provisional { " (provisional)" } else { "" };
            let replaced: Vec<_> = draw.replaced.iter().map(|it| format!("{}: {}", it.item, it.reason)).collect();
            let rows = vec![
                ("Method", Some(text(draw.method.describe()))),
                ("Seed", draw.method.is_seeded().then(|| code(&draw.seed))),
                ("Items", Some(text(format!("{size} of {all}")))),
                ("Population", Some(text(format!("As sealed by {}{provisional}", utc(population.sealed_by))))),
                ("Freeze", Some(code(draw.freeze))),
                ("Replaced", (!replaced.is_empty()).then(|| text(replaced.join("\n")))),
            ];
            panel(format!("{} for {}", if at == 0 { "Draw" } else { "Roll-forward" }, draw.period), rows)
        };
        view! { {panel("Sample".into(), whole)}{self.draws().enumerate().map(draw).collect_view()} }.into_any()
    }

    fn limits(&self, at: usize, (draw, population, items): (&Draw, &Population, &[Item])) -> AnyView {
        let (period, size, Objective { confidence, tolerable, .. }) =
            (draw.period, items.len() as u64, self.sample.objective);
        if self.damage.is_some() {
            return view! { <p>{format!("{period}: no conclusion follows from a damaged archive.")}</p> }.into_any();
        }
        if !draw.method.is_seeded() {
            return view! { <p>{format!("{period}: this selection is not Tickmark's random draw, so it supports no statistical conclusion by itself.")}</p> }.into_any();
        }
        let limit = |found| Some(format!("{:.1}% with {found}", upper_limit(confidence, size, found).ok()?));
        let limits = (0..=LIMITS_SHOWN).filter_map(limit).collect::<Vec<_>>().join(", ");
        let (basis, population) = (self.sample.basis(at), Some(population.items.len() as u64));
        let is_met = |deviations: &u64| {
            let basis = Some(if *deviations > 0 && self.sample.is_extended() { basis.once_extended() } else { basis });
            Tested { size, deviations: *deviations, basis, population }
                .evaluation(confidence, Some(tolerable))
                .is_ok_and(|it| it.is_met)
        };
        let allowed = match (0..=size).take_while(is_met).last() {
            None => "this draw is too small by itself".into(),
            Some(most) => format!("this draw allows {}", count(most, "deviation")),
        };
        let words = format!(
            "{period}: by the method that sized it, {allowed}. By the binomial and the deviations that you count in \
             {size}, you can be {confidence}% confident that the population's deviation rate is at most {limits}."
        );
        view! { <p>{words}</p> }.into_any()
    }

    fn repetition(&self, draw: &Draw) -> AnyView {
        let (control, period) = (&self.sample.control_id, draw.period);
        let frozen = |path: String| Address::of(path).with("period", period).with("freeze", draw.freeze).href();
        let population = link(frozen(format!("/controls/{control}/population")), format!("The population of {period}"));
        let json = link(frozen(format!("/api/v1/controls/{control}/population")), "population.json");
        let (then, last) = match draw.method {
            Method::Failures | Method::List => {
                return view! { <p>{population}" holds these items. No seed chose them."</p> }.into_any();
            }
            Method::Random if draw.replaced.is_empty() => {
                ("It prints the sample, in order.", format!(" | head -n {}", draw.size))
            }
            Method::Random => (
                "It prints the sample and the replaced items, in order.",
                format!(" | head -n {}", draw.size + draw.replaced.len() as u64),
            ),
            _ => (
                "It ranks all items. The sample holds the first of each stratum, but for those replaced.",
                String::new(),
            ),
        };
        let command = format!(
            "jq -r '.items[].id' population.json | while read -r id; do\n  \
             echo \"$(printf '%s\\n%s' \"$seed\" \"$id\" | sha256sum | cut -c1-64) $id\"\ndone | LC_ALL=C sort{last}"
        );
        let command = format!("seed='{}'\n{command}", draw.seed.replace('\'', r"'\''"));
        view! { <p>{population}" can be saved as "{json}". Run this beside it. "{then}</p><pre>{text(command)}</pre> }
            .into_any()
    }
}

impl Page for WorksheetPage {
    const SECTION: &'static str = "Controls";
    const SCRIPT: Option<&'static str> = Some("worksheet");

    fn title(&self) -> String {
        format!("Sample of {}, {}", self.sample.control_id, periods(&self.sample))
    }

    fn view(self) -> AnyView {
        let (id, control) = (self.sample.id(), &self.sample.control_id);
        let period = self.sample.draws.first().map(|draw| draw.period.to_string()).unwrap_or_default();
        let page = |path: &str| Address::of(format!("/controls/{control}{path}")).with("period", &period).href();
        let way = [
            ("/controls".into(), "Controls".into()),
            (page(""), control.to_string()),
            (page("/samples"), "Samples".into()),
        ];
        let superseded = self.superseded_by.iter().map(|newer| {
            let words = view! { "It is kept as it was. "{link(format!("/samples/{newer}"), "Open the one that follows it")}"." };
            notice("warn", "This sample is superseded.", words.into_any())
        });
        let reused = self.reused_seeds.iter().map(|seed| {
            let words = format!("The company could have known which items “{seed}” picks.");
            notice("warn", "Your team had used this seed before.", text(words))
        });
        view! {
            {crumbs(way.into())}
            <div class="heading">
                <div id="subject"><p class="kicker">{format!("Sample {id}")}</p><h1>{format!("{control}, {}", periods(&self.sample))}</h1></div>
                <a class="button" href=format!("/api/v1/samples/{id}/bundle")>"Download the workpaper"</a>
            </div>
            {superseded.collect_view()}
            {reused.collect_view()}
            {self.damage.as_deref().map(damage_notice)}
            <section id="verification" class="verdict" data-state="pending">
                <h2>"Not checked yet"</h2>
                <p>"Your browser repeats the draw and checks each record, and needs JavaScript for it. Until it has, what follows is only the server's word."</p>
            </section>
            <section class="panel">
                <h2>"Evaluation"</h2>
                <div id="evaluation">{self.draws().enumerate().map(|(at, it)| self.limits(at, it)).collect_view()}</div>
            </section>
            <h2>"Items"</h2>
            <div id="sheet">{table("Sampled items", &COLUMNS, (1..).zip(self.draws().flat_map(|(draw, population, items)| items.iter().map(move |it| (draw, population, it)))).map(row))}</div>
            <div id="parameters">{self.parameters()}</div>
            {(self.superseded_by.is_empty() && self.damage.is_none()).then(|| self.amendments())}
            <h2>"Repeat the draw yourself"</h2>
            {self.draws().map(|(draw, ..)| self.repetition(draw)).collect_view()}
        }
        .into_any()
    }
}
