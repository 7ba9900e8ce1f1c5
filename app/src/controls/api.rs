//! Controls and their runs, for programs.

use axum::Json;
use serde::Serialize;
use tickmark_audit::{Control, Error, READERS, search::Page};
use tickmark_evidence::{ControlId, action::Action, definition::Definition, run::Run};
use utoipa::ToSchema;

use crate::{
    http::{Entry, Named, Result, Route, Scope},
    search::routes::Sought,
};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/v1/controls", list)
            .to(READERS, Action::ListedControls)
            .about("The controls in your scope", &[])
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
    let definition = control.as_ref().ok().and_then(|it| it.schedule.latest()).cloned().map(Box::new);
    Described {
        registered: definition.is_some(),
        registration: definition.map_or(Registration::Undefined { control_id }, Registration::Defined),
        checkpoint: control.as_ref().ok().map(|it| it.checkpoint().to_string()),
        damage: control.map_or_else(|error| Some(error.detail()), |it| it.damage),
    }
}

async fn list(scope: Scope) -> Result<Json<Controls>> {
    let controls = scope.controls()?.into_iter().map(|(id, control)| describe(id, control)).collect();
    Ok(Json(Controls { controls, damage: scope.list_damage() }))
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
