//! Every route, with the roles that may call it. The OpenAPI document is made from this table.

use axum::http::StatusCode;
use tickmark_evidence::access::Role::{self, Admin, Auditor, Committee, Owner};

use super::{Call, Desk, Portal, Problem, Reply, Request, Result, api, assets, pages};
use crate::commands::{MAX_FILE_BYTES, serve::Part};

/// Those who may read evidence, each within their scope.
pub const READERS: &[Role] = &[Auditor, Owner, Admin];
const PEOPLE: &[Role] = &[Auditor, Owner, Admin, Committee];
const OVERSEERS: &[Role] = &[Committee, Admin];
const TRAIL_READERS: &[Role] = &[Auditor, Committee, Admin];
const SENDERS: &[Role] = &[Role::Emitter, Admin];
pub const PROBES: &[&str] = &["/healthz", "/readyz", "/metrics"];
/// Far above any form that has no upload.
pub const FORM_BYTES: usize = 64 << 10;
/// Hundreds of packs, each with the signer's own words.
const SIGNING_BYTES: usize = 1 << 20;
const LIST_BYTES: usize = tickmark_tables::list::MAX_FILE_BYTES;
/// Far above the largest attachment, so that a form with too large a file comes back with what was typed.
const UPLOAD_BYTES: usize = 64 << 20;

