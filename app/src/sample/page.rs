//! The form that draws a sample, and the team's earlier draws.

use leptos::{either::Either, prelude::*};
use tickmark_evidence::draw::{Draw, Sample};

use super::{
    form::{DrawForm, Drawing},
    periods,
};
use crate::{
    components::{ControlHeading, Heading, Notice, Page, Table, Tone},
    count,
    text::{sentence, utc},
};

pub struct SamplesPage {
    pub heading: ControlHeading,
    /// Or why nothing can be drawn.
    pub form: Result<DrawForm, String>,
    /// The team's, of every period, oldest first.
    pub earlier: Vec<Sample>,
    /// Why some of those may be missing.
    pub lost: Option<String>,
}

fn selection(draw: &Draw) -> String {
    match (draw.size.max(draw.list.len() as u64), draw.replaced.len()) {
        (0, _) => draw.method.describe().into(),
        (size, 0) => format!("{}: {}", draw.method.describe(), count(size, "item")),
        (size, replaced) => format!("{}: {}, {replaced} replaced", draw.method.describe(), count(size, "item")),
    }
}

#[component]
fn Draws<'a>(samples: &'a [Sample]) -> impl IntoView {
    let row = |sample: &Sample| {
        let (id, draws) = (sample.id(), || sample.draws.iter());
        let is_superseded = samples.iter().any(|it| it.follows.as_ref() == Some(&id));
        let seeds: Vec<_> = draws().map(|draw| draw.seed.as_str()).filter(|seed| !seed.is_empty()).collect();
        view! {
            <tr>
                <td><a href=format!("/samples/{id}")>{utc(sample.drawn_at)}</a><small>{id.clone()}</small></td>
                <td>{periods(sample)}</td>
                <td>{draws().map(selection).collect::<Vec<_>>().join("; ")}</td>
                <td><code>{seeds.join("; ")}</code></td>
                <td>{sample.drawn_by.clone()}</td>
                <td><span class=is_superseded.then_some("tag")>{if is_superseded { "superseded" } else { "Current" }}</span></td>
            </tr>
        }
    };
    let header = &["Drawn", "Period", "Selection", "Seed", "By", "Standing"];
    view! { <Table label="Draws" header rows=samples.iter().rev().map(row) empty="Your team has drawn no sample of this control."/> }
}

impl Page for SamplesPage {
    const SECTION: &'static str = "Controls";
    const SCRIPT: Option<&'static str> = Some("sample-form");

    fn title(&self) -> String {
        format!("Samples of {}", self.heading.id)
    }

    fn view(&self) -> AnyView {
        let period = self.heading.period.period;
        let repeats = self.earlier.iter().any(|it| it.draws.iter().any(|draw| draw.period == period)).then(|| {
            view! {
                <Notice tone=Tone::Info title=format!("Your team has drawn from {period} before.")>
                    <a href="#earlier">"Reopen that sample"</a>" to go on with it. A new draw is listed beside it."
                </Notice>
            }
        });
        let form = match &self.form {
            Ok(form) => Either::Left(view! { <Drawing form/> }),
            Err(why) => Either::Right(view! { <p class="empty">{sentence(why)}</p> }),
        };
        let lost = self.lost.as_deref().map(|why| {
            view! { <Notice tone=Tone::Bad title="The trail is damaged, so draws may be missing here.">{sentence(why)}</Notice> }
        });
        view! {
            <Heading of=&self.heading tab="Samples"/>
            {repeats}
            {form}
            <h2 id="earlier">"Your team's draws"</h2>
            {lost}
            <Draws samples=&self.earlier/>
        }
        .into_any()
    }
}
