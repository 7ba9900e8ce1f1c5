//! The admin's page: engagements, tokens and people.

use tickmark_app::{Address, EngagementsPage};
use tickmark_evidence::ControlId;

use crate::{
    commands::engagement::{self, By, Terms},
    web::{Call, Desk, Problem, Reply, Result},
};

const PATH: &str = "/engagements";

impl Call<'_> {
    /// The admin's name. One who sees only part of the archive could otherwise grant more than they have.
    fn manager(&self) -> Result<&str> {
        let grant = &self.caller.credential;
        match grant.controls.is_empty() && grant.period.is_none() {
            true => Ok(&grant.subject),
            false => {
                Err(Problem::forbidden("an admin whose own access is limited cannot manage access; ask another admin"))
            }
        }
    }

    fn required(&self, name: &str) -> Result<String> {
        self.request.field(name).ok_or_else(|| Problem::bad(format!("the field {name:?} is empty; fill it in")))
    }
}

fn page(call: &Call, refusal: Option<String>) -> Result<Reply> {
    let (manager, grants, now) = (call.manager()?, call.portal.archive.grants()?, call.portal.clock.now());
    let mut credentials: Vec<_> = grants.credentials.values().collect();
    credentials.sort_by_key(|sealed| std::cmp::Reverse(sealed.index));
    let title = |control: &Result<crate::web::Control>| Some(control.as_ref().ok()?.schedule.latest()?.title.clone());
    call.render(EngagementsPage {
        manager: manager.into(),
        now,
        engagements: grants.engagements.iter().rev().cloned().collect(),
        credentials: credentials.iter().map(|it| (it.body.clone(), grants.state_of(&it.body, now))).collect(),
        people: grants.bindings.values().cloned().collect(),
        controls: call.controls()?.iter().map(|(id, control)| (id.clone(), title(control))).collect(),
        always_approve: call.portal.second_approver,
        typed: Address { path: PATH.into(), query: call.request.fields() },
        refusal,
    })
}

pub fn show(call: &Call) -> Result<Reply> {
    page(call, None)
}

pub fn list(call: &Call) -> Result<Reply> {
    call.manager()?;
    Reply::json(&engagement::list(&*call.portal.archive.grants()?, call.portal.clock.now()))
}

fn terms(call: &Call, by: &str) -> Result<Terms> {
    let fields = call.request.fields();
    let controls: Vec<ControlId> =
        fields.iter().filter(|(name, _)| name == "control").map(|(_, id)| id.parse()).collect::<Result<_, _>>()?;
    // A forgotten tick must not grant everything.
    if controls.is_empty() == call.request.field("all_controls").is_none() {
        return Err(Problem::bad("tick either the controls that it covers, or \"All controls\""));
    }
    let people = call.required("people")?;
    Ok(Terms {
        name: call.required("name")?,
        people: people.split([',', ';', ' ', '\n', '\r']).filter(|it| !it.is_empty()).map(String::from).collect(),
        controls,
        period: call.required("period")?.parse()?,
        from: call.request.field("from"),
        to: call.required("to")?,
        second_approver: call.request.field("second_approver").is_some(),
        by: By { by: by.into() },
    })
}

fn apply(call: &Call, desk: &Desk, by: &str) -> Result<()> {
    match call.required("action")?.as_str() {
        "grant" => terms(call, by)?.grant(desk, call.portal.second_approver)?,
        "approve" => desk.approve(&call.required("engagement")?, by)?,
        "revoke" => desk.withdraw(&call.required("engagement")?, call.request.field("person").as_deref(), by)?,
        "revoke_token" => desk.revoke(&call.required("id")?, by)?,
        "unbind" => desk.unbind(&call.required("email")?, by)?,
        _ => return Err(Problem::bad("this is no action of the page; reload it")),
    }
    Ok(())
}

/// A refusal shows the page again, with all that was typed.
pub fn change(call: &Call, desk: &Desk) -> Result<Reply> {
    match apply(call, desk, call.manager()?) {
        Ok(()) => Ok(Reply::redirect(PATH)),
        Err(problem) if problem.status.is_client_error() => {
            Ok(page(call, Some(problem.detail))?.status(problem.status))
        }
        Err(problem) => Err(problem),
    }
}
