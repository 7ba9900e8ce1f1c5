//! The ways in, and the switch between roles.

pub mod routes;
pub mod sign_on;

use leptos::prelude::*;
use tickmark_evidence::access::Role;

use crate::{
    Address,
    components::{Hidden, Notice, Page, Refusal, Tag, Tone},
    http::{Persona, Settings},
};

pub struct SignInPage<'a> {
    pub settings: &'a Settings,
    /// The page to come back to.
    pub next: Option<&'a str>,
    pub has_ended: bool,
    /// Why the last sign-in let nobody in.
    pub refusal: Option<String>,
}

impl Page for SignInPage<'_> {
    fn title(&self) -> String {
        "Sign in".into()
    }

    fn view(&self) -> AnyView {
        let Settings { providers, demo, .. } = self.settings;
        let personas = demo.as_ref().map_or(&[][..], |it| &it.personas);
        let ended = self.has_ended.then(
            || view! { <Notice tone=Tone::Info title="Your session has ended.">"Sign in again to go on. Any draft of yours will be back."</Notice> },
        );
        let provider = |(n, (name, _)): (usize, &(String, String))| {
            let href = Address::of(format!("/sign-on/{n}")).with("next", self.next.unwrap_or_default());
            view! {
                <a class="button" href=href.href()>{format!("Sign in with {name}")}</a>
                <a href=href.with("account", "other").href() aria-label=format!("Use another account at {name}")>"Use another account"</a>
            }
        };
        if personas.is_empty() {
            return view! {
                <div class="narrow panel">
                    <h1>"Sign in"</h1>
                    {ended}
                    <Refusal title="This sign-in was not accepted." why=self.refusal.as_deref()/>
                    <div class="providers">{providers.iter().enumerate().map(provider).collect_view()}</div>
                    <p>{if providers.is_empty() { "Open" } else { "Or open" }}" the sign-in link that the company sent you. A link works once; ask your contact for a new one if yours is used."</p>
                    <p class="muted">"Operators make links with "<code>"tickmark link create"</code>"."</p>
                </div>
            }.into_any();
        }
        view! {
            <form class="narrow" method="post" action="/sign-in">
                <h1>"Who would you like to be?"</h1>
                <p class="muted">"Each of these fictional people sees only what their grant covers."</p>
                {ended}
                {self.next.map(|value| view! { <Hidden name="next" value/> })}
                {personas.iter().enumerate().map(|(n, persona)| view! { <Card n persona/> }).collect_view()}
            </form>
        }
        .into_any()
    }
}

#[component]
fn Card<'a>(n: usize, persona: &'a Persona) -> impl IntoView {
    view! {
        <button class="persona" name="persona" value=n.to_string()>
            <span><strong>{persona.name.as_str()}</strong>" "<Tag word=persona.credential.role.to_string()/></span>
            <span class="muted">{persona.blurb.as_str()}</span>
        </button>
    }
}

pub struct SwitchPage {
    /// Each role, an auditor's with its engagement.
    pub capacities: Vec<(Role, Option<String>)>,
    /// The page that their present role may not use.
    pub next: Option<String>,
}

impl Page for SwitchPage {
    fn title(&self) -> String {
        "Switch".into()
    }

    fn view(&self) -> AnyView {
        let choice = |(role, engagement): (Role, Option<String>)| {
            view! {
                <form method="post" action="/switch">
                    <input type="hidden" name="engagement" value=engagement.clone()/>
                    <input type="hidden" name="next" value=self.next.clone()/>
                    <button class="persona" name="role" value=role.to_string()>
                        <span><strong>{engagement.unwrap_or_else(|| format!("Act as {role}"))}</strong>" "<Tag word=role.to_string()/></span>
                    </button>
                </form>
            }
        };
        view! {
            <div class="narrow">
                <h1>"Switch role or engagement"</h1>
                {self.next.is_some().then(|| view! {
                    <Notice tone=Tone::Info title="That needs another of your roles.">"A switch in one tab holds for all. Any draft of yours will be back."</Notice>
                })}
                <p class="muted">"You act in one at a time, and the trail records which."</p>
                {self.capacities.iter().cloned().map(choice).collect_view()}
            </div>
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

    fn view(&self) -> AnyView {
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
