//! The pack's page, and the pages on the way to a signature.

use askama::Template;
use leptos::prelude::*;
use tickmark_evidence::{
    Time,
    changes::Changes,
    sign_off::{Meaning, Signed, Standing, bar_to_effective},
};

use super::{
    Awaiting, Review,
    facts::{CHANGES, INCIDENTS, change_rows, incident_rows, proven_sections},
    follow_ups,
};
use crate::{
    Address,
    components::{ControlHeading, Heading, Link, Page, Refusal, Table},
    count, plain_text,
    sheets::Cell,
    text::{sentence, utc},
};

/// More would bury the rest of the page; the workbook and the Changes tab have all.
const MAX_CHANGES: usize = 30;

/// `Effective, by a@example.org on 2026-10-05 (overtaken)`.
pub(super) fn in_brief(it: &Signed) -> String {
    let weaker = match &it.authentication {
        by if by.is_link() => "; by one-time link, the weaker kind",
        by if by.is_not_fresh() => "; with no fresh sign-in",
        _ => "",
    };
    let (day, standing) = (&utc(it.sealed_at)[..10], it.standing.words().to_lowercase());
    plain_text(&format!("{}, by {} on {day} ({standing}{weaker})", it.statement.meaning.words(), it.statement.name))
}

fn minute(time: &Time) -> String {
    utc(*time)[..16].into()
}

fn rendered(template: &impl Template) -> String {
    // Writing to a string cannot fail.
    template.render().unwrap_or_default()
}

/// One pack in the signing form.
pub struct Choice {
    pub review: Review,
    pub meaning: Option<Meaning>,
    pub words: String,
    pub refusal: Option<String>,
    /// What the pack gained since the signer last saw it.
    pub changes: Vec<String>,
}

impl Choice {
    pub fn new(review: Review) -> Self {
        let overtaken = review.signed.last().filter(|it| it.standing == Standing::Overtaken);
        let changes = overtaken.map(|it| review.changes_since(it.statement.freeze.head.size)).unwrap_or_default();
        Self { review, meaning: None, words: String::new(), refusal: None, changes }
    }

    /// Each meaning, with its statement and with why it cannot be chosen.
    fn meanings(&self) -> Vec<(Meaning, String, Option<String>)> {
        let it = &self.review.population;
        let bar = |meaning| bar_to_effective(it).filter(|_| meaning == Meaning::Effective);
        Meaning::ALL.map(|meaning| (meaning, meaning.text(&it.control_id, it.period), bar(meaning))).into()
    }

    fn is(&self, meaning: &Meaning) -> bool {
        self.meaning == Some(*meaning)
    }

    fn last(&self) -> Option<String> {
        self.review.signed.last().map(in_brief)
    }
}

fn address(review: &Review, ending: &str) -> String {
    let it = &review.population;
    Address::of(format!("/controls/{}/pack{ending}", it.control_id)).with("period", it.period).href()
}

pub struct PackPage {
    pub heading: ControlHeading,
    pub choice: Choice,
    pub changes: Changes,
    pub now: Time,
    /// If the viewer is the owner or a delegate: their name and whether they came by a link, or why they cannot sign.
    pub signer: Option<Result<(String, bool), String>>,
}

#[derive(Template)]
#[template(path = "pack.html")]
struct Document<'a> {
    review: &'a Review,
    late: &'a [String],
    changes: Vec<Vec<Cell>>,
    notes: String,
    closed: Option<String>,
    choices: &'a [Choice],
    /// Their name and whether they came by a link, if they can sign now.
    signer: Option<&'a (String, bool)>,
}

impl Page for PackPage {
    const SECTION: &'static str = "Controls";
    const SCRIPT: Option<&'static str> = Some("pack");

    fn title(&self) -> String {
        self.choice.review.title()
    }

