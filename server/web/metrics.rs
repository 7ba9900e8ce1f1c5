//! `/metrics`, in Prometheus's text format. Anyone may ask, so labels hold only our own constants: no control or person.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use axum::http::{Method, StatusCode};
use tickmark_archive::{Purpose, locked};
use tickmark_emitter::SealedRun;
use tickmark_evidence::Time;

use super::{Portal, Reply, Request, Result};

/// Seconds: from a probe to a large bundle.
const BUCKETS: [f64; 12] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 60.0];
/// What proxies log when the caller leaves before the answer.
const CALLER_LEFT: u16 = 499;

pub struct Counter {
    name: &'static str,
    help: &'static str,
    count: AtomicU64,
}

impl Counter {
    const fn new(name: &'static str, help: &'static str) -> Self {
        Self { name, help, count: AtomicU64::new(0) }
    }

    pub fn add(&self, count: usize) {
        self.count.fetch_add(count as u64, Relaxed);
    }
}

static RUNS: Counter = Counter::new("runs_sealed_total", "New runs that this process sealed.");
static RECORDS: Counter = Counter::new("records_sealed_total", "The records of those runs.");
pub static SEAL_FAILURES: Counter = Counter::new("seal_failures_total", "Valid runs that could not be sealed.");
pub static TRAIL_FAILURES: Counter = Counter::new("trail_failures_total", "Answers withheld as the trail failed.");
pub static UPKEEP_FAILURES: Counter = Counter::new("upkeep_failures_total", "Rounds of upkeep that failed.");

pub fn count_sealed(outcome: &Result<SealedRun, String>) {
    match outcome {
        Ok(run) if run.new => {
            RUNS.add(1);
            RECORDS.add(run.evidence_ids.len());
        }
        Ok(_) => {}
        Err(_) => SEAL_FAILURES.add(1),
    }
}

#[derive(Default)]
struct Served {
    by_status: BTreeMap<u16, u64>,
    /// How many took at most each of [`BUCKETS`].
    within: [u64; BUCKETS.len()],
    seconds: f64,
}

/// By method and route.
static SERVED: Mutex<BTreeMap<(&str, &str), Served>> = Mutex::new(BTreeMap::new());

/// A request under way. It is counted and logged when dropped, which happens too if the caller leaves.
pub struct Timed {
    method: &'static str,
    /// The pattern, never the address: that can hold a sign-in link, or show an auditor's selection.
    route: &'static str,
    started: Instant,
    status: u16,
    is_logged: bool,
}

impl Timed {
    pub fn start(method: &Method, route: &'static str, is_logged: bool) -> Self {
        let method = ["GET", "HEAD", "POST"].into_iter().find(|known| *known == method.as_str()).unwrap_or("other");
        Self { method, route, started: Instant::now(), status: CALLER_LEFT, is_logged }
    }

    pub fn answered(mut self, status: StatusCode) {
        self.status = status.as_u16();
    }
}

impl Drop for Timed {
    fn drop(&mut self) {
        let (method, route, status, took) = (self.method, self.route, self.status, self.started.elapsed());
        if self.is_logged {
            tracing::info!(method, route, status, duration_ms = took.as_micros() as f64 / 1000.0, "request");
        }
        let mut all = locked(&SERVED);
        let served = all.entry((method, route)).or_default();
        *served.by_status.entry(status).or_default() += 1;
        served.seconds += took.as_secs_f64();
        for (count, bound) in served.within.iter_mut().zip(BUCKETS) {
            *count += u64::from(took.as_secs_f64() <= bound);
        }
    }
}

/// Each sample is what follows the name on its line.
fn family(name: &str, kind: &str, help: &str, samples: impl IntoIterator<Item = String>) -> String {
    let head = format!("# HELP tickmark_{name} {help}\n# TYPE tickmark_{name} {kind}\n");
    samples.into_iter().fold(head, |text, sample| text + &format!("tickmark_{name}{sample}\n"))
}

fn gauge(name: &str, help: &str, value: i64) -> String {
    family(name, "gauge", help, [format!(" {value}")])
}

fn requests() -> String {
    let (mut counts, mut times) = (Vec::new(), Vec::new());
    for ((method, route), served) in locked(&SERVED).iter() {
        let (labels, all) = (format!("method=\"{method}\",route=\"{route}\""), served.by_status.values().sum::<u64>());
        counts.extend(served.by_status.iter().map(|(status, n)| format!("{{{labels},status=\"{status}\"}} {n}")));
        times.extend(BUCKETS.iter().zip(served.within).map(|(le, n)| format!("_bucket{{{labels},le=\"{le}\"}} {n}")));
        times.push(format!("_bucket{{{labels},le=\"+Inf\"}} {all}"));
        times.extend([format!("_sum{{{labels}}} {}", served.seconds), format!("_count{{{labels}}} {all}")]);
    }
    family("http_requests_total", "counter", "Requests, by their route's pattern.", counts)
        + &family("http_request_duration_seconds", "histogram", "Time until the answer began.", times)
}

/// Read from the catalog, so every process gives the same. What was never done is as old as the archive.
fn archive(portal: &Portal) -> tickmark_archive::Result<String> {
    let (catalog, now) = (portal.archive.catalog()?, portal.clock.now());
    let age = |time: Option<Time>| now.second() - time.unwrap_or(catalog.key_history()[0].sealed_at).second();
    let last = catalog.verifications(catalog.head.size)?.pop();
    let mut text =
        gauge("heads_age_seconds", "Since the heads were pinned.", age(catalog.last_heads().map(|it| it.at)));
    text +=
        &gauge("verification_age_seconds", "Since the last sealed verification.", age(last.as_ref().map(|it| it.at)));
    text += &gauge("records_key_age_days", "Since it was named.", Purpose::Records.key_age(&catalog, now));
    if let Some(last) = last {
        text += &gauge("verification_findings", "What it found.", last.findings.cast_signed());
        text += &gauge("verification_unchecked", "What it could not check.", last.unchecked.cast_signed());
    }
    Ok(text)
}

/// Answers while the archive is down too, when the counters matter most.
pub fn show(portal: &Portal, _: &Request) -> Result<Reply> {
    let version = format!("{{version=\"{}\"}} 1", env!("CARGO_PKG_VERSION"));
    let mut text = family("build_info", "gauge", "The release.", [version]) + &requests();
    for counter in [&RUNS, &RECORDS, &SEAL_FAILURES, &TRAIL_FAILURES, &UPKEEP_FAILURES] {
        text += &family(counter.name, "counter", counter.help, [format!(" {}", counter.count.load(Relaxed))]);
    }
    let archive = archive(portal);
    text += &gauge("archive_up", "Whether the catalog was just read and is sound.", archive.is_ok().into());
    Ok(Reply::new("text/plain; version=0.0.4; charset=utf-8", text + &archive.unwrap_or_default()))
}
