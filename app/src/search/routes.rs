//! Searching records.

use axum::{
    Json,
    extract::FromRequestParts,
    http::request::Parts,
    response::{IntoResponse, Response},
};
use tickmark_audit::{
    READERS, Row,
    search::{Field, Filter, Page},
};
use tickmark_evidence::{Digest, action::Action, record::CheckResult};

use super::SearchPage;
use crate::http::{Fields, Lane, Problem, Result, Route, Scope};

const PAGE: u64 = 50;
const MAX_PAGE: u64 = 1000;
/// A dropped file has two.
const MAX_HASHES: usize = 16;
#[rustfmt::skip]
const PARAMETERS: &[&str] = &[
    "control", "cde", "dataset", "check", "period", "result", "id", "cursor", "limit",
    "job", "envelope_time", "prompt_version", "parent", "hash", "input_hash", "output_hash",
];

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/search", page).to(READERS, Action::Searched).in_lane(Lane::Searches),
        Route::get("/api/v1/evidence", json)
            .to(READERS, Action::Searched)
            .in_lane(Lane::Searches)
            .about("Search records, newest first, in the index", PARAMETERS)
            .giving_specified("Evidence", "items next_cursor"),
    ]
}

/// What the query searches for, and which page of it.
pub struct Sought(pub Filter);

fn hashes(list: &str) -> Result<Vec<String>> {
    let one = |text: &str| {
        let digest = text.trim().to_ascii_lowercase().trim_start_matches("sha256:").parse::<Digest>();
        let refuse = |_| Problem::Bad(format!("{text:?} is not a hash; write sha256: and all 64 hex digits"));
        digest.map(|digest| format!("sha256:{digest}")).map_err(refuse)
    };
    if list.split(',').count() > MAX_HASHES {
        return Err(Problem::Bad(format!("search for at most {MAX_HASHES} hashes at once")));
    }
    list.split(',').map(one).collect()
}

fn result(text: &str) -> Result<CheckResult> {
    let result = serde_json::from_value(text.to_ascii_lowercase().into());
    result.map_err(|_| Problem::Bad(format!("{text:?} is not a result; use pass, fail or exception")))
}

impl<S: Sync> FromRequestParts<S> for Sought {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let (query, mut matching) = (Fields::from_request_parts(parts, state).await?, Vec::new());
        for (name, field) in [("hash", Field::Hash), ("input_hash", Field::Input), ("output_hash", Field::Output)] {
            matching.extend(query.get(name).map(hashes).transpose()?.map(|values| (field, values)));
        }
        let texts = [
            ("job", Field::Job),
            ("envelope_time", Field::Time),
            ("prompt_version", Field::PromptVersion),
            ("parent", Field::Parent),
        ];
        matching.extend(texts.into_iter().filter_map(|(name, field)| Some((field, vec![query.text(name)?]))));
        Ok(Self(Filter {
            control: query.parse("control")?,
            period: query.parse("period")?,
            cde: query.text("cde"),
            dataset: query.text("dataset"),
            check: query.text("check"),
            result: query.get("result").map(result).transpose()?,
            id: query.text("id"),
            matching,
            cursor: query.text("cursor"),
            limit: query.number("limit")?.unwrap_or(PAGE).clamp(1, MAX_PAGE) as usize,
        }))
    }
}

/// A refusal shows the form again, with all that was typed, under the refusal's status.
pub fn answering<T>(found: &Result<T>, page: impl IntoResponse) -> Response {
    match found {
        Ok(_) => page.into_response(),
        Err(problem) => problem.shown_in(page),
    }
}

async fn page(scope: Scope, sought: Result<Sought>) -> Result<Response> {
    let search = scope.search()?;
    let found = &sought.and_then(|Sought(filter)| Ok(search.find(&filter)?));
    Ok(answering(found, scope.render(SearchPage { address: scope.address(), controls: search.controls(), found })))
}

#[derive(serde::Serialize)]
struct Hits {
    #[serde(flatten)]
    page: Page<Row>,
    /// Why there may be more.
    #[serde(skip_serializing_if = "Option::is_none")]
    incomplete: Option<&'static str>,
}

async fn json(scope: Scope, Sought(filter): Sought) -> Result<Json<Hits>> {
    let (page, incomplete) = scope.search()?.find(&filter)?;
    Ok(Json(Hits { page, incomplete }))
}
