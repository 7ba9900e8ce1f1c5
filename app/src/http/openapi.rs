//! The OpenAPI document, made from the routes and from the types of their replies, so that no route can be left out.

use axum::{Json, http::Method, routing::any};
use tickmark_evidence::{access::Role, action::Action};
use utoipa::{
    ToSchema,
    openapi::{
        ComponentsBuilder, Content, HttpMethod, InfoBuilder, Object, ObjectBuilder, OpenApi, OpenApiBuilder, Paths,
        Ref, RefOr, Required, ResponseBuilder, Schema, Type,
        path::{Operation, OperationBuilder, ParameterBuilder, ParameterIn},
        request_body::RequestBodyBuilder,
        security::{HttpAuthScheme, HttpBuilder, SecurityRequirement, SecurityScheme},
    },
};

use super::{Fields, Problem, Result, Route, problem::Document};

const JSON: &str = "application/json";

/// Of a request's body: its name, its type and what it means.
pub type Member = (&'static str, Type, &'static str);

#[derive(Default)]
pub(super) struct About {
    /// Empty for a page, which the document leaves out.
    summary: &'static str,
    parameters: &'static [&'static str],
    /// Each a media type and its schema.
    reply: Option<(&'static str, Content)>,
    bodies: Vec<(&'static str, Content)>,
    schemas: Vec<(String, RefOr<Schema>)>,
}

impl Route {
    /// Puts it in the document, with the names of its query's parameters.
    pub fn about(mut self, summary: &'static str, parameters: &'static [&'static str]) -> Self {
        (self.about.summary, self.about.parameters) = (summary, parameters);
        self
    }

    /// A body of this media type.
    pub fn reading(mut self, media: &'static str, members: &[Member]) -> Self {
        let object = members.iter().fold(ObjectBuilder::new(), |object, (name, kind, words)| {
            object.property(*name, ObjectBuilder::new().schema_type(kind.clone()).description(Some(*words)))
        });
        self.about.bodies.push((media, Content::new(Some(object))));
        self
    }

    pub fn giving<T: ToSchema>(mut self) -> Self {
        self.about.schemas.push((T::name().into(), T::schema()));
        T::schemas(&mut self.about.schemas);
        self.about.reply = Some((JSON, Content::new(Some(Ref::from_schema_name(T::name())))));
        self
    }

    /// For a reply whose type belongs to a lower crate, and which the docs specify. `members` are those it always has.
    pub fn giving_specified(mut self, name: &str, members: &str) -> Self {
        let schema = ObjectBuilder::new().description(Some("The docs and the published schemas specify it"));
        let schema = members.split_whitespace().fold(schema, ObjectBuilder::required);
        self.about.schemas.push((name.into(), schema.into()));
        self.about.reply = Some((JSON, Content::new(Some(Ref::from_schema_name(name)))));
        self
    }

    pub fn giving_bytes(mut self, media: &'static str) -> Self {
        self.about.reply = Some((media, Content::new(Some(Object::with_type(Type::String)))));
        self
    }

    /// A misspelt filter of the API would otherwise answer with more than was meant.
    pub(super) fn check_parameters(&self, query: &Fields) -> Result<()> {
        let known = self.about.parameters;
        match query.0.iter().find(|(name, _)| !known.contains(&name.as_str())) {
            Some((name, _)) if self.method == Method::GET && !known.is_empty() => {
                Err(Problem::Bad(format!("{name:?} is no parameter of this route; it takes {known:?}")))
            }
            _ => Ok(()),
        }
    }

    fn operation(&self) -> Operation {
        let parameter = |name: &str, place, required| {
            let description = PARAMETERS.iter().find(|(known, _)| *known == name).map(|(_, words)| *words);
            let parameter = ParameterBuilder::new().name(name).parameter_in(place).required(required);
            parameter.description(description).schema(Some(Object::with_type(Type::String))).build()
        };
        let in_path = self.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let in_path = in_path.map(|name| parameter(name, ParameterIn::Path, Required::True));
        let in_query = self.about.parameters.iter().map(|name| parameter(name, ParameterIn::Query, Required::False));
        let roles = self.roles.map(|roles| Vec::from_iter(roles.iter().map(Role::to_string)).join(", "));
        let done = ResponseBuilder::new().description("Done");
        let done = self.about.reply.iter().fold(done, |done, (media, it)| done.content(*media, it.clone()));
        let problem = Content::new(Some(Ref::from_schema_name(Document::name())));
        let body = self
            .about
            .bodies
            .iter()
            .fold(RequestBodyBuilder::new(), |body, (media, it)| body.content(*media, it.clone()));
        OperationBuilder::new()
            .summary(Some(self.about.summary))
            .description(Some(format!("Open to: {}.", roles.as_deref().unwrap_or("anyone"))))
            .securities(Some(roles.map(|_| SecurityRequirement::new("token", [""; 0]))))
            .parameters(Some(in_path.chain(in_query)))
            .request_body((!self.about.bodies.is_empty()).then(|| body.build()))
            .response("2XX", done)
            .response(
                "default",
                ResponseBuilder::new().description("Refused").content("application/problem+json", problem),
            )
            .build()
    }
}

/// Serves the document of these routes and of itself.
pub(super) fn route(others: &[Route]) -> Route {
    let own = Route::get("/api/v1/openapi.json", ())
        .to(&Role::ALL, Action::OpenedPage)
        .about("This document", &[])
        .giving_specified("OpenApi", "openapi info paths");
    Route { handler: any(Json(document(others.iter().chain([&own])))), ..own }
}

fn document<'a>(routes: impl Iterator<Item = &'a Route>) -> OpenApi {
    let token = HttpBuilder::new().scheme(HttpAuthScheme::Bearer).description(Some("From `tickmark token create`"));
    let mut components = ComponentsBuilder::new()
        .schema_from::<Document>()
        .security_scheme("token", SecurityScheme::Http(token.build()));
    let mut paths = Paths::new();
    for route in routes.filter(|route| !route.about.summary.is_empty()) {
        let method = if route.method == Method::POST { HttpMethod::Post } else { HttpMethod::Get };
        paths.add_path_operation(route.path, vec![method], route.operation());
        components = components.schemas_from_iter(route.about.schemas.clone());
    }
    let about = "What lies outside a caller's scope answers 404. Every call is in the trail before it is answered.";
    let info = InfoBuilder::new().title("Tickmark").version(env!("CARGO_PKG_VERSION")).description(Some(about));
    OpenApiBuilder::new().info(info).paths(paths).components(Some(components.build())).build()
}

#[rustfmt::skip]
const PARAMETERS: &[(&str, &str)] = &[
    ("control", "A control's id, in any case"),
    ("correction", "A correction's id, such as COR-17"),
    ("cde", "A critical data element's id"),
    ("dataset", "In a search, part of a dataset's name; in sealing, the dataset of checks that name none"),
    ("check", "Part of a check's name, in any case"),
    ("period", "2026-Q3, 2026-09, 2026 or 2026-07-01..2026-09-30, in the control's time zone and the fiscal calendar"),
    ("process", "A control's process, in any case"),
    ("key", "yes for key controls, no for non-key ones"),
    ("assertion", "One of a control's assertions, in any case"),
    ("nature", "A control's nature, in any case"),
    ("risk", "Words in one of a control's risks"),
    ("description", "Words in a control's description"),
    ("group_by", "process, key, assertion, nature or risk"),
    ("result", "pass, fail or exception"),
    ("id", "An evidence id; in a search, a run id too"),
    ("index", "The run's entry in its control's log"),
    ("entry", "An entry of the control's log"),
    ("position", "The attachment's place in the run's list, from 0"),
    ("freeze", "The freeze of an earlier answer, which gives the same population again"),
    ("checkpoint", "The checkpoint_id of an earlier answer, which gives the same answer again"),
    ("back", "The path that asked for a checkpoint"),
    ("sample", "A sample's id"),
    ("seed", "Any text, chosen after the freeze and new for each period"),
    ("confidence", "In percent: 95 unless told"),
    ("tolerable", "The tolerable deviation rate in percent: 5 unless told"),
    ("expected", "The expected deviation rate in percent: 0 unless told"),
    ("population", "The number of items, for the finite-population size"),
    ("size", "The number of items tested; in an export, for each control, or by_frequency; in a graph, how many inputs, readers and checks to follow: 12 each unless told, 192 at most"),
    ("job", "An Audit Envelope's job_id"),
    ("envelope_time", "An Audit Envelope's timestamp_utc, as it is written there"),
    ("prompt_version", "An Audit Envelope's prompt_version"),
    ("parent", "An Audit Envelope's parent_invocation"),
    ("hash", "sha256:… of what a job read or made, or a check read; several with commas between"),
    ("output_hash", "sha256:… of what a job made, with or without its envelope"),
    ("deviations", "The number of deviations among them"),
    ("basis", "What sized the sample: binomial, finite, table or own. By default finite if the population is given, else binomial"),
    ("cursor", "The next_cursor of the page before"),
    ("limit", "Items on a page: 50 unless told, 1000 at most"),
    ("since", "Sizes of earlier checkpoints of this log, with commas between; each gets a consistency proof"),
    ("catalog_sizes", "Sizes of earlier checkpoints of the catalog; the last heads below each are opened"),
    ("at", "The run's start, for a file that has no time of its own"),
    ("for", "A time in the slot that the run was scheduled for"),
    ("source", "The source's name"),
    ("engine", "The engine of a crash"),
    ("engine_version", "The engine's version, where the file lacks it"),
    ("run_id", "The run's id"),
    ("runner", "Who or what started the run"),
    ("change_reason", "Why the rules changed; sealed with the next two, if the run shows a change"),
    ("change_ticket", "The change's ticket"),
    ("change_approver", "Who approved the change"),
    ("git_sha", "The commit of the rules"),
    ("environment", "A run outside production fills no slot"),
    ("rule_version", "The rules' version, where the file lacks it"),
    ("snapshot", "[DATASET=]POINTER; may be repeated"),
    ("snapshot_at", "[DATASET=]TIME; may be repeated"),
    ("input_hash", "In a search, sha256:… of any of a job's inputs; in sealing, [DATASET=]sha256:…, which may be repeated"),
    ("error", "Seals a crash; with source, no body is needed"),
    ("ended_at", "When the run ended, where the file gives no duration"),
    ("attach_to", "The control, among a file's several, that gets what is attached; may be repeated"),
    ("dry_run", "true shows where each check would go, and seals nothing"),
];
