//! An auditor's own trail. `public/portal/trail.js` compares its table with the sealed events.

pub mod routes;

use leptos::prelude::*;
use tickmark_evidence::{Time, access::Access};

use crate::{
    Address,
    components::{Damage, Page, Pager, Pending, Table, Title, Unbroken},
    text::utc,
};

pub struct TrailPage {
    pub address: Address,
    pub as_of: Time,
    /// Newest first, each with its item in words.
    pub events: Vec<(Access, String)>,
    pub next_cursor: Option<String>,
    pub damage: Option<String>,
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

    fn title(&self) -> String {
        "My trail".into()
    }

    fn view(&self) -> AnyView {
        let rows = self.events.iter().map(|(it, item)| {
            view! {
                <tr>
                    <td>{utc(it.at)}</td>
                    <td>{it.subject.as_str()}</td>
                    <td>{it.did().words()}</td>
                    <td>{item.as_str()}</td>
                    <td><Unbroken text=outcome(it.status)/></td>
                </tr>
            }
        });
        view! {
            <Title title="My trail" line="What the portal recorded of you under this engagement. The committee's report shows the items only once your access has ended.">
                <div class="actions"><a class="button quiet" href="/trail">"Show the newest"</a></div>
            </Title>
            <Damage why=self.damage.as_deref()/>
            <Pending title="The trail is not checked yet"/>
            <section id="events">
                <h2>{format!("As sealed by {}", utc(self.as_of))}</h2>
                <Table label="Events" header=&["Time", "Who", "Action", "Item", "Answer"] rows empty="No event."/>
            </section>
            <Pager address=&self.address next=self.next_cursor.clone()/>
        }.into_any()
    }
}