/// Only a [`Call`] reaches evidence, and only a route that names its roles gets one.
#[derive(Clone, Copy)]
pub enum Handler {
    Open(fn(&Portal, &Request) -> Result<Reply>),
    OpenWrite(fn(&Portal, &Request, &Desk) -> Result<Reply>),
    Read(&'static [Role], fn(&Call) -> Result<Reply>),
    Write(&'static [Role], fn(&Call, &Desk) -> Result<Reply>),
}
use Handler::{Open, OpenWrite, Read, Write};

pub struct Route {
    pub method: &'static str,
    pub path: &'static str,
    pub handler: Handler,
    pub body_limit: usize,
    pub summary: &'static str,
    /// The names of its query parameters, and of its answer's schema, in `api/components.json`.
    pub parameters: &'static [&'static str],
    pub answer: &'static str,
}

const fn get(path: &'static str, handler: Handler) -> Route {
    Route { method: "get", path, handler, body_limit: 0, summary: "", parameters: &[], answer: "" }
}

const fn post(path: &'static str, handler: Handler) -> Route {
    Route { method: "post", body_limit: FORM_BYTES, ..get(path, handler) }
}

const PAGES: &[Route] = &[
    get("/assets/{*path}", Open(assets::get)),
    get("/sign-in", Open(pages::sign_in::page)),
    post("/sign-in", OpenWrite(pages::sign_in::as_persona)),
    get("/sign-in/{secret}", Open(pages::sign_in::link_page)),
    post("/sign-in/{secret}", OpenWrite(pages::sign_in::redeem)),
    get("/sign-on/{provider}", OpenWrite(pages::sign_on::begin)),
    get("/callback", OpenWrite(pages::sign_on::callback)),
    get("/switch", Read(PEOPLE, pages::sign_on::choices)),
    post("/switch", Read(PEOPLE, pages::sign_on::switch)),
    get("/engagements", Read(&[Admin], pages::engagements::show)),
    post("/engagements", Write(&[Admin], pages::engagements::change)),
    post("/sign-out", Write(PEOPLE, pages::sign_in::sign_out)),
    get("/", Read(PEOPLE, pages::controls::front)),
    post("/delegations", Write(&[Owner], pages::home::delegate)),
    get("/controls", Read(READERS, pages::controls::overview)),
    get("/controls/{control}", Read(READERS, pages::controls::control)),
    get("/controls/{control}/population", Read(READERS, pages::population::page)),
    get("/controls/{control}/population.csv", Read(READERS, pages::population::csv)),
    get("/controls/{control}/runs/{index}", Read(READERS, pages::evidence::run)),
    get("/controls/{control}/follow-ups", Read(READERS, pages::follow_ups::show)),
    post("/controls/{control}/follow-ups", Write(&[Owner], pages::follow_ups::answer)).taking(UPLOAD_BYTES),
    get("/controls/{control}/changes", Read(READERS, pages::changes::page)),
    get("/controls/{control}/row-changes", Read(READERS, pages::row_changes::page)),
    get("/controls/{control}/pack", Read(READERS, pages::packs::page)),
    get("/controls/{control}/pack.xlsx", Read(READERS, pages::packs::workbook)),
    get("/controls/{control}/pack.csv", Read(READERS, pages::packs::csv)),
    get("/packs.csv", Read(READERS, pages::packs::all_csv)),
    get("/sign-offs", Read(&[Owner], pages::signing::page)),
    post("/sign-offs", Write(&[Owner], pages::signing::sign)).taking(SIGNING_BYTES),
    get("/controls/{control}/samples", Read(READERS, pages::samples::samples)),
    post("/controls/{control}/samples", Read(READERS, pages::samples::draw)).taking(LIST_BYTES),
    get("/samples/{sample}", Read(READERS, pages::samples::worksheet)),
    post("/samples/{sample}/extend", Read(READERS, pages::samples::extend)),
    post("/samples/{sample}/replace", Read(READERS, pages::samples::replace)),
    get("/records/{id}", Read(READERS, pages::evidence::record)),
    get("/records/{id}/lineage", Read(READERS, pages::lineage::graph)),
    get("/records/{id}/explanation", Read(READERS, pages::lineage::explanation)),
    get("/lineage", Read(READERS, pages::lineage::search)),
    get("/report", Read(OVERSEERS, pages::report::page)),
    get("/report.xlsx", Read(OVERSEERS, pages::report::workbook)),
    get("/report.csv", Read(OVERSEERS, pages::report::csv)),
    get("/trail", Read(&[Auditor], pages::trail::page)),
    get("/freeze", Write(TRAIL_READERS, pages::freeze::seal)),
    get("/search", Read(READERS, pages::search)),
    get("/stamp.tsr", Read(PEOPLE, pages::stamps::token)),
    get("/stamp.txt", Read(PEOPLE, pages::stamps::checkpoint)),
    get("/existing", Read(READERS, pages::existing::list)),
    get("/existing/{id}", Read(READERS, pages::existing::record)),
    get("/health", Read(READERS, pages::health::page)),
    get("/trust", Read(PEOPLE, pages::trust)),
];

#[rustfmt::skip]
const SEARCH: &[&str] = &[
    "control", "cde", "dataset", "period", "result", "id", "cursor", "limit",
    "job", "envelope_time", "prompt_version", "parent", "hash", "input_hash", "output_hash",
];
const PROOF: &[&str] = &["since", "catalog_sizes"];

#[rustfmt::skip]
pub const API: &[Route] = &[
    get("/healthz", Open(api::health)).about("Whether the process runs", &[], "Health"),
    get("/readyz", Open(api::ready)).about("Whether the archive answers", &[], "Health"),
    get("/metrics", Open(super::metrics::show)).about("Counters and ages, for Prometheus", &[], "Text"),
    get("/api/v1/openapi.json", Read(&Role::ALL, api::openapi::document)).about("This document", &[], "Object"),
    post("/api/v1/runs", Write(SENDERS, api::emit::seal)).taking(MAX_FILE_BYTES as usize)
        .about("Seal an engine's output: 201 if a run is new, else 200", api::emit::PARAMETERS, "Receipt"),
    post("/api/v1/lineage", Write(SENDERS, api::emit::lineage)).taking(tickmark_engines::limits::MAX_EVENTS_BYTES)
        .about("Take OpenLineage events: 201 if a run is new, else 200", api::emit::PARAMETERS, "Receipt"),
    get("/api/v1/row-changes", Write(SENDERS, api::row_changes::claims))
        .about("The controls in your scope that take row changes, with their keys and clear columns", &[], "RowChangeSettings"),
    get("/api/v1/catalog", Read(PEOPLE, api::evidence::catalog))
        .about("The catalog's checkpoint, leaves, settings and keys", &["catalog_sizes"], "Catalog"),
    get("/api/v1/engagements", Read(&[Admin], pages::engagements::list)).about("Every engagement, with its state", &[], "Engagements"),
    get("/api/v1/access", Read(OVERSEERS, pages::report::json))
        .about("The committee's report. Without a checkpoint, 303 leads to a fresh one", &["period", "checkpoint"], "AccessReport"),
    get("/api/v1/access/proof", Read(OVERSEERS, pages::report::proof))
        .about("Every pinned trail's leaves, with the period's events opened", &["period", "checkpoint", "catalog_sizes"], "TrailProof"),
    get("/api/v1/trail", Read(&[Auditor], pages::trail::json))
        .about("Your own events, newest first. Without a checkpoint, 303 leads to a fresh one", &["checkpoint", "cursor"], "Trail"),
    get("/api/v1/trail/proof", Read(&[Auditor], pages::trail::proof))
        .about("Every pinned trail's leaves, with one page of your events opened", &["checkpoint", "cursor", "catalog_sizes"], "TrailProof"),
    get("/api/v1/freeze", Write(TRAIL_READERS, pages::freeze::seal))
        .about("Seal fresh heads; 303 leads back with their checkpoint", &["back", "period", "cursor", "catalog_sizes"], "Object"),
    get("/api/v1/controls", Read(READERS, api::controls::list)).about("The controls in your scope", &[], "Controls"),
    get("/api/v1/controls/{control}", Read(READERS, api::controls::one)).about("One control", &[], "Control"),
    get("/api/v1/controls/{control}/population", Read(READERS, api::population::get))
        .about("A period's slots and runs, frozen now or at `freeze`", &["period", "freeze"], "Population"),
    get("/api/v1/controls/{control}/population/proof", Read(READERS, api::population::proof))
        .about("The proof that a population is complete", &["period", "freeze", "since", "catalog_sizes"], "PopulationProof"),
    get("/api/v1/controls/{control}/changes", Read(READERS, api::population::changes))
        .about("What changed in a period's rules, schedule and keys, as the server reads the log", &["period", "freeze"], "Changes"),
    get("/api/v1/controls/{control}/follow-ups", Read(READERS, api::follow_ups::list))
        .about("A period's incidents with their follow-ups, and the control's delegations", &["period"], "Incidents"),
    post("/api/v1/controls/{control}/follow-ups", Write(&[Owner], api::follow_ups::seal)).taking(UPLOAD_BYTES)
        .about("Seal a follow-up, as the owner or their delegate: 201 if it is new, else 200", &[], "FollowUp"),
    get("/api/v1/controls/{control}/follow-ups/{entry}/attachment", Read(READERS, api::follow_ups::attachment))
        .about("A follow-up's attachment", &[], "Bytes"),
    get("/api/v1/controls/{control}/pack", Read(READERS, pages::packs::json))
        .about("A quarter's pack with its sign-offs, as the server reads the log", &["period"], "Pack"),
    get("/api/v1/controls/{control}/runs", Read(READERS, api::controls::runs))
        .about("A control's runs, newest first, from its log", &["period", "result", "cursor", "limit"], "Runs"),
    get("/api/v1/controls/{control}/runs/{index}", Read(READERS, api::evidence::run))
        .about("One run, with its records and attachments listed", &[], "Run"),
    get("/api/v1/controls/{control}/runs/{index}/proof", Read(READERS, api::evidence::run_proof))
        .about("The proof of a run and all its records", PROOF, "Proof"),
    get("/api/v1/controls/{control}/runs/{index}/attachments/{position}", Read(READERS, api::evidence::attachment))
        .about("An attachment's bytes", &[], "Bytes"),
    get("/api/v1/sampling/size", Read(READERS, api::samples::size))
        .about("How many items to test", &["confidence", "tolerable", "expected", "population"], "SampleSize"),
    get("/api/v1/sampling/limit", Read(READERS, api::samples::limit))
        .about("The upper limit of the deviation rate", &["confidence", "size", "deviations", "tolerable", "basis", "population"], "UpperLimit"),
    get("/api/v1/controls/{control}/samples", Read(READERS, api::samples::list))
        .about("Your team's samples, newest first", &[], "Samples"),
    post("/api/v1/controls/{control}/samples", Read(READERS, api::samples::draw)).taking(LIST_BYTES)
        .about("Draw a sample, and write it to the trail", &[], "Sample"),
    get("/api/v1/samples/{sample}", Read(READERS, api::samples::one)).about("A sample and its items", &[], "Sample"),
    get("/api/v1/samples/{sample}/proof", Read(READERS, api::samples::proof))
        .about("A sample's text, and the manifests and records of its runs", &["cursor"], "SampleProof"),
    get("/api/v1/samples/{sample}/bundle", Read(READERS, api::bundle::get))
        .about("One ZIP with the workpaper, the original bytes, the proofs and a verifier", &[], "Bytes"),
    post("/api/v1/samples/{sample}/extend", Read(READERS, api::samples::extend))
        .about("Make a sample that takes the next items too", &[], "Sample"),
    post("/api/v1/samples/{sample}/replace", Read(READERS, api::samples::replace))
        .about("Make a sample that takes the next item in place of one", &[], "Sample"),
    post("/api/v1/samples/{sample}/roll-forward", Read(READERS, api::samples::roll_forward)).taking(LIST_BYTES)
        .about("Make a sample that covers another period too", &[], "Sample"),
    get("/api/v1/existing", Read(READERS, pages::existing::list_json))
        .about("Search an existing archive, newest first. The server checks each record; completeness is not proven", &["control", "cde", "period", "result", "id", "cursor", "limit"], "ExistingRecords"),
    get("/api/v1/existing/{id}", Read(READERS, pages::existing::record_json))
        .about("An existing archive's record as the server checked it, with its stored text", &[], "ExistingRecord"),
    get("/api/v1/evidence", Read(READERS, api::evidence::search))
        .about("Search records, newest first, in the index", SEARCH, "Evidence"),
    get("/api/v1/evidence/{id}", Read(READERS, api::evidence::record)).about("A record's stored bytes", &[], "Record"),
    get("/api/v1/evidence/{id}/lineage", Read(READERS, pages::lineage::json))
        .about("The jobs and checks that hashes join to a record, as the server reads the archive", &["size"], "Lineage"),
    get("/api/v1/evidence/{id}/proof", Read(READERS, api::evidence::record_proof))
        .about("The proof of one record", PROOF, "Proof"),
];

pub const NO_SUCH_PATH: Route = get("(unknown)", Read(&Role::ALL, |_| Err(Problem::not_found())));
pub const NO_SUCH_METHOD: Route = get(
    "(unknown)",
    Read(&Role::ALL, |_| {
        Err(Problem::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "this address does not take that method; evidence is read-only",
        ))
    }),
);

