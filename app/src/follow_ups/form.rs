//! The form that answers an incident, or corrects an answer.

use leptos::prelude::*;
use tickmark_evidence::{
    delegation::Standing,
    entry::Sealed,
    follow_up::{FollowUp, STANDS_DAYS},
    incident::{Incident, State},
};

use crate::{
    Address,
    components::{Hidden, Input, Refusal, Tick},
    http::{Fields, Problem},
    text::sentence,
};

#[derive(Default)]
pub struct AnswerForm {
    pub typed: Address,
    pub refusal: Option<String>,
    /// The name of the file that a correction keeps.
    pub kept: Option<String>,
}

impl AnswerForm {
    pub fn refused(typed: Fields, problem: &Problem) -> Self {
        Self { typed: Address { query: typed.0, ..Address::default() }, refusal: Some(problem.to_string()), kept: None }
    }

    /// An update starts from the cause that was last given.
    pub fn after(last: Option<&FollowUp>) -> Self {
        let typed = |it: &FollowUp| {
            Address::default().with("cause", &it.cause).with("ticket", it.ticket.as_deref().unwrap_or_default())
        };
        Self { typed: last.map(typed).unwrap_or_default(), ..Self::default() }
    }

    /// A correction starts from the words that it corrects.
    pub fn of(incident: &Incident, corrects: Option<u64>) -> Self {
        let corrected = incident.follow_ups.iter().find(|it| Some(it.index) == corrects);
        let mut typed = (Self::after(corrected.or(incident.follow_ups.last()).map(|it| &it.body)).typed)
            .with("failure", &incident.first.failure)
            .with("from", incident.first.start)
            .with("to", incident.last.start);
        if let Some(Sealed { index, body: it, .. }) = corrected {
            typed = (typed.with("corrects", index).with("action", &it.action))
                .with("compensating_control", it.compensating_control.as_deref().unwrap_or_default())
                .with("resolved", incident.state == State::Resolved);
            if let Some(it) = &it.handled {
                typed = typed.with("handled_on", it.on).with("handled_in", &it.ticket);
            }
        }
        Self { typed, ..Self::default() }.shown_with(incident)
    }

    /// Notes which follow-ups stand above the form, so that it is refused if another is sealed meanwhile.
    pub fn shown_with(self, incident: &Incident) -> Self {
        let corrected = incident.follow_ups.iter().find(|it| it.index.to_string() == self.typed.get("corrects"));
        let kept = corrected.and_then(|it| Some(it.body.attachment.as_ref()?.name.clone()));
        Self { typed: self.typed.with("seen", incident.follow_ups.last().map_or(0, |it| it.index)), kept, ..self }
    }
}

/// It is sent to `page`, and cancelled to `back`.
#[component]
pub fn Form<'a>(
    form: &'a AnswerForm,
    page: Address,
    back: Address,
    standing: Option<&'a Standing>,
    /// Of an outage, to choose from.
    incidents: AnyView,
) -> impl IntoView {
    let typed = &form.typed;
    let hidden =
        ["from", "to", "failure", "corrects", "seen"].map(|name| view! { <Hidden name value=typed.get(name)/> });
    let area = |label: &'static str, name: &'static str, is_required: bool| {
        // Leptos writes the text of a textarea as it is.
        let escaped = typed.get(name).replace('&', "&amp;").replace('<', "&lt;");
        view! { <label>{label}<textarea name=name rows="4" required=is_required inner_html=escaped></textarea></label> }
    };
    let choice = |value: &'static str, words: String| {
        view! { <label><input type="radio" name="resolved" value=value required checked=typed.get("resolved") == value/>{words}</label> }
    };
    let title = match typed.get("corrects") {
        "" => "Your follow-up".to_owned(),
        entry => format!("Your correction of entry {entry}"),
    };
    let refused = if typed.get("incidents").is_empty() {
        "This was not accepted."
    } else {
        "The ticked incidents are not answered."
    };
    let name =
        standing.and_then(Standing::delegate_of).map(|it| format!(", as the delegate of {it}")).unwrap_or_default();
    let why = form.refusal.as_deref().map(|why| format!("{} If you attached a file, choose it again.", sentence(why)));
    view! {
        <form class="panel follow-up" method="post" enctype="multipart/form-data" action=page.href()>
            <h2>{title}</h2>
            <Refusal title=refused why=why.as_deref()/>
            {hidden}
            {incidents}
            <div class="fields">{area("Cause: why did it happen?", "cause", true)}{area("Action: what was done, or will be?", "action", true)}</div>
            <div class="fields">
                {area("Compensating control: what covered the risk meanwhile? (optional)", "compensating_control", false)}
                <div class="fields stacked">
                    <label>"Ticket link (optional)"<input name="ticket" inputmode="url" placeholder="https://…" value=typed.get("ticket").to_owned()/></label>
                    <label>"Attachment, up to 10 MiB (optional)"<input name="attachment" type="file"/></label>
                    {form.kept.as_ref().map(|name| view! {
                        <fieldset>
                            <legend>{format!("The correction keeps {name}, unless you attach another file")}</legend>
                            <Tick typed name="drop_attachment" value="true" label="Leave it out"/>
                        </fieldset>
                    })}
                </div>
            </div>
            <div class="fields">
                <Input typed label="Handled earlier? On which day (optional)" name="handled_on" kind="date" optional=true/>
                <Input typed label="In which ticket, if not the one linked" name="handled_in" hint="INC-1234" optional=true/>
            </div>
            <p class="muted">"Auditors see that day as the company's word. Whether the answer is in time goes by its sealing."</p>
            <fieldset class="choices">
                <legend>"Is it resolved?"</legend>
                {choice("true", "Yes, the cause is dealt with".into())}
                {choice("false", format!("Not yet. If it is still failing, this also answers the same failure for the next {STANDS_DAYS} days"))}
            </fieldset>
            <div class="actions">
                <button class="button">"Seal the follow-up"</button>
                <a class="button quiet" href=back.href()>"Cancel"</a>
                <small>{format!("It is sealed in your own name{name}, and auditors read it. It can be corrected but never erased, so leave out personal data.")}</small>
            </div>
        </form>
    }
}
