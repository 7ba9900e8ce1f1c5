//! An auditor's own trail. `public/portal/trail.js` writes the same table.

use leptos::prelude::*;
use tickmark_evidence::{Time, access::Access};

use crate::{
    Address, Page,
    parts::{damage_notice, empty, pager, table, text},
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

impl Page for TrailPage {
    const SECTION: &'static str = "My trail";
    const SCRIPT: Option<&'static str> = Some("trail");

    fn title(&self) -> String {
        "My trail".into()
    }

    fn view(self) -> AnyView {
        let row = |(it, item): &(Access, String)| {
            let action = it.action.split(' ').next().unwrap_or_default();
            [&utc(it.at), &it.subject, action, item, &it.status.to_string()].map(text).into()
        };
        let events = match self.events.is_empty() {
            true => empty("No event."),
            false => table("Events", &["Time", "Who", "Action", "Item", "#Answer"], self.events.iter().map(row)),
        };
        view! {
            <div class="heading">
                <div>
                    <h1>"My trail"</h1>
                    <p class="muted">"What the portal recorded of you under this engagement. The committee's report shows the items only once your access has ended."</p>
                </div>
                <div class="actions"><a class="button quiet" href="/trail">"Show the newest"</a></div>
            </div>
            {self.damage.as_deref().map(damage_notice)}
            <section id="verification" class="verdict" data-state="pending">
                <h2>"The trail is not checked yet"</h2>
                <p>"Your browser makes this check, and needs JavaScript for it. Until it has, what follows is only the server's word."</p>
            </section>
            <section id="events"><h2>{format!("As sealed by {}", utc(self.as_of))}</h2>{events}</section>
            {pager(&self.address, self.next_cursor)}
        }
        .into_any()
    }
}
