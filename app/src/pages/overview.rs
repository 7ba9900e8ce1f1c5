//! Every control in the viewer's scope, for one period.

use leptos::prelude::*;
use tickmark_evidence::{ControlId, Time, definition::Definition, entry::Sealed, record::CheckResult, run::Run};

use crate::{
    Address, Page, PeriodChoice, count,
    parts::{Status, badge, empty, figure, link, notice, table, tag, text, two_lines},
    text::utc,
};

#[derive(Default)]
pub struct RunCounts {
    pub pass: u64,
    pub fail: u64,
    pub exception: u64,
    latest: Option<(Time, Status)>,
}

impl RunCounts {
    pub fn of(runs: &[Sealed<Run>]) -> Self {
        let with = |result| runs.iter().filter(|run| run.body.result == result).count() as u64;
        let latest = runs
            .iter()
            .map(|run| &run.body)
            .max_by_key(|run| run.time)
            .map(|run| (run.time, Status::of_run(run.counts)));
        Self {
            pass: with(CheckResult::Pass),
            fail: with(CheckResult::Fail),
            exception: with(CheckResult::Exception),
            latest,
        }
    }

    pub fn total(&self) -> u64 {
        self.pass + self.fail + self.exception
    }
}

pub struct ControlRow {
    pub id: ControlId,
    /// `None` if it is unregistered.
    pub definition: Option<Definition>,
    pub runs: RunCounts,
    pub damage: Option<String>,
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
        self.rows.sort_by_key(|row| (row.damage.is_none(), std::cmp::Reverse(row.runs.fail + row.runs.exception)));
        let row = |row: &ControlRow| {
            let href = Address::of(format!("/controls/{}", row.id)).with("period", self.period.period).href();
            let definition = row.definition.as_ref();
            let name = definition.map_or_else(
                || link(&href, row.id.as_str()),
                |it| two_lines(link(&href, &it.title), format!("{} · {}", it.control_id, it.cde_id)),
            );
            vec![
                view! { {row.damage.as_ref().map(|_| view! { {badge("fail", "Archive damaged")}" " })}{name} }
                    .into_any(),
                definition.map_or_else(
                    || tag(if row.damage.is_some() { "unknown" } else { "unregistered" }),
                    |it| text(&it.owner),
                ),
                text(definition.map_or_else(|| "–".into(), |it| it.frequency.to_string())),
                figure(row.runs.total(), ""),
                figure(row.runs.fail, "bad"),
                figure(row.runs.exception, "warn"),
                row.runs.latest.map_or_else(|| text("No run"), |(time, status)| two_lines(status.view(), utc(time))),
            ]
        };
        let header = ["Control", "Owner", "Frequency", "#Runs", "#Failed", "#Exceptions", "Latest run"];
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
                table("Controls", &header, self.rows.iter().map(row))
            }}
            <p class="muted">"These counts are the server's. Open a run or a record to have your browser prove it."</p>
        }
        .into_any()
    }
}
