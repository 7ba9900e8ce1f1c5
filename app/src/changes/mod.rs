//! What changed in one control during a period.

pub mod authorization;
pub mod routes;

use leptos::{
    either::{Either, EitherOf3},
    prelude::*,
};
use tickmark_evidence::{
    ControlId,
    changes::{Change, Changes, RunAt, Timeline},
};

use self::authorization::{AuthorizationForm, AuthorizationOf, Form, form_at};
use crate::{
    components::{ControlHeading, Empty, Heading, Link, Muted, Notice, Page, Pager, Table, Tone},
    count, plain_text,
    text::utc,
};

/// A threshold that is computed for each run makes thousands.
const PER_PAGE: usize = 100;

pub struct ChangesPage {
    pub heading: ControlHeading,
    pub changes: Changes,
    /// How many of each source's changes earlier pages have shown.
    pub skipped: usize,
    pub may_authorize: bool,
    pub form: Option<Form>,
}

/// In a text of several lines, those that `other` lacks are marked.
#[component]
fn Side<'a>(value: Option<&'a str>, other: Option<&'a str>, #[prop(optional)] is_old: bool) -> impl IntoView {
    let Some(value) = value else { return Either::Left(view! { <Muted words="–"/> }) };
    let line = |line: &'a str| match other.is_some_and(|other| other.lines().any(|it| it == line)) {
        true => EitherOf3::A(view! { <span>{line}</span> }),
        false if is_old => EitherOf3::B(view! { <del>{line}</del> }),
        false => EitherOf3::C(view! { <ins>{line}</ins> }),
    };
    Either::Right(view! { <code class="diff">{value.lines().map(line).collect_view()}</code> })
}

#[component]
fn RunLink<'a>(control: &'a ControlId, run: RunAt, #[prop(into)] words: String) -> impl IntoView {
    view! { <Link href=format!("/controls/{control}/runs/{}", run.entry) words/> }
}

#[component]
fn Differences<'a>(label: String, change: &'a Change) -> impl IntoView {
    let rows = change.differences.iter().map(|it| {
        let (before, after) = (it.before.as_deref(), it.after.as_deref());
        view! {
            <tr>
                <td>{it.kind.words()}</td>
                <td>{it.subject.as_str()}</td>
                <td><Side value=before other=after is_old=true/></td>
                <td><Side value=after other=before/></td>
            </tr>
        }
    });
    view! { <Table label=plain_text(&label) header=&["What", "Subject", "Before", "After"] rows/> }
}

/// The open form, beneath what it would authorize.
#[component]
fn Authorizing<'a>(page: &'a ChangesPage, form: &'a Form) -> impl IntoView {
    let (source, run) = (form.typed.get("source"), form.typed.get("run").parse().unwrap_or(u64::MAX));
    let change = |change: &'a Change| {
        view! {
            <li>
                <div class="actions"><h3>{utc(change.time)}</h3></div>
                <Differences label="The change to authorize".into() change/>
            </li>
        }
    };
    view! {
        <section class="changes" id="authorize">
            <h2>{format!("Authorize a change of {source}")}</h2>
            <ol class="timeline">{page.changes.shown_by(source, run).map(change).collect_view()}</ol>
            <AuthorizationForm form back=page.heading.period.address.clone()/>
        </section>
    }
}

/// This page's share of the changes `of` a source, or of the control.
#[component]
fn List<'a>(page: &'a ChangesPage, of: &'a str, changes: &'a [Change]) -> impl IntoView {
    let control = &page.heading.id;
    let item = |change: &'a Change| {
        let run = change.after.filter(|_| page.may_authorize);
        let form = run.map(|run| form_at(&page.heading.period.address, of, run.entry));
        view! {
            <li>
                <div class="actions">
                    <h3>{utc(change.time)}</h3>
                    {change.before.map(|run| view! { <RunLink control run words=format!("Run before, {}", utc(run.time))/> })}
                    {change.after.map(|run| view! { <RunLink control run words="Run after"/> })}
                </div>
                <Differences label=format!("{of}, {}", utc(change.time)) change/>
                <AuthorizationOf change form/>
            </li>
        }
    };
    let items: Vec<_> = changes.iter().skip(page.skipped).take(PER_PAGE).map(item).collect();
    (!items.is_empty()).then(|| view! { <ol class="timeline">{items}</ol> })
}

#[component]
fn Source<'a>(page: &'a ChangesPage, timeline: &'a Timeline) -> impl IntoView {
    let (control, Timeline { source, runs, statement, changes, last_run, .. }) = (&page.heading.id, timeline);
    let ends = timeline.unchanged_since.map(|run| {
        view! { " "<RunLink control run words="First unchanged run"/>" · "<RunLink control run=*last_run words="Last unchanged run"/> }
    });
    view! {
        <section class="changes">
            <h2>{source.as_str()}<span class="muted">{format!(" · source, {} in the period", count(*runs, "run"))}</span></h2>
            <p>{statement.as_str()}{ends}</p>
            <List page of=source changes/>
        </section>
    }
}

impl Page for ChangesPage {
    const SECTION: &'static str = "Controls";

    fn title(&self) -> String {
        format!("Changes to {}", self.heading.id)
    }

    fn view(&self) -> AnyView {
        let Changes { control, sources, notes, .. } = &self.changes;
        let whose = "Your browser has not checked it. To confirm a change, open the runs before and after it: \
                     their pages are checked. Runs outside production are not compared.";
        let longest = sources.iter().map(|it| it.changes.len()).fold(control.len(), usize::max);
        let next = Some(self.skipped.saturating_add(PER_PAGE)).filter(|next| *next < longest);
        let own = match control.len() {
            0 => "No change in the period.".into(),
            1 => "1 change in the period, dated by when it took effect.".into(),
            n => format!("{} in the period, each dated by when it took effect.", count(n as u64, "change")),
        };
        view! {
            <Heading of=&self.heading tab="Changes"/>
            {self.form.as_ref().map(|form| view! { <Authorizing page=self form/> })}
            <Notice tone=Tone::Info title="Not checked by your browser.">{[&[whose.to_owned()], &notes[..]].concat().join(" ")}</Notice>
            {sources.iter().map(|timeline| view! { <Source page=self timeline/> }).collect_view()}
            {sources.is_empty().then(|| view! { <Empty words="No production run is sealed for this period, so no rules can be compared."/> })}
            <section class="changes">
                <h2>"Schedule, definition and keys"</h2>
                <p>{own}</p>
                <List page=self of="The control" changes=control/>
            </section>
            <Pager address=&self.heading.period.address next=next.map(|it| it.to_string())/>
        }.into_any()
    }
}
