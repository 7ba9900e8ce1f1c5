//! A control's population. Nothing here says that it is complete: only the page's script can, and it builds each
//! part with an id anew (`public/portal/population-*.js`).

mod calendar;
mod csv;
mod index;
mod listing;
mod totals;

pub use csv::population_csv;
pub use index::IndexTotals;
use jiff::{civil::DateTime, tz::TimeZone};
use leptos::prelude::*;
pub use listing::Show;
use tickmark_evidence::population::{Item, Population};

use crate::{Address, ControlHeading, Page};

pub struct PopulationPage {
    pub heading: ControlHeading,
    pub population: Population,
    /// `None` if the index cannot be read.
    pub index: Option<IndexTotals>,
    pub show: Show,
    /// How many rows come before this page's.
    pub cursor: usize,
}

/// One of the control's pages, for this very population.
fn frozen(population: &Population, page: &str) -> Address {
    let path = format!("/controls/{}/{page}", population.control_id);
    Address::of(path).with("period", population.period).with("freeze", population.freeze)
}

fn run_href(population: &Population, entry: u64) -> String {
    format!("/controls/{}/runs/{entry}", population.control_id)
}

/// Its start on the clocks of the control's time zone.
fn local_start(population: &Population, item: &Item) -> DateTime {
    let term = population.schedule.terms().iter().find(|term| term.definition.index == item.definition);
    term.map_or(&TimeZone::UTC, |term| &term.zone).to_datetime(item.start.timestamp())
}

fn wall_clock(time: DateTime) -> String {
    format!("{} {:02}:{:02}", time.date(), time.hour(), time.minute())
}

impl Page for PopulationPage {
    const SECTION: &'static str = "Controls";
    const SCRIPT: Option<&'static str> = Some("population");

    fn title(&self) -> String {
        format!("Population of {} in {}", self.heading.id, self.population.period)
    }

    fn view(self) -> AnyView {
        let population = &self.population;
        let is_usable = self.heading.damage.is_none() && !population.items.is_empty();
        let uses = is_usable.then(|| {
            view! {
                <a class="button" href=frozen(population, "samples").href()>"Draw a sample"</a>
                <a class="button quiet" href=frozen(population, "population.csv").href()>"Download as CSV"</a>
            }
        });
        view! {
            {self.heading.view("Population")}
            <section id="verification" class="verdict" data-state="pending">
                <h2>"Completeness not checked yet"</h2>
                <p>"Your browser makes this check, and needs JavaScript for it. Until it has, what follows is only the server's word."</p>
            </section>
            <div id="differences">{totals::differences(population)}</div>
            {self.index.as_ref().and_then(IndexTotals::warning)}
            <div class="actions uses">
                {uses}
                <span class="muted">"This address always shows the population as it was frozen."</span>
                <a href=frozen(population, "population").with("freeze", "").href()>"Freeze anew"</a>
            </div>
            <div id="calendar">{calendar::view(population)}</div>
            <h2>"Reconciliation"</h2>
            <div class="totals">
                <div id="totals">{totals::view(population)}</div>
                {index::view(population, self.index.as_ref())}
            </div>
            <div id="items">{listing::view(population, self.show, self.cursor)}</div>
            <div id="terms">{totals::terms(population)}</div>
        }
        .into_any()
    }
}
