//! An upload, its dry run, and the import. The form carries the file between them, so that any process can finish.

use axum::response::{Html, IntoResponse, Response};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use tickmark_evidence::{Digest, access::Role, action::Action};
use tickmark_tables::registry::{MAX_FILE_BYTES, Options, Plan};

use super::{ImportPage, PATH, Stage};
use crate::{
    Address,
    http::{Desk, Fields, Posted, Problem, Result, Route, Scope, Upload, Writer},
};

/// The matrix twice, as it is carried and as it is chosen anew, and an engine's results with their manifest.
const UPLOAD_BYTES: usize = 8 * MAX_FILE_BYTES;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/registry", show).to(&[Role::Admin], Action::OpenedPage),
        Route::post("/registry", import).to(&[Role::Admin], Action::SentRegistry).writing().taking(UPLOAD_BYTES),
    ]
}

/// One who sees only some controls could otherwise read or redefine the others.
fn check_admin(scope: &Scope) -> Result<()> {
    let is_whole = scope.grant().controls.is_empty() && scope.grant().period.is_none();
    let limited = || Problem::forbidden("an admin whose own access is limited cannot import; ask another admin");
    is_whole.then_some(()).ok_or_else(limited)
}

fn page(scope: &Scope, typed: Fields, stage: Stage) -> Html<String> {
    scope.render(ImportPage { typed: Address { path: PATH.into(), query: typed.0 }, stage })
}

async fn show(scope: Scope) -> Result<Html<String>> {
    check_admin(&scope)?;
    Ok(page(&scope, Fields::default(), Stage::Empty))
}

/// A browser sends an empty part where no file was chosen.
fn chosen<'a>(posted: &'a Posted, field: &str) -> Option<&'a Upload> {
    posted.uploads.iter().find(|it| it.field == field && it.file_name.as_ref().is_some_and(|name| !name.is_empty()))
}

/// Of all that the admin confirms.
fn digest(plan: &Plan) -> String {
    Digest::of(serde_json::to_vec(&plan.controls).unwrap_or_default()).to_string()
}

fn stage(desk: &dyn Desk, form: &Fields, posted: &Posted) -> Result<Stage> {
    let name = form.get("name").ok_or_else(|| Problem::bad("there is no file; choose your matrix"))?;
    let bytes = BASE64.decode(form.get("content").unwrap_or_default());
    let bytes = bytes.map_err(|_| Problem::bad("the file did not come back whole; choose it again"))?;
    let lines =
        |name| form.get(name).into_iter().flat_map(str::lines).filter(|it| !it.trim().is_empty()).map(String::from);
    let options = Options {
        time_zone: form.text("time_zone"),
        effective_from: form.text("effective_from"),
        map: lines("map").collect(),
        owners: lines("owners").collect(),
        sheets: lines("sheet").collect(),
        retire_missing: form.get("retire_missing").is_some(),
    };
    let [results, manifest] = ["results", "manifest"].map(|field| chosen(posted, field).map(|it| &it.bytes[..]));
    let plan = desk.plan_import(name, &bytes, &options, results.map(|it| (it, manifest)))?;
    let (digest, confirmed) = (digest(&plan), form.get("confirm"));
    if confirmed != Some(digest.as_str()) {
        return Ok(Stage::Planned { plan, digest, is_overtaken: confirmed.is_some() });
    }
    desk.import(&plan)?;
    Ok(Stage::Sealed(plan))
}

/// Nothing is sealed unless the form confirms the very plan that follows from it.
async fn import(scope: Scope, Writer(desk): Writer, posted: Posted) -> Result<Response> {
    check_admin(&scope)?;
    let mut form = posted.texts(|it| it.file_name.is_some())?;
    if let Some(file) = chosen(&posted, "file") {
        form.0.retain(|(field, _)| field != "name" && field != "content");
        let name = file.file_name.clone().unwrap_or_default();
        form.0.extend([("name".into(), name), ("content".into(), BASE64.encode(&file.bytes))]);
    }
    match stage(&*desk, &form, &posted) {
        Ok(stage) => Ok(page(&scope, form, stage).into_response()),
        Err(problem @ Problem::Unavailable(_)) => Err(problem),
        Err(problem) => Ok(problem.shown_in(page(&scope, form, Stage::Refused(problem.to_string())))),
    }
}
