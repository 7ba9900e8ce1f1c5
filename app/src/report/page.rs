//! The report as a page.

use leptos::prelude::*;

use super::{
    Report, Selection,
    access::Access,
    oversight::{Oversight, Unsigned},
};
use crate::{
    Address,
    components::{Damage, Page, Pending, PeriodChoice, PeriodForm, Stamp, StampNote, Table},
    count,
    health::witnesses::Alarms,
};

pub struct ReportPage {
    pub report: Report,
    pub period: PeriodChoice,
    pub stamp: Option<StampNote>,
}

#[component]
fn Samples<'a>(samples: &'a [Selection]) -> impl IntoView {
    let rows = samples.iter().map(|it| {
        view! {
            <tr>
                <td>{it.subject.as_str()}</td>
                <td>{it.engagement.as_deref().unwrap_or("None")}</td>
                <td>{it.control_id.as_str()}</td>
                <td>{it.period.to_string()}</td>
                <td>{it.seed.as_str()}</td>
                <td><details><summary>{count(it.items.len() as u64, "item")}</summary><pre>{it.items.join("\n")}</pre></details></td>
            </tr>
        }
    });
    let label = "Samples of auditors whose access has ended";
    let header = &["Who", "Engagement", "Control", "Period", "Seed", "Items"];
    (!samples.is_empty())
        .then(|| view! { <section id="selections"><h2>{label}</h2><Table label header rows/></section> })
}

impl Page for ReportPage {
    const SECTION: &'static str = "Report";
    const SCRIPT: Option<&'static str> = Some("report");

    fn title(&self) -> String {
        format!("Audit committee report, {}", self.report.period)
    }

    fn view(&self) -> AnyView {
        let report = &self.report;
        let frozen = |path: &str| {
            Address::of(path).with("period", report.period).with("checkpoint", &report.checkpoint_id).href()
        };
        let limit = (!report.limited_to.is_empty()).then(|| {
            format!(" · Only the {} that your access covers", count(report.limited_to.len() as u64, "control"))
        });
        view! {
            <div class="report">
                <div class="heading">
                    <div><h1 id="title">{self.title()}</h1><p class="muted">{self.period.days()}", in UTC"{limit}</p></div>
                    <PeriodForm choice=&self.period/>
                </div>
                <Damage why=report.damage.first().map(String::as_str)/>
                <Alarms refusals=&report.witnesses.refusals/>
                <div class="actions">
                    <a class="button quiet" href=frozen("/report.xlsx")>"Workbook"</a>
                    <a class="button quiet" href=frozen("/report.csv")>"Events as CSV"</a>
                    <span class="muted">"This address always shows the report as it was frozen."</span>
                    <a href=Address::of("/report").with("period", report.period).href()>"Freeze anew"</a>
                </div>
                <Pending title="The trail is not checked yet"/>
                <section id="access" class="sheet"><Access report/></section>
                <section id="oversight" class="sheet">
                    <h2>"Grants, controls and the archive, as the server reads them "<span class="tag">"Not checked by your browser"</span></h2>
                    <Oversight report/>
                </section>
                <Unsigned report/>
                <section class="minutes">
                    <h2>"Checkpoint for the minutes"</h2>
                    <p class="none">"Keep it outside the company's systems. It gives this report again, and shows any later rewrite of the archive."</p>
                    <pre id="minutes">{report.checkpoint.to_string()}</pre>
                    {self.stamp.as_ref().map(|note| view! { <Stamp note/> })}
                </section>
                <Samples samples=&report.selections.samples/>
            </div>
        }.into_any()
    }
}
