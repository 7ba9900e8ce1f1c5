//! Controls and their runs, for programs.

use axum::Json;
use serde::Serialize;
use tickmark_audit::{Control, Error, READERS, search::Page};
use tickmark_evidence::{ControlId, action::Action, definition::Definition, run::Run, selection::Selection};
use utoipa::ToSchema;

use crate::{
    http::{Entry, Fields, Named, Result, Route, Scope},
    search::routes::Sought,
};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/v1/controls", list)
            .to(READERS, Action::ListedControls)
            .about(
                "The controls in your scope",
                &["process", "key", "assertion", "nature", "risk", "description", "group_by"],
            )
            .giving::<Controls>(),
        Route::get("/api/v1/controls/{control}", one)
            .to(READERS, Action::OpenedControl)
            .about("One control", &[])
            .giving::<Described>(),
        Route::get("/api/v1/controls/{control}/runs", runs)
            .to(READERS, Action::OpenedControl)
            .about("A control's runs, newest first, from its log", &["period", "result", "cursor", "limit"])
            .giving_specified("Runs", "items next_cursor"),
    ]
}

#[derive(Serialize, ToSchema)]
struct Controls {
    controls: Vec<Described>,
    /// Why the list may lack one of yours.
    damage: Option<&'static str>,
    /// Only with `group_by`.
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<Vec<ControlGroup>>,
}

#[derive(Serialize, ToSchema)]
struct ControlGroup {
    /// Null for the controls that state none.
    name: Option<String>,
    controls: Vec<String>,
}

/// With its `control_id` and, if it is registered, the other members of its latest definition.
#[derive(Serialize, ToSchema)]
#[schema(as = Control)]
struct Described {
    #[serde(flatten)]
    #[schema(value_type = Object)]
    registration: Registration,
    registered: bool,
    checkpoint: Option<String>,
    damage: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Registration {
    Defined(Box<Definition>),
    Undefined { control_id: ControlId },
}

fn describe(control_id: ControlId, control: Result<Control, Error>) -> Described {
    let definition = latest(&control).cloned().map(Box::new);
    Described {
        registered: definition.is_some(),
        registration: definition.map_or(Registration::Undefined { control_id }, Registration::Defined),
        checkpoint: control.as_ref().ok().map(|it| it.checkpoint().to_string()),
        damage: control.map_or_else(|error| Some(error.detail()), |it| it.damage),
    }
}

fn latest<'a>(control: &'a Result<Control, Error>) -> Option<&'a Definition> {
    control.as_ref().ok()?.schedule.latest()
}

async fn list(scope: Scope, query: Fields) -> Result<Json<Controls>> {
    let (selection, mut controls) = (Selection::read(|name| query.get(name))?, scope.controls()?);
    // A damaged one might have matched.
    controls.retain(|(_, it)| !it.as_ref().is_ok_and(|it| it.damage.is_none()) || selection.admits(latest(it)));
    let groups = selection.group_by.map(|by| {
        let groups = by.groups(controls.iter().map(|(id, it)| (latest(it), id.to_string())));
        groups.into_iter().map(|(name, controls)| ControlGroup { name: name.map(String::from), controls }).collect()
    });
    let controls = controls.into_iter().map(|(id, control)| describe(id, control)).collect();
    Ok(Json(Controls { controls, damage: scope.list_damage(), groups }))
}

async fn one(scope: Scope, Named(id): Named<ControlId>) -> Result<Json<Described>> {
    let control = scope.control(&id)?;
    Ok(Json(describe(id, Ok(control))))
}

async fn runs(scope: Scope, Named(id): Named<ControlId>, Sought(filter): Sought) -> Result<Json<Page<Entry<Run>>>> {
    let listing = scope.control(&id)?.runs(filter.period)?;
    match listing.damage {
        // A program would take a list with a hole in it for the whole.
        Some(why) => Err(Error::Damaged(why).into()),
        None => Ok(Json(filter.page_of(listing.bodies)?.map(Entry::from))),
    }
}
