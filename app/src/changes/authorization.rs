//! A change's authorization: how it shows, the form that gives one, and the changes that wait for one.

use leptos::{either::Either, prelude::*};
use tickmark_audit::changes::Unauthorized;
use tickmark_evidence::{
    changes::{Authorized, Change, Grounds},
    follow_up::is_web_link,
};

use crate::{
    Address,
    components::{Hidden, Input, Link, Pair, Refusal, Table},
    count,
    text::utc,
};

/// A threshold that is computed for each run would bury the rest of Home.
const ON_HOME: usize = 20;

/// The form for one change, on the page at `address`.
pub fn form_at(address: &Address, source: &str, run: u64) -> String {
    address.with("source", source).with("run", run).with("freeze", "").href() + "#authorize"
}

#[component]
fn Stated<'a>(it: &'a Authorized, #[prop(optional)] is_replaced: bool) -> impl IntoView {
    let Grounds { reason, ticket, approver } = &it.body.grounds;
    let ticket = match is_web_link(ticket) {
        true => Either::Left(view! { <a href=ticket.as_str() rel="noreferrer">{ticket.as_str()}</a> }),
        false => Either::Right(ticket.as_str()),
    };
    view! {
        <div class="authorization">
            <dl class="pairs">
                <Pair label="Reason">{reason.as_str()}</Pair>
                <Pair label="Ticket">{ticket}</Pair>
                <Pair label="Approver (the company's word)">{approver.as_str()}</Pair>
            </dl>
            <small>{it.statement()}{is_replaced.then_some(" A later one replaces it.")}</small>
        </div>
    }
}

/// `form` is the address of the form, for a viewer who may fill it in.
#[component]
pub fn AuthorizationOf<'a>(change: &'a Change, form: Option<String>) -> impl IntoView {
    let words = if change.authorization.is_some() { "Restate the authorization" } else { "Give the authorization" };
    view! {
        {change.authorization.as_ref().map(|it| view! { <Stated it/> })}
        {change.superseded.iter().rev().map(|it| view! { <Stated it is_replaced=true/> }).collect_view()}
        {change.lacks_authorization().then(|| view! { <p class="authorization lacking">{Change::LACKING}</p> })}
        {form.map(|href| view! { <p><Link href words/></p> })}
    }
}

pub struct Form {
    /// It is sent to its path, with its period.
    pub typed: Address,
    pub refusal: Option<String>,
}

#[component]
pub fn AuthorizationForm<'a>(form: &'a Form, back: Address) -> impl IntoView {
    let typed = &form.typed;
    // Leptos writes the text of a textarea as it is.
    let reason = typed.get("reason").replace('&', "&amp;").replace('<', "&lt;");
    view! {
        <form class="panel follow-up" method="post" action=back.href()>
            <h3>"Who authorized this change, and why?"</h3>
            <Refusal title="This was not accepted." why=form.refusal.as_deref()/>
            {["source", "run"].map(|name| view! { <Hidden name value=typed.get(name)/> })}
            <div class="fields">
                <label>"Reason"<textarea name="reason" rows="4" required inner_html=reason></textarea></label>
                <div class="fields stacked">
                    <Input typed label="Ticket: its number or link" name="ticket"/>
                    <Input typed label="Approver" name="approver"/>
                </div>
            </div>
            <div class="actions">
                <button class="button">"Seal the authorization"</button>
                <a class="button quiet" href=back.href()>"Cancel"</a>
                <small>"It is sealed in your own name and can never be erased. Auditors read the approver's name as the company's word."</small>
            </div>
        </form>
    }
}

/// Home's list, the newest first.
#[component]
pub fn UnauthorizedChanges<'a>(all: &'a [Unauthorized]) -> impl IntoView {
    let row = |it: &'a Unauthorized| {
        let Unauthorized { control, period, source, run, change } = it;
        let href = form_at(&Address::of(format!("/controls/{control}/changes")).with("period", period), source, *run);
        let (first, when) = (&change.differences[0], utc(change.time));
        let rest = change.differences.len() as u64 - 1;
        let label = format!("Explain the change of {when} in {control}");
        view! {
            <tr>
                <td>{control.as_str()}<small>{source.as_str()}</small></td>
                <td><span class="when">{when}</span></td>
                <td>
                    {format!("{}: {}", first.kind.words(), first.subject)}
                    {(rest > 0).then(|| view! { <small>{format!("and {}", count(rest, "more difference"))}</small> })}
                </td>
                <td><a class="button quiet" href=href aria-label=label>"Explain"</a></td>
            </tr>
        }
    };
    let more = all.len().saturating_sub(ON_HOME) as u64;
    (!all.is_empty()).then(|| {
        view! {
            <h2>"Changes without an authorization"</h2>
            <Table label="Changes without an authorization" header=&["Control", "First run", "What changed", "Next"]
                rows=all.iter().take(ON_HOME).map(row)/>
            <p class="muted">
                "Give each a reason, a ticket and an approver before you sign its quarter."
                {(more > 0).then(|| format!(" Not listed yet: {}.", count(more, "earlier change")))}
            </p>
        }
    })
}
