//! The forms that extend a sample, replace an item and roll forward. Each makes a new sample.

use leptos::prelude::*;
use tickmark_evidence::{draw::Sample, words::occurrence_name};

use super::worksheet::WorksheetPage;

#[component]
fn Extension<'a>(sample: &'a Sample) -> impl IntoView + use<> {
    let seeded = (1_u64..).zip(&sample.draws).filter(|(_, draw)| draw.method.is_seeded());
    let mut options: Vec<_> =
        seeded.map(|(nth, draw)| view! { <option value=nth>{draw.period.to_string()}</option> }).collect();
    options.reverse();
    let is_only = options.len() == 1;
    (!options.is_empty()).then(|| {
        view! {
            <form class="panel" method="post" action=format!("/samples/{}/extend", sample.id())>
                <h2>"Extend"</h2>
                <p class="muted">"Takes the next items in the seed's order."</p>
                <div class="fields">
                    <label>"Items to add"<input name="by" type="number" min="1" required/></label>
                    <label hidden=is_only>"From"<select name="draw">{options}</select></label>
                </div>
                <button class="button quiet">"Extend the sample"</button>
            </form>
        }
    })
}

#[component]
fn Replacement<'a>(page: &'a WorksheetPage) -> impl IntoView + use<> {
    let all = page.draws().flat_map(|(draw, of, items)| items.iter().map(move |item| (draw, of, item)));
    let options: Vec<_> = (1_u64..)
        .zip(all)
        .filter(|(_, (draw, _, item))| draw.method.is_seeded() && item.deviation().is_none())
        .map(|(nth, (_, of, item))| {
            let label = format!("{nth}. {}", occurrence_name(item, &of.schedule.zone_at(item.start)));
            view! { <option value=item.id.clone()>{label}</option> }
        })
        .collect();
    (!options.is_empty()).then(|| {
        view! {
            <form class="panel" method="post" action=format!("/samples/{}/replace", page.sample.id())>
                <h2>"Replace an item"</h2>
                <p class="muted">"Takes the next item in its place. A proposed deviation stays."</p>
                <div class="fields">
                    <label>"Item"<select name="item" required><option value="">"Choose"</option>{options}</select></label>
                    <label>"Reason, which is kept in the trail"<input name="reason" required maxlength="500"/></label>
                </div>
                <button class="button quiet">"Replace the item"</button>
            </form>
        }
    })
}

#[component]
pub fn Amendments<'a>(page: &'a WorksheetPage) -> impl IntoView + use<> {
    let sample = &page.sample;
    view! {
        <div class="amendments">
            <Extension sample/>
            <Replacement page/>
            <form class="panel" action=format!("/controls/{}/samples", sample.control_id)>
                <h2>"Roll forward"</h2>
                <p class="muted">"Freezes another period now. You then draw from it with a new seed."</p>
                <input type="hidden" name="follows" value=sample.id()/>
                <div class="fields">
                    <label>"Period to add"<input name="period" required value=page.next_period.to_string()/></label>
                </div>
                <button class="button quiet">"Roll forward"</button>
            </form>
        </div>
    }
}
