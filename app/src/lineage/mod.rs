//! The pages of lineage. The server finds the records, and lists them. `public/portal/lineage.js` proves them, and
//! only then draws the graph or writes the explanation.

mod records;
pub mod routes;
mod search;

use leptos::{either::Either, prelude::*};
use records::Records;
pub use search::LineageSearchPage;
use serde_json::json;
use tickmark_audit::lineage::Lineage;
use tickmark_evidence::lineage::Activity;

use crate::{
    Address,
    components::{Crumbs, Damage, Empty, Link, Notice, Page, Pending, Tone},
    text::utc,
};

pub struct LineagePage {
    pub address: Address,
    pub lineage: Lineage,
    /// Whether it is the printable account, in place of the graph.
    pub explains: bool,
    /// The size that shows more, unless this is the largest.
    pub larger: Option<usize>,
}

fn search_for(field: &str, value: &str) -> String {
    Address::of("/lineage").with(field, value).href()
}

/// For a record's page; none for a check that does not say what content it read.
#[component]
pub fn LineageLinks<'a>(record: &'a Activity) -> impl IntoView {
    let button = |page: &str, words: &'static str| {
        view! { <a class="button quiet" href=format!("/records/{}/{page}", record.evidence_id)>{words}</a> }
    };
    let graph =
        (record.is_job || !record.contents().is_empty()).then(|| button("lineage", "Show the lineage graph"))?;
    let account = record.is_job.then(|| button("explanation", "How this output was produced"));
    Some(view! { <div class="actions">{graph}{account}</div> })
}

#[component]
fn Unreadable<'a>(records: &'a [(String, String)]) -> impl IntoView {
    let notices = records.iter().map(|(id, why)| {
        view! {
            <Notice tone=Tone::Warn title="A record that may belong here could not be opened.">
                <Link href=format!("/records/{id}") words=id/>": "{why.as_str()}
            </Notice>
        }
    });
    notices.collect_view()
}

impl Page for LineagePage {
    const SECTION: &'static str = "Lineage";
    const SCRIPT: Option<&'static str> = Some("lineage");

    fn title(&self) -> String {
        if self.explains { "How this output was produced" } else { "Lineage" }.into()
    }

    fn view(&self) -> AnyView {
        let Lineage { graph, is_cut, unreadable, damage } = &self.lineage;
        let Some(focus) = graph.records.first() else { return ().into_any() };
        let record = format!("/records/{}", focus.evidence_id);
        let shown = graph.records.iter().map(|it| json!({ "id": it.evidence_id, "traced": it.traced }));
        let records = serde_json::Value::from_iter(shown).to_string();
        let (other, words) =
            if self.explains { ("lineage", "Show the graph") } else { ("explanation", "How this output was produced") };
        let awaited = match self.explains {
            true => "Your browser writes this account once it has proven each record. The graph's page lists them.",
            false => "Your browser draws the graph once it has proven each record.",
        };
        let more = match self.larger {
            Some(size) => Either::Left(view! { <Link href=self.address.with("size", size).href() words="Show more"/> }),
            None => Either::Right("Open a job at the edge to go on from there."),
        };
        view! {
            <Crumbs links=vec![("/lineage".into(), "Lineage".into()), (record.clone(), "Record".into())]/>
            <div class="heading">
                <div id="subject">
                    <p class="kicker">{self.title()}</p>
                    <h1>{focus.dataset.as_deref().unwrap_or(&focus.name)}</h1>
                    <p class="muted">{format!("{} · {} · {}", focus.name, focus.control_id, utc(focus.time))}</p>
                </div>
                <div class="actions">
                    <a class="button quiet" href=format!("{record}/{other}")>{words}</a>
                    <button id="print" class="button quiet" type="button" hidden>"Print"</button>
                </div>
            </div>
            <Damage why=damage.as_deref()/>
            <Unreadable records=unreadable/>
            <Pending title="Authenticity not checked yet" records/>
            {is_cut.then(|| view! { <Notice tone=Tone::Info title="Only the nearest records are shown.">{more}</Notice> })}
            <div id="lineage"><Empty words=awaited/></div>
            {(!self.explains).then(|| view! {
                <section id="records" class="wide"><h2>"Records"</h2><Records label="Records" records=&graph.records/></section>
            })}
            <div id="limits"></div>
        }
        .into_any()
    }
}
