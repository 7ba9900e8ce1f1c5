//! The keys and checkpoints that a browser holds. Its script fills it.

pub mod routes;

use leptos::prelude::*;

use crate::components::{Page, Stamp, StampNote, Title};

pub struct TrustPage {
    /// The newest.
    pub stamp: Option<StampNote>,
}

impl Page for TrustPage {
    const SECTION: &'static str = "Trust";
    const SCRIPT: Option<&'static str> = Some("trust");

    fn view(&self) -> AnyView {
        view! {
            <Title title="What this browser trusts" line="The audited company runs this portal. A key, witnesses and checkpoints that you got another way let your browser hold it to its history."/>
            <div id="trust"><p class="empty">"This page needs JavaScript: what you pin stays in your browser."</p></div>
            {self.stamp.as_ref().map(|note| view! { <section><h2>"The newest time stamp"</h2><Stamp note/></section> })}
        }.into_any()
    }
}
