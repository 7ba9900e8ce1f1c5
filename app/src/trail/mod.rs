//! An auditor's own trail. `public/portal/trail.js` compares its table with the sealed events.

pub mod item;
pub mod routes;

use leptos::prelude::*;
use tickmark_audit::report::OwnTrail;
use tickmark_evidence::{Time, engagement::Added};

use crate::{
    Address,
    components::{Damage, Page, Pager, Pending, Table, Title, Unbroken},
    engagements::additions::added,
    text::utc,
};

pub struct TrailPage {
    pub address: Address,
    pub trail: OwnTrail,
    pub as_of: Time,
    /// Who was added to her engagement, and so can open her team's samples.
    pub additions: Vec<Added>,
}

fn outcome(status: u16) -> &'static str {
    match status {
        ..300 => "Given",
        300..400 => "Sent on",
        400..500 => "Refused",
        _ => "Not available",
    }
}

impl Page for TrailPage {
    const SECTION: &'static str = "My trail";
    const SCRIPT: Option<&'static str> = Some("trail");

    fn view(&self) -> AnyView {
        let OwnTrail { events, damage } = &self.trail;
        let rows = events.items.iter().map(|event| {
            let (it, words) = (&event.access, event.words.clone().unwrap_or("Unreadable".into()));
            view! {
                <tr>
                    <td>{utc(it.at)}</td>
                    <td>{it.subject.clone()}</td>
                    <td>{it.did().words()}</td>
                    <td>{item::name_of(&words).unwrap_or(words)}</td>
                    <td><Unbroken text=outcome(it.status)/></td>
                </tr>
            }
        });
        view! {
            <Title title="My trail" line="What the portal recorded of you under this engagement. The committee's report shows the items only once your access has ended.">
                <div class="actions"><a class="button quiet" href="/trail">"Show the newest"</a></div>
            </Title>
            <Damage why=damage.first().map(String::as_str)/>
            <Pending title="The trail is not checked yet"/>
            <section id="events">
                <h2>{format!("As sealed by {}", utc(self.as_of))}</h2>
                <Table label="Events" header=&["Time", "Who", "Action", "Item", "Answer"] rows empty="No event."/>
            </section>
            {(!self.additions.is_empty()).then(|| view! {
                <h2>"Colleagues added to this engagement "<span class="muted">"· Not checked by your browser"</span></h2>
                <ul>{self.additions.iter().map(|it| view! { <li>{added(it)}</li> }).collect_view()}</ul>
            })}
            <Pager address=&self.address next=events.next_cursor.clone()/>
        }.into_any()
    }
}
