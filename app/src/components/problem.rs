//! Why a request got no other page.

use leptos::prelude::*;

use super::Page;
use crate::{http::Problem, text::sentence};

pub struct ProblemPage<'a> {
    pub problem: &'a Problem,
    /// A link's words and address.
    pub next: Option<(&'static str, &'static str)>,
}

impl Page for ProblemPage<'_> {
    fn title(&self) -> String {
        self.problem.title().into()
    }

    fn view(&self) -> AnyView {
        view! {
            <div class="narrow panel">
                <h1>{self.title()}</h1>
                <p>{sentence(&self.problem.to_string())}</p>
                <p class="actions">
                    {self.next.map(|(words, href)| view! { <a class="button" href=href>{words}</a> })}
                    <a class=if self.next.is_some() { "button quiet" } else { "button" } href="/">"Go to the start"</a>
                </p>
            </div>
        }
        .into_any()
    }
}
