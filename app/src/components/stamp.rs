//! An authority's time stamp on a checkpoint of the catalog.

use leptos::{either::EitherOf4, prelude::*};
use tickmark_audit::stamps::StampNote;
use tickmark_evidence::verdict::Doubt;

use super::{Notice, Tag, Tone};
use crate::{
    number,
    text::{sentence, utc},
};

#[component]
pub fn Stamp<'a>(note: &'a StampNote) -> impl IntoView {
    let size = note.size;
    let files = view! {
        <a href=format!("/stamp.tsr?size={size}")>"The stamp"</a>" and "
        <a href=format!("/stamp.txt?size={size}")>"the checkpoint"</a>" are for your own check: "
        <code>{format!("openssl ts -verify -in catalog-{size}.tsr -data catalog-{size}.txt -CAfile AUTHORITY.pem")}</code>
    };
    let body = match &note.checked {
        None => EitherOf4::A(view! { <p class="muted">"No authority has stamped this checkpoint."</p> }),
        Some(Ok((time, authority))) => {
            let (size, time) = (number(size), utc(*time));
            let words = format!("The catalog's checkpoint of size {size} existed by {time}, says {authority}. ");
            EitherOf4::B(view! { <p>{words}<Tag word="Checked by the server"/></p><p class="muted files">{files}</p> })
        }
        Some(Err(Doubt::Failed(why))) => EitherOf4::C(
            view! { <Notice tone=Tone::Bad title="The stamp failed the server's check.">{sentence(why)}</Notice> },
        ),
        Some(Err(Doubt::Unchecked(why))) => EitherOf4::D(
            view! { <Notice tone=Tone::Warn title="The stamp could not be checked.">{sentence(why)}" "{files}</Notice> },
        ),
    };
    view! { <div id="stamp">{body}</div> }
}