    fn view(&self) -> AnyView {
        let (review, population) = (&self.choice.review, &self.choice.review.population);
        let (mut changes, mut notes) = (change_rows(&self.changes), self.changes.notes.clone());
        if changes.len() > MAX_CHANGES {
            let rest = count((changes.len() - MAX_CHANGES) as u64, "more line");
            notes.insert(0, format!("The Changes tab and the workbook have {rest}."));
            changes.truncate(MAX_CHANGES);
        }
        let closed = match &self.signer {
            _ if !population.schedule.applies_in(population.window) => {
                Some("The control was not in force in this quarter, so there is nothing to sign.".into())
            }
            _ if self.now < population.window.end => {
                Some(format!("Signing opens when the quarter ends, at {}.", utc(population.window.end)))
            }
            Some(Err(why)) => Some(sentence(why)),
            _ => None,
        };
        let signer = self.signer.iter().flatten().find(|_| closed.is_none());
        let (late, choices) = (&self.choice.changes, std::slice::from_ref(&self.choice));
        let document = Document { review, late, changes, notes: notes.join(" "), closed, choices, signer };
        view! { <p class="printed-title">{review.title()}</p><Heading of=&self.heading tab="Pack"/><div class="pack" inner_html=rendered(&document)></div> }
            .into_any()
    }
}

/// Several packs at once; also where a refused signing comes back to.
#[derive(Template)]
#[template(path = "packs.html")]
pub struct SigningPage {
    pub choices: Vec<Choice>,
    pub signer: String,
    pub is_weaker: bool,
    /// The packs that the last sign-in did sign.
    pub done: Vec<Review>,
    /// What stopped them all.
    pub refusal: Option<String>,
}

impl Page for SigningPage {
    fn title(&self) -> String {
        "Sign packs".into()
    }

    fn view(&self) -> AnyView {
        view! { <div class="pack" inner_html=rendered(self)></div> }.into_any()
    }
}

/// In place of the signing form, for someone who may not sign.
pub struct BarredPage {
    pub why: String,
    pub awaiting: Vec<Awaiting>,
}

impl Page for BarredPage {
    fn title(&self) -> String {
        "Sign packs".into()
    }

    fn view(&self) -> AnyView {
        let delegate = (!self.awaiting.is_empty()).then(|| {
            let waiting = format!("Still to be signed: {}. ", count(self.awaiting.len() as u64, "pack"));
            view! { <p>{waiting}<a href="/#delegation">"Name a delegate"</a></p> }
        });
        view! { <h1>{self.title()}</h1><Refusal title="You cannot sign." why=Some(self.why.as_str())/>{delegate} }
            .into_any()
    }
}

/// A form may lead to no other site, so this page does.
pub struct ProviderPage {
    pub provider: String,
    pub url: String,
    pub packs: u64,
}

impl Page for ProviderPage {
    fn title(&self) -> String {
        "Sign in to sign".into()
    }

    fn view(&self) -> AnyView {
        view! {
            <div class="narrow panel">
                <h1>"Sign in once more"</h1>
                <p>{format!("That sign-in is your signature on {}. Nothing is signed until then.", count(self.packs, "pack"))}</p>
                <a class="button" href=self.url.as_str()>"Continue to "{self.provider.as_str()}</a>
            </div>
        }.into_any()
    }
}

/// For the owner's home.
#[component]
pub fn AwaitingPacks<'a>(all: &'a [Awaiting]) -> impl IntoView {
    let title = "Packs that await your signature";
    let rows = all.iter().map(|Awaiting { control, title, period, overtaken }| {
        let href = Address::of(format!("/controls/{control}/pack")).with("period", period).href();
        let state = if overtaken.is_some() { "Overtaken by late evidence" } else { "Not signed" };
        view! {
            <tr>
                <td><Link href words=title/><small>{control.as_str()}</small></td>
                <td>{period.to_string()}</td>
                <td>{state}{overtaken.as_ref().map(|last| view! { <small>{in_brief(last)}</small> })}</td>
            </tr>
        }
    });
    view! {
        <h2>{title}</h2>
        <Table label=title header=&["Pack", "Quarter", "Sign-off"] rows empty="None. A pack can be signed once its quarter has ended."/>
        {(!all.is_empty()).then(|| view! { <p><a class="button" href="/sign-offs">"Sign several at once"</a></p> })}
    }
}
