//! The proposed deviations as sealed and as corrected, and the corrections between the two.

use std::cmp::Reverse;

use leptos::prelude::*;

use super::{
    Report,
    parts::{Excerpt, Part, Row},
};
use crate::number;

#[component]
pub fn Corrections<'a>(report: &'a Report) -> impl IntoView {
    let counts = || report.controls.iter().map(|it| it.deviations);
    let title = format!(
        "Proposed deviations{}: {} as sealed, {} as corrected",
        if report.controls.iter().any(|it| it.damaged) { " of the readable controls" } else { "" },
        number(counts().map(|it| it.as_sealed).sum()),
        number(counts().map(|it| it.as_corrected).sum()),
    );
    let each = report.controls.iter().flat_map(|control| control.corrections.iter().map(move |it| (control, it)));
    let mut all: Vec<_> = each.collect();
    all.sort_by_key(|(_, it)| Reverse(it.items));
    let rows = all.iter().map(|(control, it)| {
        let (what, who) = (format!("{} {}", it.id, control.control_id), format!("{}; {}", it.proposed, it.approved));
        view! { <Row words=[what, format!("{}. {}", it.says, it.reason), who] figures=[it.items]/> }
    });
    let header = &["Correction", "What, and why", "Proposer; approver", "#Items"];
    let listed = (!all.is_empty()).then(|| view! { <Excerpt label="Corrections" header rows most=2/> }.into_any());
    view! { <Part class="corrections" title>{listed}</Part> }
}
