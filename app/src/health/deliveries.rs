//! The alerts and events that have not reached their sinks.

use leptos::prelude::*;
use tickmark_audit::deliveries::Undelivered;

use crate::{
    components::{Notice, Tone},
    text::sentence,
};

#[component]
pub fn Deliveries<'a>(all: &'a [Undelivered]) -> impl IntoView + use<> {
    let notice = |it: &Undelivered| {
        let (title, next) = match it.state {
            "waiting" => ("Not delivered yet.", "They are kept, and sent once the company has mended this."),
            "passed_over" => {
                ("Not delivered.", "The evidence is sealed all the same; the emitter's log names the message.")
            }
            _ => ("Delivery unknown.", "`tickmark sinks deliver` tells the company what waits."),
        };
        let words = format!("{} {next}", sentence(&it.words));
        view! { <Notice tone=Tone::Warn title>{words}</Notice> }
    };
    all.iter().map(notice).collect_view().into_any()
}
