//! What every page has around it.

use leptos::prelude::*;
use tickmark_audit::READERS;
use tickmark_evidence::{
    Digest,
    access::{Credential, Role},
};

use super::Damage;
use crate::{
    http::{OVERSEERS, PEOPLE},
    text::{last_day, plain_page},
};

/// What a reader must know of an archive in that mode.
pub const GOVERNANCE: &str =
    "The company's administrators can lift this archive's locks and delete evidence before its date.";

pub trait Page {
    /// The entry of the top bar that it lies under.
    const SECTION: &'static str = "";
    /// Its script in `public/portal/`.
    const SCRIPT: Option<&'static str> = None;

    fn title(&self) -> String {
        Self::SECTION.into()
    }

    /// Its type is erased here, so that it is compiled once, in this crate.
    fn view(&self) -> AnyView;
}

pub struct Frame {
    /// The address of the folder of scripts and styles.
    pub assets: &'static str,
    pub company: Option<String>,
    /// The archive's name, which starts every origin.
    pub archive: Option<String>,
    pub viewer: Option<Credential>,
    /// Whether the viewer has another role or engagement.
    pub can_switch: bool,
    pub is_demo: bool,
    /// Whether the portal also shows an existing archive.
    pub has_existing: bool,
    /// Whether the viewer may have a job to trace.
    pub has_lineage: bool,
    pub is_governance: bool,
    /// Why the page may lack one of the viewer's controls.
    pub damage: Option<&'static str>,
}

/// The top bar's entries, each with its address and the roles that see it.
const SECTIONS: &[(&str, &str, &[Role])] = &[
    ("Home", "/", &[Role::Owner, Role::Auditor]),
    ("Controls", "/controls", &[Role::Owner, Role::Auditor]),
    ("Controls", "/", &[Role::Admin]),
    ("Search", "/search", READERS),
    ("Existing archive", "/existing", READERS),
    ("Lineage", "/lineage", READERS),
    ("Import", "/registry", &[Role::Admin]),
    ("Engagements", "/engagements", &[Role::Admin]),
    ("Report", "/report", OVERSEERS),
    ("My trail", "/trail", &[Role::Auditor]),
    ("Health", "/health", &[Role::Admin, Role::Auditor]),
    ("Trust", "/trust", PEOPLE),
];

#[component]
fn Menu<'a>(
    viewer: &'a Credential,
    can_switch: bool,
    empty: [Option<&'static str>; 2],
    current: &'static str,
) -> impl IntoView {
    let links = SECTIONS
        .iter()
        .filter(|(_, href, roles)| roles.contains(&viewer.role) && !empty.contains(&Some(*href)))
        .map(|&(name, href, _)| view! { <a href=href aria-current=(name == current).then_some("page")>{name}</a> });
    view! {
        <nav aria-label="Main">{links.collect_view()}</nav>
        <form class="viewer" method="post" action="/sign-out">
            <span>{viewer.subject.clone()}" "<span class="tag">{viewer.role.to_string()}</span></span>
            {can_switch.then(|| view! { <a href="/switch">"Switch"</a> })}
            <button class="button quiet">"Sign out"</button>
        </form>
    }
}

fn access(viewer: &Credential) -> String {
    let engagement = viewer.engagement.as_ref().map(|name| format!("Engagement: {name}. ")).unwrap_or_default();
    let period = viewer.period.map(|period| format!(" covers {period} and")).unwrap_or_default();
    format!(
        "{engagement}Your access{period} lasts until {}. Every page that you open is recorded in the trail.",
        last_day(viewer.expires)
    )
}

impl Frame {
    pub fn render<P: Page>(self, page: P) -> String {
        let title = format!("{} · Tickmark", page.title());
        self.around(title, P::SECTION, P::SCRIPT, page.view())
    }

    fn around(self, title: String, current: &'static str, script: Option<&str>, content: AnyView) -> String {
        let Self { assets, can_switch, .. } = self;
        // The sections that would show nothing.
        let has_lineage = self.has_lineage || current == "Lineage";
        let empty = [(!self.has_existing).then_some("/existing"), (!has_lineage).then_some("/lineage")];
        let scripts =
            script.into_iter().chain((self.is_demo && self.viewer.is_none()).then_some("demo")).chain(["drafts"]);
        // Whose drafts the page may show.
        let drafter = self.viewer.as_ref().map(|it| Digest::of(it.subject.to_lowercase()).short());
        let scripts =
            scripts.map(|name| view! { <script type="module" src=format!("{assets}/portal/{name}.js")></script> });
        let [icon, logo, stylesheet] = ["icon.svg", "icon.svg", "tickmark.css"].map(|name| format!("{assets}/{name}"));
        let html = view! {
            <html lang="en">
                <head>
                    <meta charset="utf-8"/>
                    <meta name="viewport" content="width=device-width, initial-scale=1"/>
                    <title>{title}</title>
                    <link rel="icon" href=icon/>
                    <link rel="stylesheet" href=stylesheet/>
                    {scripts.collect_view()}
                </head>
                <body>
                    <header>
                        <a class="skip" href="#content">"Skip to the content"</a>
                        {self.is_demo.then(|| view! { <p class="ribbon">"Demo. The company, its people and its data are fictional."</p> })}
                        {self.is_governance.then(|| view! { <p class="ribbon governance"><strong>"GOVERNANCE mode."</strong>" "{GOVERNANCE}</p> })}
                        <div class="bar">
                            <a class="brand" href="/"><img src=logo alt="" width="22" height="22"/>"Tickmark"</a>
                            {self.company.map(|name| view! { <span class="company">{name}</span> })}
                            {self.viewer.as_ref().map(|viewer| view! { <Menu viewer can_switch empty current/> })}
                        </div>
                    </header>
                    <main id="content" data-archive=self.archive data-viewer=drafter><Damage why=self.damage/>{content}</main>
                    <footer>
                        <p>{self.viewer.as_ref().map(access)}</p>
                        <p>{concat!("Tickmark ", env!("CARGO_PKG_VERSION"))}</p>
                    </footer>
                </body>
            </html>
        };
        // Leptos leaves markers for hydration. In text and attributes `<` is escaped, so these are all its own.
        plain_page(format!("<!DOCTYPE html>{}", html.to_html().replace("<!>", "")))
    }
}
