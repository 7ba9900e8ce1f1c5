//! Why a request got no other page.

use leptos::prelude::*;

use super::Page;
use crate::text::sentence;

pub struct ProblemPage {
    pub title: &'static str,
    pub detail: String,
}

impl Page for ProblemPage {
    fn title(&self) -> String {
        self.title.into()
    }

    fn view(&self) -> AnyView {
        view! {
            <div class="narrow panel">
                <h1>{self.title}</h1>
                <p>{sentence(&self.detail)}</p>
                <p><a class="button" href="/">"Go to the start"</a></p>
            </div>
        }
        .into_any()
    }
}
