use leptos::prelude::*;
use tickmark_audit::population::IndexTotals;
use tickmark_evidence::population::{ItemStatus, Population};

use super::index::IndexPanel;
use crate::{
    Address,
    components::{ControlHeading, Heading, Notice, Page, Pending, Tone},
    corrections::applied::ServerCorrections,
    number,
};

pub struct PopulationPage {
    pub heading: ControlHeading,
    pub population: Population,
    /// `None` if the index cannot be read.
    pub index: Option<IndexTotals>,
}

/// One of the control's pages, for this very population.
pub fn frozen(population: &Population, page: &str) -> Address {
    let path = format!("/controls/{}/{page}", population.control_id);
    Address::of(path).with("period", population.period).with("freeze", population.freeze)
}

#[component]
pub fn Sum(lines: Vec<(&'static str, u64)>) -> impl IntoView {
    let lines = lines.into_iter().map(|(words, n)| view! { <div><dt>{words}</dt><dd>{number(n)}</dd></div> });
    view! { <dl class="sum">{lines.collect_view()}</dl> }
}

/// Figures that stand in for the browser's, unless and until it has proven its own.
#[component]
pub fn ServerTotals(#[prop(into)] title: String, lines: Vec<(&'static str, u64)>) -> impl IntoView {
    view! {
        <section class="panel unproven">
            <h3>{title}" "<span class="tag">"Not checked by your browser"</span></h3>
            <Sum lines/>
        </section>
    }
}

impl Page for PopulationPage {
    const SECTION: &'static str = "Controls";
    const SCRIPT: Option<&'static str> = Some("population");

    fn title(&self) -> String {
        format!("Population of {} in {}", self.heading.id, self.population.period)
    }

    fn view(&self) -> AnyView {
        let population = &self.population;
        let is_whole = self.heading.damage.is_none();
        let uses = (is_whole && !population.items.is_empty()).then(|| {
            view! {
                <a class="button" href=frozen(population, "samples").href()>"Draw a sample"</a>
                <a class="button quiet" href=frozen(population, "population.csv").href()>"Download as CSV"</a>
            }
        });
        let disagreement = self.index.as_ref().and_then(IndexTotals::disagreement).map(|title| {
            view! {
                <Notice tone=Tone::Warn title>
                    "Search may mislead; the population does not rest on it. "
                    <a href="#index">"See the difference"</a>", and ask the company to explain."
                </Notice>
            }
        });
        let items = vec![
            ("Passed", population.count(ItemStatus::Pass)),
            ("Failed", population.count(ItemStatus::Fail)),
            ("No result", population.count(ItemStatus::Exception)),
            ("Incomplete", population.count(ItemStatus::Incomplete)),
            ("Missed", population.count(ItemStatus::Missed)),
            ("All", population.items.len() as u64),
        ];
        let (as_sealed, as_corrected) = population.deviations();
        let deviations = vec![("As sealed", as_sealed), ("As corrected", as_corrected)];
        let runs = vec![
            ("In the period", population.runs.len() as u64),
            ("Unscheduled", population.unscheduled.len() as u64),
            ("Outside production", population.not_production.len() as u64),
            ("With two results", population.conflicts.len() as u64),
            ("Sealed after the freeze", population.sealed_later.len() as u64),
        ];
        view! {
            <Heading of=&self.heading tab="Population"/>
            <Pending title="Completeness not checked yet"
                words="Not checked by your browser yet. It makes this check and lists the items, and needs JavaScript for both."/>
            <div id="differences"></div>
            {disagreement}
            <div class="actions uses">
                {uses}
                {(!is_whole).then_some("A damaged log gives no CSV and no sample. Its remaining runs are under Runs.")}
                <span class="muted">"This address always shows the population as it was frozen."</span>
                <a href=frozen(population, "population").with("freeze", "").href()>"Freeze anew"</a>
            </div>
            <div id="corrections"><ServerCorrections population/></div>
            <div id="calendar"></div>
            <h2>"Reconciliation"</h2>
            <div class="totals">
                <div id="totals"><ServerTotals title="Items" lines=items/><ServerTotals title="Runs" lines=runs/><ServerTotals title="Proposed deviations" lines=deviations/></div>
                <IndexPanel population totals=self.index.as_ref()/>
            </div>
            <div id="items"></div>
            <div id="terms"></div>
        }.into_any()
    }
}
