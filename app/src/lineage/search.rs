//! Finding jobs by a field of their envelope, by a hash, or by a file.

use leptos::prelude::*;
use tickmark_evidence::lineage::Activity;

use super::tables::{RECORD_COLUMNS, record_row};
use crate::{
    Address, Page,
    parts::{empty, notice, pager, table, text},
    text::sentence,
};

#[derive(Default)]
pub struct LineageSearchPage {
    pub address: Address,
    /// In a search by hash, the latest jobs that made that content, and whether there are more.
    pub makers: Option<(Vec<Activity>, bool)>,
    /// For a dropped file that holds an envelope, whether a job sealed the file with that very envelope.
    pub is_envelope_sealed: Option<bool>,
    pub hits: Vec<Activity>,
    pub next_cursor: Option<String>,
    /// Records that the index names and that could not be opened, each with the reason.
    pub unreadable: Vec<(String, String)>,
    /// Why the search could not be made.
    pub refusal: Option<String>,
}

const FIELDS: [(&str, &str, &str); 9] = [
    ("Job", "job", "Its whole id"),
    ("Run id", "id", "The whole id"),
    ("Prompt version", "prompt_version", "Like v3"),
    ("Parent invocation", "parent", "Like dag_id/task_id"),
    ("Period", "period", "Like 2026-Q3"),
    ("Envelope's time", "envelope_time", "As it is written there"),
    ("Any hash", "hash", "sha256:…"),
    ("Input hash", "input_hash", "sha256:…"),
    ("Output hash", "output_hash", "sha256:…"),
];

fn listing(title: &'static str, records: &[Activity], none: &'static str) -> AnyView {
    let rows = records.iter().map(|it| record_row(it, format!("/records/{}/lineage", it.evidence_id)));
    let body = if records.is_empty() { empty(none) } else { table(title, &RECORD_COLUMNS, rows) };
    view! { <section><h2>{title}</h2>{body}</section> }.into_any()
}

impl LineageSearchPage {
    /// What a match with these jobs does not show.
    fn doubts(&self, makers: &[Activity]) -> Vec<AnyView> {
        let envelope = match self.is_envelope_sealed {
            _ if makers.is_empty() => None,
            Some(true) => None,
            Some(false) if makers.iter().all(|it| it.file_hash.is_some()) => Some(notice(
                "bad",
                "The envelope in your file is not one that was sealed.",
                text("Only its content matches. The envelope was edited, or its run was not sealed or is outside your access: rely on none of its words."),
            )),
            Some(false) => Some(notice(
                "warn",
                "The envelope in your file could not be checked.",
                text("Only its content matches, as a job below reported no hash of the whole file. Compare the envelope with that job's record, or run \"tickmark envelope verify\"."),
            )),
            None => Some(view! { <p class="muted">"Only the content is matched. To check an envelope that lies beside a file, run \"tickmark envelope verify\"."</p> }.into_any()),
        };
        let several = makers.iter().any(|it| (&it.name, &it.environment) != (&makers[0].name, &makers[0].environment));
        let several =
            several.then(|| notice("warn", "Several jobs made this content.", text("Each is only a candidate.")));
        envelope.into_iter().chain(several).collect()
    }

    fn results(&self) -> AnyView {
        let none = "Nothing in your scope matches. Clear a field and search again.";
        match (&self.refusal, &self.makers) {
            (Some(why), _) => notice("warn", "No search was made.", text(sentence(why))),
            (None, None) => listing("Jobs and their outputs", &self.hits, none),
            (None, Some((makers, has_more))) => {
                let unmade =
                    "No sealed job in your scope made this content. It may be a source, or have been changed since.";
                let all = super::search_for("output_hash", self.address.get("hash"));
                let all = has_more.then(|| view! { <p><a href=all>"All jobs that made it"</a></p> });
                let (doubts, makers) = (self.doubts(makers), listing("Made by", makers, unmade));
                let uses = listing("Every record with this hash", &self.hits, none);
                view! { {doubts}{makers}{all}{uses} }.into_any()
            }
        }
    }
}

impl Page for LineageSearchPage {
    const SECTION: &'static str = "Lineage";
    const SCRIPT: Option<&'static str> = Some("lineage-drop");

    fn title(&self) -> String {
        "Lineage".into()
    }

    fn view(self) -> AnyView {
        let field = |(label, name, hint): (&'static str, &'static str, &'static str)| {
            let value = self.address.get(name).to_owned();
            view! { <label>{label}<input name=name value=value placeholder=hint/></label> }.into_any()
        };
        let (fields, results) = (Vec::from(FIELDS.map(field)), self.results());
        let (unreadable, pager) = (super::unreadable(&self.unreadable), pager(&self.address, self.next_cursor.clone()));
        view! {
            <div class="heading"><div>
                <h1>"Lineage"</h1>
                <p class="muted">"Find the job that made some data, and follow it back. Open one to have your browser prove it."</p>
            </div></div>
            <div id="drop" class="drop">
                <label>"Drop a file on this page, or choose one"<input type="file" disabled/></label>
                <p class="muted" role="status">"Your browser computes the file's hash, and needs JavaScript for it."</p>
            </div>
            <form class="fields panel lineage-fields" action="/lineage" role="search">{fields}<button class="button">"Search"</button></form>
            {unreadable}
            {results}
            {pager}
        }
        .into_any()
    }
}
