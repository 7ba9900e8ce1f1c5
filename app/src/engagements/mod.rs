//! Who may come in, for admins to manage.

pub(crate) mod additions;
pub mod routes;

use leptos::{
    either::{Either, EitherOf3},
    prelude::*,
};
use tickmark_audit::Grants;
use tickmark_evidence::{
    ControlId, Time,
    access::{Credential, CredentialKind, Role},
    engagement::{Binding, Engagement, Standing, State},
    entry::Sealed,
};

use self::additions::{AddForm, Additions};
use crate::{
    Address,
    components::{Badge, Content, Hidden, Input, Page, Refusal, Table, Tag, Tick, Title, Unbroken},
    count,
    text::{first_day, last_day, utc},
};

pub struct EngagementsPage<'a> {
    /// The admin who is looking.
    pub manager: &'a str,
    pub now: Time,
    pub grants: &'a Grants,
    /// Each with its title.
    pub controls: Vec<(ControlId, Option<String>)>,
    pub always_approve: bool,
    pub has_providers: bool,
    /// The form as it was sent, and why it was refused.
    pub typed: Address,
    pub refusal: Option<String>,
}

/// `Revoked by … on …`.
pub(crate) fn revoked(person: Option<&str>, by: &str, at: Time) -> String {
    format!("Revoked{} by {by} on {}", person.map(|it| format!(" for {it}")).unwrap_or_default(), utc(at))
}

/// A button for what cannot be undone. It is a second click away, after its children.
#[component]
fn Confirm(action: &'static str, words: &'static str, children: Content) -> impl IntoView {
    view! {
        <details class="confirm">
            <summary>{words}"…"</summary>
            <form method="post" action="/engagements">
                {children.0}
                <button class="button quiet" name="action" value=action>{words}" now"</button>
            </form>
        </details>
    }
}

#[component]
fn Controls<'a>(ids: &'a [ControlId]) -> impl IntoView {
    let names = ids.iter().map(ControlId::as_str).collect::<Vec<_>>().join(", ");
    match ids {
        [] => Either::Left("All controls"),
        _ => Either::Right(view! { {count(ids.len() as u64, "control")}<small>{names}</small> }),
    }
}

#[component]
fn EngagementRow<'a>(standing: &'a Standing, manager: &'a str, now: Time) -> impl IntoView {
    let (Engagement { name, controls, period, opens, closes, granted_by, .. }, state) =
        (&standing.terms, standing.state(now));
    let approved = standing.approved_by.as_ref().map(|by| format!(", approved by {by}"));
    let badge = match state {
        State::Open => EitherOf3::A(view! { <Badge class="pass" word="Open"/> }),
        State::AwaitingApproval => EitherOf3::B(view! { <Badge class="warn" word="Awaiting approval"/> }),
        _ => EitherOf3::C(view! { <Tag word=state.describe()/> }),
    };
    let person = |email: &'a String| {
        view! { <div>{email.as_str()}" "{(!standing.includes(email)).then(|| view! { <Tag word="taken off"/> })}</div> }
    };
    let may_approve = !granted_by.eq_ignore_ascii_case(manager) && !standing.names(manager);
    let approve = (state == State::AwaitingApproval && may_approve).then(|| {
        view! {
            <form method="post" action="/engagements">
                <Hidden name="engagement" value=name/>
                <button class="button quiet" name="action" value="approve">"Approve"</button>
            </form>
        }
    });
    let option = |email: &String| view! { <option value=email.clone()>{format!("Only for {email}")}</option> };
    let revoke = (!state.is_closed()).then(|| {
        view! {
            <Confirm action="revoke" words="Revoke">
                <Hidden name="engagement" value=name/>
                <select name="person" aria-label="For whom">
                    <option value="">"For everyone"</option>
                    {standing.people().filter(|it| standing.includes(it)).chain(standing.waiting().map(|it| &it.person)).map(option).collect_view()}
                </select>
            </Confirm>
        }
    });
    let revocations = standing
        .withdrawals
        .iter()
        .map(|(at, it)| view! { <small>{revoked(it.person.as_deref(), &it.by, *at)}</small> });
    view! {
        <tr>
            <td><strong>{name.as_str()}</strong><small>"Granted by "{granted_by.as_str()}{approved}</small>{revocations.collect_view()}</td>
            <td>{badge}</td>
            <td>{standing.people().map(person).collect_view()}<Additions standing manager now/></td>
            <td><Controls ids=controls/></td>
            <td><Unbroken text=period.to_string()/></td>
            <td><Unbroken text=last_day(*closes)/><small>"from "{first_day(*opens)}</small></td>
            <td>{approve}{revoke}</td>
        </tr>
    }
}

