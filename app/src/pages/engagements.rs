//! Who may come in, for admins to manage.

use leptos::prelude::*;
use tickmark_evidence::{
    ControlId, Time,
    access::{Credential, CredentialKind, Role},
    engagement::{Binding, Engagement, Standing, State},
    entry::Sealed,
};

use crate::{
    Address, Page, count,
    parts::{badge, empty, notice, table, tag, text, two_lines, unbroken},
    plain_text,
    text::{sentence, utc},
};

pub struct EngagementsPage {
    /// The admin who is looking.
    pub manager: String,
    pub now: Time,
    pub engagements: Vec<Standing>,
    /// Each with its state.
    pub credentials: Vec<(Credential, &'static str)>,
    pub people: Vec<Sealed<Binding>>,
    /// Each with its title.
    pub controls: Vec<(ControlId, Option<String>)>,
    pub always_approve: bool,
    /// The form as it was sent, and why it was refused.
    pub typed: Address,
    pub refusal: Option<String>,
}

/// A form of one button. Where it cannot be undone, `warning` comes first, and the button is a second click away.
fn action(
    name: &'static str,
    fields: &[(&'static str, &str)],
    words: &'static str,
    warning: Option<AnyView>,
) -> AnyView {
    let field =
        |(name, value): &(&'static str, &str)| view! { <input type="hidden" name=*name value=value.to_string()/> };
    let form = |more: Option<AnyView>, words: String| {
        view! {
            <form method="post" action="/engagements">
                {fields.iter().map(field).collect_view()}{more}
                <button class="button quiet" name="action" value=name>{words}</button>
            </form>
        }
    };
    match warning {
        None => form(None, words.into()).into_any(),
        warning => view! { <details class="confirm"><summary>{format!("{words}…")}</summary>{form(warning, format!("{words} now"))}</details> }.into_any(),
    }
}

fn controls(ids: &[ControlId]) -> AnyView {
    match ids {
        [] => text("All controls"),
        ids => two_lines(
            text(count(ids.len() as u64, "control")),
            ids.iter().map(ControlId::as_str).collect::<Vec<_>>().join(", "),
        ),
    }
}

impl EngagementsPage {
    fn engagement(&self, standing: &Standing) -> Vec<AnyView> {
        let (Engagement { name, people, period, opens, closes, granted_by, .. }, state) =
            (&standing.terms, standing.state(self.now));
        let person = |email: &String| view! { <div>{text(email)}" "{(!standing.includes(email)).then(|| tag("taken off"))}</div> };
        let approved = standing.approved_by.as_ref().map(|by| format!(", approved by {by}")).unwrap_or_default();
        let may_approve = !granted_by.eq_ignore_ascii_case(&self.manager) && !standing.includes(&self.manager);
        let option = |email: &String| view! { <option value=email.clone()>{format!("Only for {email}")}</option> };
        let whom = view! {
            <select name="person" aria-label="For whom">
                <option value="">"For everyone"</option>
                {people.iter().filter(|it| standing.includes(it)).map(option).collect_view()}
            </select>
        };
        vec![
            two_lines(view! { <strong>{plain_text(name)}</strong> }.into_any(), format!("Granted by {granted_by}{approved}")),
            match state {
                State::Open => badge("pass", "Open"),
                State::AwaitingApproval => badge("warn", "Awaiting approval"),
                _ => tag(state.describe()),
            },
            people.iter().map(person).collect_view().into_any(),
            controls(&standing.terms.controls),
            unbroken(period.to_string()),
            two_lines(unbroken(utc(*closes)), format!("from {}", utc(*opens))),
            view! {
                {(state == State::AwaitingApproval && may_approve).then(|| action("approve", &[("engagement", name)], "Approve", None))}
                {(!state.is_closed()).then(|| action("revoke", &[("engagement", name)], "Revoke", Some(whom.into_any())))}
            }
            .into_any(),
        ]
    }

    fn form(&self) -> AnyView {
        let typed = &self.typed;
        let input = |label: &'static str, name: &'static str, kind: &'static str, hint: &'static str| {
            view! { <label>{label}<input name=name type=kind value=typed.get(name).to_owned() placeholder=hint required=name != "from"/></label> }
        };
        let tick = |name: &'static str, value: &str, label: String| {
            let is_ticked = typed.query.iter().any(|(key, it)| key == name && it == value);
            view! { <label><input type="checkbox" name=name value=value.to_owned() checked=is_ticked/>{plain_text(&label)}</label> }.into_any()
        };
        let control = |(id, title): &(ControlId, Option<String>)| {
            tick("control", id.as_str(), format!("{id} {}", title.as_deref().unwrap_or_default()))
        };
        view! {
            <form class="panel" method="post" action="/engagements">
                <h2>"Grant an engagement"</h2>
                <div class="fields">
                    {input("Name", "name", "text", "Annual audit 2026")}
                    {input("Evidence period", "period", "text", "2026, or 2026-Q3")}
                    {input("First day of access (UTC; empty for now)", "from", "date", "")}
                    {input("Last day of access (UTC)", "to", "date", "")}
                </div>
                <div class="fields">{input("The auditors' e-mail addresses, with commas between", "people", "text", "")}</div>
                <fieldset class="ticks">
                    <legend>"Controls"</legend>
                    {tick("all_controls", "yes", "All controls, later ones too".into())}
                    {self.controls.iter().map(control).collect_view()}
                </fieldset>
                <div class="actions">
                    <button class="button" name="action" value="grant">"Grant"</button>
                    {if self.always_approve { text("It stays shut until a second admin approves.") } else { tick("second_approver", "yes", "Keep it shut until a second admin approves".into()) }}
                </div>
            </form>
        }
        .into_any()
    }
}

fn credential((it, state): &(Credential, &'static str)) -> Vec<AnyView> {
    let (id, kind) = (it.id(), if it.kind == CredentialKind::Token { "Token" } else { "Link" });
    let covered = match it.role {
        Role::Owner if it.controls.is_empty() => text("Their own controls"),
        Role::Committee if it.controls.is_empty() => text("Reports"),
        _ => controls(&it.controls),
    };
    vec![
        two_lines(text(&it.subject), format!("{kind} {id}")),
        text(it.role.to_string()),
        two_lines(covered, it.period.map(|period| period.to_string()).unwrap_or_default()),
        text(it.engagement.as_deref().unwrap_or("None")),
        unbroken(utc(it.expires)),
        tag(*state),
        (!["revoked", "expired"].contains(state))
            .then(|| action("revoke_token", &[("id", &id)], "Revoke", Some(().into_any())))
            .into_any(),
    ]
}

fn person(Sealed { sealed_at, body, .. }: &Sealed<Binding>) -> Vec<AnyView> {
    let warning = view! { <small>"Their sessions end, and their next sign-in binds anew."</small> }.into_any();
    vec![
        text(&body.email),
        two_lines(text(&body.issuer), &body.subject),
        text(utc(*sealed_at)),
        action("unbind", &[("email", &body.email)], "Unbind", Some(warning)),
    ]
}

impl Page for EngagementsPage {
    const SECTION: &'static str = "Engagements";

    fn title(&self) -> String {
        "Engagements".into()
    }

    fn view(self) -> AnyView {
        let listed = |label, header: &[&str], rows: Vec<Vec<AnyView>>, otherwise: &str| {
            if rows.is_empty() { empty(otherwise) } else { table(label, header, rows) }
        };
        view! {
            <div class="heading"><div>
                <h1>"Engagements"</h1>
                <p class="muted">"Each grant and revocation is sealed. A revocation ends sessions and tokens at their next request."</p>
            </div></div>
            {self.refusal.as_deref().map(|why| notice("warn", "Nothing was changed.", text(sentence(why))))}
            {listed("Engagements", &["Engagement", "State", "People", "Controls", "Evidence", "Access until", "Change"],
                self.engagements.iter().map(|it| self.engagement(it)).collect(), "No engagement has been granted yet.")}
            {self.form()}
            <h2>"Tokens and links"</h2>
            {listed("Tokens and links", &["Holder", "Role", "Covers", "Engagement", "Expires", "State", "Change"],
                self.credentials.iter().map(credential).collect(), "There is no token or link. Operators make them on the command line.")}
            <h2>"People who have signed on"</h2>
            {listed("People", &["E-mail address", "Account", "First sign-in", "Change"],
                self.people.iter().map(person).collect(), "Nobody has come through single sign-on yet.")}
        }
        .into_any()
    }
}
