//! Pages that show no evidence.

use leptos::prelude::*;
use tickmark_evidence::access::Role;

use crate::{
    Page,
    parts::{notice, tag, text},
    text::sentence,
};

pub struct ProblemPage {
    pub title: &'static str,
    pub detail: String,
}

impl Page for ProblemPage {
    fn title(&self) -> String {
        self.title.into()
    }

    fn view(self) -> AnyView {
        view! {
            <div class="narrow panel">
                <h1>{self.title}</h1>
                <p>{text(sentence(&self.detail))}</p>
                <p><a class="button" href="/">"Go to the start"</a></p>
            </div>
        }
        .into_any()
    }
}

pub struct PersonaCard {
    pub name: String,
    pub role: Role,
    pub blurb: String,
}

pub struct SignInPage {
    /// Only in the demo.
    pub personas: Vec<PersonaCard>,
    /// The page to come back to.
    pub next: Option<String>,
    pub has_ended: bool,
}

impl Page for SignInPage {
    fn title(&self) -> String {
        "Sign in".into()
    }

    fn view(self) -> AnyView {
        let ended = self.has_ended.then(|| notice("info", "Your session has ended.", text("Sign in again to go on.")));
        if self.personas.is_empty() {
            return view! {
                <div class="narrow panel">
                    <h1>"Sign in"</h1>
                    {ended}
                    <p>"Open the sign-in link that the company sent you. A link works once; ask your contact for a new one if yours is used."</p>
                    <p class="muted">"Operators make links with "<code>"tickmark link create"</code>"."</p>
                </div>
            }
            .into_any();
        }
        let card = |(n, persona): (usize, PersonaCard)| {
            view! {
                <button class="persona" name="persona" value=n.to_string()>
                    <span><strong>{persona.name}</strong>" "{tag(persona.role.to_string())}</span>
                    <span class="muted">{persona.blurb}</span>
                </button>
            }
        };
        view! {
            <form class="narrow" method="post" action="/sign-in">
                <h1>"Who would you like to be?"</h1>
                <p class="muted">"Each of these fictional people sees only what their grant covers."</p>
                {ended}
                {self.next.map(|next| view! { <input type="hidden" name="next" value=next/> })}
                {self.personas.into_iter().enumerate().map(card).collect_view()}
            </form>
        }
        .into_any()
    }
}

pub struct LinkPage;

impl Page for LinkPage {
    const SCRIPT: Option<&'static str> = Some("sign-in");

    fn title(&self) -> String {
        "Sign in".into()
    }

    fn view(self) -> AnyView {
        view! {
            <form id="redeem" class="narrow panel" method="post">
                <h1>"Sign in"</h1>
                <p>"This link signs you in once, in this browser."</p>
                <p><button class="button">"Sign in"</button></p>
            </form>
        }
        .into_any()
    }
}

pub struct TrustPage;

impl Page for TrustPage {
    const SECTION: &'static str = "Trust";
    const SCRIPT: Option<&'static str> = Some("trust");

    fn title(&self) -> String {
        "Trust".into()
    }

    fn view(self) -> AnyView {
        view! {
            <div class="heading"><div>
                <h1>"What this browser trusts"</h1>
                <p class="muted">"The audited company runs this portal. A key and a checkpoint that you got another way let your browser hold it to its history."</p>
            </div></div>
            <div id="trust"><p class="empty">"This page needs JavaScript: what you pin stays in your browser."</p></div>
        }
        .into_any()
    }
}
