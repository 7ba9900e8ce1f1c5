//! What changed in one control during a period.

use leptos::prelude::*;
use tickmark_evidence::changes::{Change, Changes, Difference, RunAt, Timeline};

use crate::{
    ControlHeading, Page, count,
    parts::{empty, link, notice, pager, table, text},
    plain_text,
    text::utc,
};

/// A threshold that is computed for each run makes thousands.
const PER_PAGE: usize = 100;

pub struct ChangesPage {
    pub heading: ControlHeading,
    pub changes: Changes,
    /// How many of each source's changes earlier pages have shown.
    pub skipped: usize,
}

/// In a text of several lines, those that `other` lacks are marked.
fn side(value: &Option<String>, other: &Option<String>, is_old: bool) -> AnyView {
    let Some(value) = value else { return view! { <span class="muted">"–"</span> }.into_any() };
    let line = |line: &str| match plain_text(line) {
        shown if other.iter().flat_map(|it| it.lines()).any(|it| it == line) => {
            view! { <span>{shown}</span> }.into_any()
        }
        shown if is_old => view! { <del>{shown}</del> }.into_any(),
        shown => view! { <ins>{shown}</ins> }.into_any(),
    };
    view! { <code class="diff">{value.lines().map(line).collect_view()}</code> }.into_any()
}

impl ChangesPage {
    fn run(&self, run: RunAt, words: impl Into<String>) -> AnyView {
        link(format!("/controls/{}/runs/{}", self.heading.id, run.entry), words)
    }

    fn change(&self, of: &str, change: &Change) -> AnyView {
        let row = |it: &Difference| {
            vec![
                text(it.kind.words()),
                text(&it.subject),
                side(&it.before, &it.after, true),
                side(&it.after, &it.before, false),
            ]
        };
        let before = change.before.map(|run| self.run(run, format!("Run before, {}", utc(run.time))));
        let after = change.after.map(|run| self.run(run, "Run after"));
        let label = plain_text(&format!("{of}, {}", utc(change.time)));
        view! {
            <li>
                <div class="actions"><h3>{utc(change.time)}</h3>{before}{after}</div>
                {table(&label, &["What", "Subject", "Before", "After"], change.differences.iter().map(row))}
            </li>
        }
        .into_any()
    }

    fn list(&self, of: &str, changes: &[Change]) -> Option<AnyView> {
        let items: Vec<_> = changes.iter().skip(self.skipped).take(PER_PAGE).map(|it| self.change(of, it)).collect();
        (!items.is_empty()).then(|| view! { <ol class="timeline">{items}</ol> }.into_any())
    }

    fn source(&self, it: &Timeline) -> AnyView {
        let ends = it.unchanged_since.map(|since| {
            view! { " "{self.run(since, "First unchanged run")}" · "{self.run(it.last_run, "Last unchanged run")} }
        });
        view! {
            <section class="changes">
                <h2>{plain_text(&it.source)}<span class="muted">{format!(" · source, {} in the period", count(it.runs, "run"))}</span></h2>
                <p>{it.statement.clone()}{ends}</p>
                {self.list(&it.source, &it.changes)}
            </section>
        }
        .into_any()
    }
}

impl Page for ChangesPage {
    const SECTION: &'static str = "Controls";

    fn title(&self) -> String {
        format!("Changes to {}", self.heading.id)
    }

    fn view(self) -> AnyView {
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
            {self.heading.view("Changes")}
            {notice("info", "This is the server's reading of the log.", text([&[whose.to_owned()], &notes[..]].concat().join(" ")))}
            {sources.iter().map(|it| self.source(it)).collect_view()}
            {sources.is_empty().then(|| empty("No production run is sealed for this period, so no rules can be compared."))}
            <section class="changes">
                <h2>"Schedule, definition and keys"</h2>
                <p>{own}</p>
                {self.list("The control", control)}
            </section>
            {pager(&self.heading.period.address, next.map(|it| it.to_string()))}
        }
        .into_any()
    }
}
