//! The forms that extend a sample, replace an item and roll forward. Each makes a new sample.

use leptos::prelude::*;
use tickmark_evidence::{draw::Draw, population::Item};

use super::WorksheetPage;

impl WorksheetPage {
    fn extension(&self, id: &str) -> Option<AnyView> {
        let seeded: Vec<_> = (1..).zip(&self.sample.draws).filter(|(_, draw)| draw.method.is_seeded()).collect();
        let option = |(nth, draw): &(u64, &Draw)| view! { <option value=*nth>{draw.period.to_string()}</option> };
        let form = view! {
            <form class="panel" method="post" action=format!("/samples/{id}/extend")>
                <h2>"Extend"</h2>
                <p class="muted">"Takes the next items in the seed's order."</p>
                <div class="fields">
                    <label>"Items to add"<input name="by" type="number" min="1" required/></label>
                    <label hidden=seeded.len() == 1>"From"<select name="draw">{seeded.iter().rev().map(option).collect_view()}</select></label>
                </div>
                <button class="button quiet">"Extend the sample"</button>
            </form>
        };
        (!seeded.is_empty()).then(|| form.into_any())
    }

    fn replacement(&self, id: &str) -> Option<AnyView> {
        let all = self.draws().flat_map(|(draw, _, items)| items.iter().map(move |item| (draw, item)));
        let can_go = |(_, (draw, item)): &(u64, (&Draw, &Item))| draw.method.is_seeded() && item.deviation().is_none();
        let option = |(nth, (_, item)): (u64, (&Draw, &Item))| {
            let label = format!("{nth}. {}", item.id.split_once('/').unwrap_or_default().1);
            view! { <option value=item.id.clone()>{label}</option> }
        };
        let options: Vec<_> = (1..).zip(all).filter(can_go).map(option).collect();
        (!options.is_empty()).then(|| {
            view! {
                <form class="panel" method="post" action=format!("/samples/{id}/replace")>
                    <h2>"Replace an item"</h2>
                    <p class="muted">"Takes the next item in its place. A proposed deviation stays."</p>
                    <div class="fields">
                        <label>"Item"<select name="item" required><option value="">"Choose"</option>{options}</select></label>
                        <label>"Reason, which is kept in the trail"<input name="reason" required maxlength="500"/></label>
                    </div>
                    <button class="button quiet">"Replace the item"</button>
                </form>
            }
            .into_any()
        })
    }

    pub(super) fn amendments(&self) -> AnyView {
        let id = self.sample.id();
        view! {
            <div class="amendments">
                {self.extension(&id)}
                {self.replacement(&id)}
                <form class="panel" action=format!("/controls/{}/samples", self.sample.control_id)>
                    <h2>"Roll forward"</h2>
                    <p class="muted">"Freezes another period now. You then draw from it with a new seed."</p>
                    <input type="hidden" name="follows" value=id.clone()/>
                    <div class="fields">
                        <label>"Period to add"<input name="period" required value=self.next_period.to_string()/></label>
                    </div>
                    <button class="button quiet">"Roll forward"</button>
                </form>
            </div>
        }
        .into_any()
    }
}
