//! A control's samples: the form that draws one, and the team's earlier draws.

mod amend;
mod form;
mod worksheet;

pub use form::DrawForm;
use leptos::prelude::*;
use tickmark_evidence::draw::{Draw, Sample};
pub use worksheet::WorksheetPage;

use crate::{
    ControlHeading, Page, count,
    parts::{empty, link, notice, table, tag, text, two_lines},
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

fn periods(sample: &Sample) -> String {
    sample.draws.iter().map(|draw| draw.period.to_string()).collect::<Vec<_>>().join(" and ")
}

fn selection(draw: &Draw) -> String {
    match (draw.size.max(draw.list.len() as u64), draw.replaced.len()) {
        (0, _) => draw.method.describe().into(),
        (size, 0) => format!("{}: {}", draw.method.describe(), count(size, "item")),
        (size, replaced) => format!("{}: {}, {replaced} replaced", draw.method.describe(), count(size, "item")),
    }
}

impl Page for SamplesPage {
    const SECTION: &'static str = "Controls";
    const SCRIPT: Option<&'static str> = Some("sample-form");

    fn title(&self) -> String {
        format!("Samples of {}", self.heading.id)
    }

    fn view(self) -> AnyView {
        let row = |sample: &Sample| {
            let (id, draws) = (sample.id(), || sample.draws.iter());
            let is_superseded = self.earlier.iter().any(|it| it.follows.as_ref() == Some(&id));
            let seeds: Vec<_> = draws().map(|draw| draw.seed.as_str()).filter(|seed| !seed.is_empty()).collect();
            vec![
                two_lines(link(format!("/samples/{id}"), utc(sample.drawn_at)), &id),
                text(periods(sample)),
                text(draws().map(selection).collect::<Vec<_>>().join("; ")),
                view! { <code>{text(seeds.join("; "))}</code> }.into_any(),
                text(&sample.drawn_by),
                if is_superseded { tag("superseded") } else { text("Current") },
            ]
        };
        let period = self.heading.period.period;
        let repeats = self.earlier.iter().any(|it| it.draws.iter().any(|draw| draw.period == period)).then(|| {
            let advice = view! { <a href="#earlier">"Reopen that sample"</a>" to go on with it. A new draw is listed beside it." };
            notice("info", &format!("Your team has drawn from {period} before."), advice.into_any())
        });
        view! {
            {self.heading.view("Samples")}
            {repeats}
            {self.form.map_or_else(|why| empty(sentence(&why)), DrawForm::view)}
            <h2 id="earlier">"Your team's draws"</h2>
            {self.lost.map(|why| notice("bad", "The trail is damaged, so draws may be missing here.", text(sentence(&why))))}
            {if self.earlier.is_empty() {
                empty("Your team has drawn no sample of this control.")
            } else {
                table("Draws", &["Drawn", "Period", "Selection", "Seed", "By", "Standing"], self.earlier.iter().rev().map(row))
            }}
        }
        .into_any()
    }
}
