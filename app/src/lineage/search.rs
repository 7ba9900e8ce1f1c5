//! Finding jobs by a field of their envelope, by a hash, or by a file.

use leptos::{either::EitherOf3, prelude::*};
use tickmark_audit::lineage::Jobs;
use tickmark_evidence::lineage::Activity;

use super::{Unreadable, records::Records, search_for};
use crate::{
    Address,
    components::{Field, Notice, Page, Pager, Refusal, Title, Tone},
    http::Result,
};

pub struct LineageSearchPage<'a> {
    pub address: Address,
    pub found: &'a Result<Jobs>,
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

#[component]
fn Listing<'a>(title: &'static str, records: &'a [Activity], empty: &'static str) -> impl IntoView {
    view! { <section><h2>{title}</h2><Records label=title records leads_to="/lineage" empty/></section> }
}

/// What a match with these jobs does not show.
#[component]
fn Doubts<'a>(makers: &'a [Activity], is_envelope_sealed: Option<bool>) -> impl IntoView {
    let first = makers.first()?;
    let envelope = match is_envelope_sealed {
        Some(true) => None,
        Some(false) if makers.iter().all(|it| it.file_hash.is_some()) => Some(EitherOf3::A(view! {
            <Notice tone=Tone::Bad title="The envelope in your file is not one that was sealed.">
                "Only its content matches. The envelope was edited, or its run was not sealed or is outside your access: rely on none of its words."
            </Notice>
        })),
        Some(false) => Some(EitherOf3::B(view! {
            <Notice tone=Tone::Warn title="The envelope in your file could not be checked.">
                "Only its content matches, as a job below reported no hash of the whole file. Compare the envelope with that job's record, or run \"tickmark envelope verify\"."
            </Notice>
        })),
        None => Some(EitherOf3::C(view! {
            <p class="muted">"Only the content is matched. To check an envelope that lies beside a file, run \"tickmark envelope verify\"."</p>
        })),
    };
    let several = makers.iter().any(|it| (&it.name, &it.environment) != (&first.name, &first.environment));
    Some(view! {
        {envelope}
        {several.then(|| view! { <Notice tone=Tone::Warn title="Several jobs made this content.">"Each is only a candidate."</Notice> })}
    })
}

#[component]
fn Results<'a>(jobs: &'a Jobs, hash: &'a str) -> impl IntoView {
    let makers = jobs.makers.as_ref().map(|(makers, has_more)| {
        let all = search_for("output_hash", hash);
        view! {
            <Doubts makers is_envelope_sealed=jobs.is_envelope_sealed/>
            <Listing title="Made by" records=makers
                empty="No sealed job in your scope made this content. It may be a source, or have been changed since."/>
            {has_more.then(|| view! { <p><a href=all>"All jobs that made it"</a></p> })}
        }
    });
    let title = if makers.is_some() { "Every record with this hash" } else { "Jobs and their outputs" };
    view! { {makers}<Listing title records=&jobs.hits.items empty="Nothing in your scope matches. Clear a field and search again."/> }
}

impl Page for LineageSearchPage<'_> {
    const SECTION: &'static str = "Lineage";
    const SCRIPT: Option<&'static str> = Some("lineage-drop");

    fn view(&self) -> AnyView {
        let (found, refusal) = (self.found.as_ref().ok(), self.found.as_ref().err().map(ToString::to_string));
        let fields = FIELDS.map(|(label, name, hint)| view! { <Field typed=&self.address label name hint/> });
        view! {
            <Title title="Lineage" line="Find the job that made some data, and follow it back. Open one to have your browser prove it."/>
            <div id="drop" class="drop">
                <label>"Drop a file on this page, or choose one"<input type="file" disabled/></label>
                <p class="muted" role="status">"Your browser computes the file's hash, and needs JavaScript for it."</p>
            </div>
            <form class="fields panel lineage-fields" action="/lineage" role="search">{fields}<button class="button">"Search"</button></form>
            <Refusal title="No search was made." why=refusal.as_deref()/>
            {found.map(|jobs| view! { <Unreadable records=&jobs.unreadable/><Results jobs hash=self.address.get("hash")/> })}
            <Pager address=&self.address next=found.and_then(|it| it.hits.next_cursor.clone())/>
        }.into_any()
    }
}
