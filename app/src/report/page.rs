//! The report as a page, which prints on two.

use leptos::prelude::*;

use super::{Report, access, oversight};
use crate::{
    Address, Page, PeriodChoice, StampNote, count,
    parts::{damage_notice, table, text},
};

pub struct ReportPage {
    pub report: Report,
    pub period: PeriodChoice,
    pub stamp: Option<StampNote>,
}

fn selections(report: &Report) -> Option<AnyView> {
    let row = |it: &super::Selection| {
        let words = [
            &it.subject,
            it.engagement.as_deref().unwrap_or("None"),
            it.control_id.as_str(),
            &it.period.to_string(),
            &it.seed,
        ];
        let items = view! { <details><summary>{count(it.items.len() as u64, "item")}</summary><pre>{it.items.join("\n")}</pre></details> };
        words.map(text).into_iter().chain([items.into_any()]).collect()
    };
    let (title, header) =
        ("Samples of auditors whose access has ended", ["Who", "Engagement", "Control", "Period", "Seed", "Items"]);
    let samples = &report.selections.samples;
    (!samples.is_empty())
        .then(|| view! { <section id="selections"><h2>{title}</h2>{table(title, &header, samples.iter().map(row))}</section> }.into_any())
}

impl Page for ReportPage {
    const SECTION: &'static str = "Report";
    const SCRIPT: Option<&'static str> = Some("report");

    fn title(&self) -> String {
        format!("Audit committee report, {}", self.report.period)
    }

    fn view(self) -> AnyView {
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
                    {self.period.form()}
                </div>
                {report.damage.first().map(|why| damage_notice(why))}
                <div class="actions">
                    <a class="button quiet" href=frozen("/report.xlsx")>"Workbook"</a>
                    <a class="button quiet" href=frozen("/report.csv")>"Events as CSV"</a>
                    <span class="muted">"This address always shows the report as it was frozen. It prints on two pages."</span>
                    <a href=Address::of("/report").with("period", report.period).href()>"Freeze anew"</a>
                </div>
                <section id="verification" class="verdict" data-state="pending">
                    <h2>"The trail is not checked yet"</h2>
                    <p>"Your browser makes this check, and needs JavaScript for it. Until it has, what follows is only the server's word."</p>
                </section>
                <section id="access" class="sheet">{access::view(report)}</section>
                <section id="oversight" class="sheet">
                    <h2>"Grants, controls and the archive, as the server reads them "<span class="tag">"Not checked by your browser"</span></h2>
                    {oversight::view(report)}
                </section>
                <section class="minutes">
                    <h2>"Checkpoint for the minutes"</h2>
                    <p class="none">"Keep it outside the company's systems. It gives this report again, and shows any later rewrite of the archive."</p>
                    <pre id="minutes">{report.checkpoint.to_string()}</pre>
                    {self.stamp.as_ref().map(StampNote::view)}
                </section>
                {selections(report)}
            </div>
        }
        .into_any()
    }
}
