//! The frame of a sample's worksheet. The browser draws its rows, parameters and evaluation
//! (`public/workbench/worksheet.js`), and only the browser can say that a record is authentic.

use leptos::{either::Either, prelude::*};
use tickmark_evidence::{
    draw::{Draw, Method, Sample, Standing},
    period::Period,
    population::{Item, Population},
};

use super::{amend::Amendments, periods};
use crate::{
    Address,
    components::{Crumbs, Damage, Notice, Page, Pending, Tone},
    population::{ServerTotals, frozen},
};

pub struct WorksheetPage {
    pub sample: Sample,
    /// For each draw, its population and the items that count.
    pub drawn: Vec<(Population, Vec<Item>)>,
    pub standing: Standing,
    /// The rest of the year, to roll forward to.
    pub next_period: Period,
    pub damage: Option<String>,
}

impl WorksheetPage {
    pub(super) fn draws(&self) -> impl Iterator<Item = (&Draw, &Population, &[Item])> {
        self.sample.draws.iter().zip(&self.drawn).map(|(draw, (population, items))| (draw, population, &items[..]))
    }
}

#[component]
fn DrawTotals<'a>(draw: &'a Draw, population: &'a Population, items: &'a [Item]) -> impl IntoView + use<> {
    let lines = vec![
        ("Items in the population", population.items.len() as u64),
        ("Items that count in the sample", items.len() as u64),
        ("Proposed deviations", items.iter().filter(|item| item.deviation().is_some()).count() as u64),
    ];
    view! { <ServerTotals title=format!("{}: {}", draw.period, draw.method.describe()) lines/> }
}

#[component]
fn Repetition<'a>(draw: &'a Draw, population: &'a Population) -> impl IntoView + use<> {
    let page = frozen(population, "population").href();
    let json = view! { <a href=format!("/api/v1{page}")>"population.json"</a> };
    let csv = view! { <a href=frozen(population, "population.csv").href()>"CSV"</a> };
    let named = view! { <a href=page>{format!("The population of {}", draw.period)}</a>" ("{csv}")" };
    let head = format!(" | head -n {}", draw.size + draw.replaced.len() as u64);
    let (then, last) = match draw.method {
        Method::Failures | Method::List => {
            return Either::Left(view! { <p>{named}" holds these items. No seed chose them."</p> });
        }
        Method::Random if draw.replaced.is_empty() => ("It prints the sample, in order.", &*head),
        Method::Random => ("It prints the sample and the replaced items, in order.", &*head),
        _ => ("It ranks all items. The sample holds the first of each stratum, but for those replaced.", ""),
    };
    let command = format!(
        "seed='{}'\njq -r '.items[].id' population.json | while read -r id; do\n  \
         echo \"$(printf '%s\\n%s' \"$seed\" \"$id\" | sha256sum | cut -c1-64) $id\"\ndone | LC_ALL=C sort{last}",
        draw.seed.replace('\'', r"'\''")
    );
    Either::Right(view! { <p>{named}" can be saved as "{json}". Run this beside it. "{then}</p><pre>{command}</pre> })
}

impl Page for WorksheetPage {
    const SECTION: &'static str = "Controls";
    const SCRIPT: Option<&'static str> = Some("worksheet");

    fn title(&self) -> String {
        format!("Sample of {}, {}", self.sample.control_id, periods(&self.sample))
    }

    fn view(&self) -> AnyView {
        let (id, control) = (self.sample.id(), &self.sample.control_id);
        let period = self.sample.draws.first().map(|draw| draw.period.to_string()).unwrap_or_default();
        let page = |path: &str| Address::of(format!("/controls/{control}{path}")).with("period", &period).href();
        let way = vec![
            ("/controls".into(), "Controls".into()),
            (page(""), control.to_string()),
            (page("/samples"), "Samples".into()),
        ];
        let superseded = self.standing.superseded_by.iter().map(|newer| {
            view! {
                <Notice tone=Tone::Warn title="This sample is superseded.">
                    "It is kept as it was. "
                    <a href=format!("/samples/{newer}")>"Open the one that follows it"</a>{format!(", {newer}.")}
                </Notice>
            }
        });
        let reused = self.standing.reused_seeds.iter().map(|seed| {
            let words = format!("The company could have known which items “{seed}” picks.");
            view! { <Notice tone=Tone::Warn title="Your team had used this seed before.">{words}</Notice> }
        });
        let totals = self.draws().map(|(draw, population, items)| view! { <DrawTotals draw population items/> });
        let repetitions = self.draws().map(|(draw, population, _)| view! { <Repetition draw population/> });
        view! {
            <Crumbs links=way/>
            <div class="heading">
                <div id="subject"><p class="kicker">{format!("Sample {id}")}</p><h1>{format!("{control}, {}", periods(&self.sample))}</h1></div>
                <a class="button" href=format!("/api/v1/samples/{id}/bundle")>"Download the bundle"</a>
            </div>
            <div id="standing">{superseded.collect_view()}{reused.collect_view()}</div>
            <Damage why=self.damage.as_deref()/>
            <Pending title="Not checked yet"
                words="Not checked by your browser yet. It repeats the draw and checks each record, and needs JavaScript for it."/>
            <section class="panel">
                <h2>"Evaluation"</h2>
                <div id="evaluation"><p>"No conclusion follows from a sample that your browser has not checked."</p></div>
            </section>
            <h2>"Items"</h2>
            <div id="sheet"><p class="empty">"Your browser lists them once it has repeated the draw."</p></div>
            <div id="parameters">{totals.collect_view()}</div>
            {(self.standing.superseded_by.is_empty() && self.damage.is_none()).then(|| view! { <Amendments page=self/> })}
            <h2>"Repeat the draw yourself"</h2>
            {repetitions.collect_view()}
        }.into_any()
    }
}