#[component]
fn GrantForm<'a>(page: &'a EngagementsPage<'a>) -> impl IntoView {
    let typed = &page.typed;
    let controls = page.controls.iter().map(|(id, title)| {
        view! { <Tick typed name="control" value=id.as_str() label=format!("{id} {}", title.as_deref().unwrap_or_default())/> }
    });
    let approval = match page.always_approve {
        true => Either::Left("It stays shut until a second admin approves."),
        false => Either::Right(
            view! { <Tick typed name="second_approver" value="yes" label="Keep it shut until a second admin approves"/> },
        ),
    };
    view! {
        <form class="panel" method="post" action="/engagements">
            <h2>"Grant an engagement"</h2>
            <div class="fields">
                <Input typed label="Name" name="name" hint="Annual audit 2026"/>
                <Input typed label="Evidence period" name="period" hint="2026, or 2026-Q3"/>
                <Input typed label="First day of access (UTC; empty for now)" name="from" kind="date" optional=true/>
                <Input typed label="Last day of access (UTC)" name="to" kind="date"/>
            </div>
            <div class="fields"><Input typed label="The auditors' e-mail addresses, with commas between" name="people"/></div>
            {page.has_providers.then(|| view! {
                <p><Tick typed name="by_link" value="yes" label="Those without single sign-on will get a sign-in link from the operator"/></p>
            })}
            <fieldset class="ticks">
                <legend>"Controls"</legend>
                <Tick typed name="all_controls" value="yes" label="All controls, later ones too"/>
                {controls.collect_view()}
            </fieldset>
            <div class="actions"><button class="button" name="action" value="grant">"Grant"</button>{approval}</div>
        </form>
    }
}

#[component]
fn CredentialRow<'a>(it: &'a Credential, grants: &'a Grants, now: Time) -> impl IntoView {
    let state = grants.state_of(it, now);
    let revocation =
        grants.revoked.get(&it.id()).map(|it| view! { <small>{revoked(None, &it.body.by, it.sealed_at)}</small> });
    let kind = if it.kind == CredentialKind::Token { "Token" } else { "Link" };
    let covered = match it.role {
        Role::Owner if it.controls.is_empty() => Either::Left("Their own controls"),
        Role::Committee if it.controls.is_empty() => Either::Left("Reports"),
        _ => Either::Right(view! { <Controls ids=&it.controls/> }),
    };
    let revoke = (!["revoked", "expired"].contains(&state))
        .then(|| view! { <Confirm action="revoke_token" words="Revoke"><Hidden name="id" value=it.id()/></Confirm> });
    view! {
        <tr>
            <td>{it.subject.as_str()}<small>{format!("{kind} {}", it.id())}</small>{revocation}</td>
            <td>{it.role.to_string()}</td>
            <td>{covered}<small>{it.period.map(|period| period.to_string())}</small></td>
            <td>{it.engagement.as_deref().unwrap_or("None")}</td>
            <td><Unbroken text=last_day(it.expires)/></td>
            <td><Tag word=state/></td>
            <td>{revoke}</td>
        </tr>
    }
}

#[component]
fn PersonRow<'a>(binding: &'a Sealed<Binding>) -> impl IntoView {
    let Binding { email, issuer, subject, .. } = &binding.body;
    view! {
        <tr>
            <td>{email.as_str()}</td>
            <td>{issuer.as_str()}<small>{subject.as_str()}</small></td>
            <td>{utc(binding.sealed_at)}</td>
            <td>
                <Confirm action="unbind" words="Unbind">
                    <Hidden name="email" value=email/>
                    <small>"Their sessions end, and their next sign-in binds anew."</small>
                </Confirm>
            </td>
        </tr>
    }
}

impl Page for EngagementsPage<'_> {
    const SECTION: &'static str = "Engagements";

    fn view(&self) -> AnyView {
        let Self { grants, manager, now, .. } = *self;
        let engagements =
            grants.engagements.iter().rev().map(|standing| view! { <EngagementRow standing manager now/> });
        let mut credentials: Vec<_> = grants.credentials.values().collect();
        credentials.sort_by_key(|sealed| std::cmp::Reverse(sealed.index));
        let credentials = credentials.iter().map(|it| view! { <CredentialRow it=&it.body grants now/> });
        let people = grants.bindings.values().map(|binding| view! { <PersonRow binding/> });
        view! {
            <Title title="Engagements" line="Each grant and revocation is sealed. A revocation ends sessions and tokens at their next request."/>
            <Refusal title="Nothing was changed." why=self.refusal.as_deref()/>
            <Table label="Engagements" header=&["Engagement", "State", "People", "Controls", "Evidence", "Access until", "Change"]
                rows=engagements empty="No engagement has been granted yet."/>
            <AddForm page=self/>
            <GrantForm page=self/>
            <h2>"Tokens and links"</h2>
            <Table label="Tokens and links" header=&["Holder", "Role", "Covers", "Engagement", "Access until", "State", "Change"]
                rows=credentials empty="There is no token or link. Operators make them on the command line."/>
            <h2>"People who have signed on"</h2>
            <Table label="People" header=&["E-mail address", "Account", "First sign-in", "Change"]
                rows=people empty="Nobody has come through single sign-on yet."/>
        }.into_any()
    }
}