pub fn all() -> impl Iterator<Item = &'static Route> {
    PAGES.iter().chain(API)
}

impl Route {
    const fn about(self, summary: &'static str, parameters: &'static [&'static str], answer: &'static str) -> Self {
        Self { summary, parameters, answer, ..self }
    }

    const fn taking(self, body_limit: usize) -> Self {
        Self { body_limit, ..self }
    }

    /// A misspelt filter of the API would otherwise answer with more than was meant.
    pub fn unknown_parameter<'a>(&self, request: &'a Request) -> Option<&'a str> {
        let names = request.query.iter().map(|(name, _)| name.as_str());
        names.filter(|_| !self.is_post() && !self.parameters.is_empty()).find(|name| !self.parameters.contains(name))
    }

    pub fn is_post(&self) -> bool {
        self.method == "post"
    }

    /// `None` if it is open to anyone.
    pub fn roles(&self) -> Option<&'static [Role]> {
        match self.handler {
            Open(_) | OpenWrite(_) => None,
            Read(roles, _) | Write(roles, _) => Some(roles),
        }
    }

    pub fn writes(&self) -> bool {
        matches!(self.handler, OpenWrite(_) | Write(..))
    }

    pub fn takes_results(&self) -> bool {
        ["/api/v1/runs", "/api/v1/lineage"].contains(&self.path)
    }

    pub fn is_served_by(&self, only: Option<Part>) -> bool {
        match only {
            None => true,
            Some(Part::Portal) => !self.takes_results(),
            Some(Part::Emitter) => self.writes() || PROBES.contains(&self.path) || self.path == "/api/v1/openapi.json",
        }
    }
}
