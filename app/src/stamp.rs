//! An authority's time stamp on a checkpoint of the catalog.

use leptos::prelude::*;
use tickmark_evidence::{Time, verdict::Doubt};

use crate::{
    number,
    parts::{notice, text},
    text::{sentence, utc},
};

pub struct StampNote {
    /// Of the stamped checkpoint.
    pub size: u64,
    /// The time and the authority's name; `None` if the checkpoint has no stamp.
    pub checked: Option<Result<(Time, String), Doubt>>,
}

impl StampNote {
    pub fn view(&self) -> AnyView {
        let size = self.size;
        let files = view! {
            <a href=format!("/stamp.tsr?size={size}")>"The stamp"</a>" and "
            <a href=format!("/stamp.txt?size={size}")>"the checkpoint"</a>" are for your own check: "
            <code>{format!("openssl ts -verify -in catalog-{size}.tsr -data catalog-{size}.txt -CAfile AUTHORITY.pem")}</code>
        };
        let body = match self.checked.clone() {
            None => view! { <p class="muted">"No authority has stamped this checkpoint."</p> }.into_any(),
            Some(Ok((time, authority))) => {
                let words = format!(
                    "The catalog's checkpoint of size {} existed by {}, says {authority}. ",
                    number(size),
                    utc(time)
                );
                view! { <p>{text(words)}<span class="tag">"Checked by the server"</span></p><p class="muted files">{files}</p> }.into_any()
            }
            Some(Err(Doubt::Failed(why))) => {
                notice("bad", "The stamp failed the server's check.", text(sentence(&why)))
            }
            Some(Err(Doubt::Unchecked(why))) => {
                notice("warn", "The stamp could not be checked.", view! { {text(sentence(&why))}" "{files} }.into_any())
            }
        };
        view! { <div id="stamp">{body}</div> }.into_any()
    }
}
