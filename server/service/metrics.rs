//! The probes. Anyone may ask, so they hold only our own constants: no control or person.

use std::{sync::Arc, time::Instant};

use axum::{
    Extension, Json,
    extract::{MatchedPath, Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use prometheus_client::{
    encoding::{EncodeLabelSet, text::encode},
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::ConstGauge,
        histogram::Histogram,
        info::Info,
    },
    registry::Registry,
};
use serde::Serialize;
use tickmark_app::http::{Problem, Result, Route};
use tickmark_audit::{Library, health::Ages};
use tickmark_emitter::SealedRun;
use utoipa::ToSchema;

use super::probes::Look;
use crate::supervisor::Supervisor;

/// Seconds: from a probe to a large bundle.
const BUCKETS: [f64; 12] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 60.0];
/// What proxies log when the caller leaves before the answer.
const CALLER_LEFT: u16 = 499;
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/healthz", alive).probe().about("Whether the process runs", &[]).giving::<Health>(),
        Route::get("/readyz", ready)
            .probe()
            .about("Whether the archive and the keys answer, and all background work runs", &[])
            .giving::<Health>(),
        Route::get("/metrics", show).probe().about("Counters and ages, for Prometheus", &[]).giving_bytes(OPEN_METRICS),
    ]
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Asked {
    method: &'static str,
    /// The pattern, never the address: that can hold a sign-in link, or show an auditor's selection.
    route: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Answered {
    method: &'static str,
    route: String,
    status: u16,
}

pub struct Metrics {
    library: Arc<Library>,
    supervisor: Supervisor,
    readable: Look<()>,
    ages: Look<Ages>,
    keys: Look<()>,
    logs_requests: bool,
    requests: Family<Answered, Counter>,
    durations: Family<Asked, Histogram, fn() -> Histogram>,
    runs: Counter,
    records: Counter,
    pub seal_failures: Counter,
    pub upkeep_failures: Counter,
}

impl Metrics {
    pub fn new(library: Arc<Library>, supervisor: Supervisor, logs_requests: bool) -> Self {
        let [runs, records, seal_failures, upkeep_failures] = [(); 4].map(|()| Counter::default());
        let (requests, durations) =
            (Family::default(), Family::new_with_constructor((|| Histogram::new(BUCKETS)) as _));
        Self {
            readable: Look::at_archive(&library, Library::check_ready),
            ages: Look::at_archive(&library, Library::ages),
            keys: Look::at_keys(&library, Library::check_keys),
            library,
            supervisor,
            logs_requests,
            requests,
            durations,
            runs,
            records,
            seal_failures,
            upkeep_failures,
        }
    }

    pub fn count(&self, run: &SealedRun) {
        if run.new {
            self.runs.inc();
            self.records.inc_by(run.evidence_ids.len() as u64);
        }
    }

    async fn registry(&self) -> Registry {
        let (ages, keys) = tokio::join!(self.ages.take(), self.keys.take());
        let (mut all, tasks) = (Registry::with_prefix("tickmark"), self.supervisor.tasks());
        all.register("build", "The release", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
        all.register("http_requests", "Requests, by their route's pattern", self.requests.clone());
        all.register("http_request_duration_seconds", "Time until the answer began", self.durations.clone());
        let mut counter = |name, help, count: u64| all.register(name, help, ConstCounter::new(count));
        counter("runs_sealed", "New runs that this process sealed", self.runs.get());
        counter("records_sealed", "The records of those runs", self.records.get());
        counter("seal_failures", "Valid runs that could not be sealed", self.seal_failures.get());
        counter("trail_failures", "Answers withheld as the trail failed", self.library.trail_failures());
        counter("upkeep_failures", "Rounds of upkeep that failed", self.upkeep_failures.get());
        counter("task_deaths", "Times that a background task died", tasks.values().map(|it| it.deaths).sum());
        let mut gauge = |name, help, value: i64| all.register(name, help, ConstGauge::new(value));
        gauge("archive_up", "Whether the catalog was just read and is sound", ages.is_ok().into());
        gauge("keys_up", "Whether KMS just answered, if keys are there", keys.is_ok().into());
        if let Ok(ages) = ages {
            gauge("heads_age_seconds", "Since the heads were pinned", ages.heads_seconds);
            gauge("verification_age_seconds", "Since the last one, whole or of a share", ages.verification_seconds);
            gauge("verification_coverage_age_seconds", "Since every part was checked", ages.coverage_seconds);
            gauge("records_key_age_days", "Since it was named", ages.records_key_days);
            gauge("witnesses", "How many are listed", ages.witnesses as i64);
            gauge("witness_refusals", "Those that stand, of removed witnesses too", ages.refusals as i64);
            gauge("witness_wait_seconds", "Since the oldest entry that one has not cosigned", ages.unwitnessed_seconds);
            if let Some((findings, unchecked)) = ages.verified {
                gauge("verification_findings", "What it found", findings.cast_signed());
                gauge("verification_unchecked", "What it could not check", unchecked.cast_signed());
            }
        }
        all
    }
}

/// A request under way. It is counted and logged when dropped, which happens too if the caller leaves.
struct Timed {
    metrics: Arc<Metrics>,
    labels: Answered,
    started: Instant,
}

impl Drop for Timed {
    fn drop(&mut self) {
        let (Answered { method, route, status }, took) = (self.labels.clone(), self.started.elapsed());
        if self.metrics.logs_requests {
            tracing::info!(method, route, status, duration_ms = took.as_micros() as f64 / 1000.0, "request");
        }
        self.metrics.requests.get_or_create(&self.labels).inc();
        self.metrics.durations.get_or_create(&Asked { method, route }).observe(took.as_secs_f64());
    }
}

pub async fn timed(State(metrics): State<Arc<Metrics>>, request: Request, next: Next) -> Response {
    let method = ["GET", "HEAD", "POST"].into_iter().find(|known| *known == request.method()).unwrap_or("other");
    let route = request.extensions().get().map_or("(unknown)", MatchedPath::as_str).into();
    let mut timed = Timed { metrics, labels: Answered { method, route, status: CALLER_LEFT }, started: Instant::now() };
    let response = next.run(request).await;
    timed.labels.status = response.status().as_u16();
    response
}

#[derive(Serialize, ToSchema)]
struct Health {
    /// Always `ok`.
    status: &'static str,
}

async fn alive() -> Json<Health> {
    Json(Health { status: "ok" })
}

async fn ready(Extension(metrics): Extension<Arc<Metrics>>) -> Result<Json<Health>> {
    let (readable, keys) = tokio::join!(metrics.readable.take(), metrics.keys.take());
    // Reading the archive may wait for a key too, so the keys' fault is the likelier cause.
    keys.and(readable)?;
    match &metrics.supervisor.down()[..] {
        [] => Ok(alive().await),
        down => Err(Problem::Unavailable(format!(
            "a task has died, and waits to start again: {}; see the log",
            down.join(", ")
        ))),
    }
}

/// Answers while the archive is down too, when the counters matter most.
async fn show(Extension(metrics): Extension<Arc<Metrics>>) -> Result<impl IntoResponse> {
    let (registry, mut text) = (metrics.registry().await, String::new());
    encode(&mut text, &registry).map_err(|cause| Problem::unavailable("the server failed", cause))?;
    Ok(([("content-type", OPEN_METRICS)], text))
}
