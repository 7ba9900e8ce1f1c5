//! This machine's clock, against a source of time and against what is sealed.

use std::{
    net::{ToSocketAddrs, UdpSocket},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use tickmark_archive::{
    Archive, CatalogView, Clock, RESET_ADVICE,
    posture::{Check, Subject},
    random,
    store::S3,
};
use tickmark_evidence::{LogName, Time, time::describe_duration};

use crate::home::Home;

const LIMIT_MS: f64 = 100.0;
const SYNCHRONIZE: &str = "keep the clock in step with chrony or another NTP client, on every emitter and portal";
const NAME_A_SERVER: &str = "name your NTP server as time_server under [doctor] in tickmark.toml";
const SNTP_TRIES: usize = 3;
const SNTP_TIMEOUT: Duration = Duration::from_secs(2);
/// NTP counts from 1900.
const NTP_EPOCH_SECONDS: i128 = 2_208_988_800;

/// How far this clock is ahead, give or take `error`, in milliseconds.
struct Drift {
    ahead: f64,
    error: f64,
}

impl Drift {
    fn is_surely_over(&self) -> bool {
        self.ahead.abs() - self.error > LIMIT_MS
    }

    fn describe(&self, source: &str) -> String {
        let side = if self.ahead < 0.0 { "behind" } else { "ahead of" };
        format!("{:.0} ms (± {:.0}) {side} {source}", self.ahead.abs(), self.error.ceil())
    }
}

pub fn drift(home: &Home) -> Check {
    let it = Subject("clock");
    let over =
        |drift: &Drift, source| it.warning(format!("{}, more than {LIMIT_MS} ms", drift.describe(source)), SYNCHRONIZE);
    match (&home.config.doctor.time_server, &home.bucket) {
        (Some(server), _) => match by_sntp(server) {
            Ok(drift) if drift.is_surely_over() => over(&drift, server),
            Ok(drift) if drift.ahead.abs() + drift.error <= LIMIT_MS => it.ok(drift.describe(server)),
            Ok(drift) => {
                it.unchecked(format!("{}, too rough to judge", drift.describe(server)), "name a nearer server")
            }
            Err(error) => it.unchecked(format!("{server}: {error:#}"), "check time_server, and that UDP reaches it"),
        },
        (None, Some(bucket)) => match by_date_header(bucket) {
            Ok(drift) if drift.is_surely_over() => over(&drift, "S3's Date header"),
            Ok(_) => {
                it.warning("it agrees with S3's Date header, which shows only drift of a second or more", NAME_A_SERVER)
            }
            Err(error) => it.failed(error),
        },
        (None, None) => it.warning("no source of time is named, so drift would go unnoticed", NAME_A_SERVER),
    }
}

fn by_date_header(bucket: &S3) -> Result<Drift> {
    let now = || Clock::exact().as_millisecond() as f64;
    let (before, date, after) = (now(), bucket.date()?.as_millisecond() as f64, now());
    Ok(Drift { ahead: before.midpoint(after) - (date + 500.0), error: (after - before) / 2.0 + 500.0 })
}

/// The first exchange that decides the matter, or else the last.
fn by_sntp(server: &str) -> Result<Drift> {
    let found = server.to_socket_addrs().or_else(|_| (server, 123).to_socket_addrs());
    let address = found.ok().and_then(|mut found| found.next()).context("the name does not resolve")?;
    let socket = UdpSocket::bind(if address.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
    socket.connect(address)?;
    socket.set_read_timeout(Some(SNTP_TIMEOUT))?;
    for _ in 1..SNTP_TRIES {
        match exchange(&socket) {
            Ok(drift) if (drift.ahead.abs() - LIMIT_MS).abs() > drift.error => return Ok(drift),
            _ => {}
        }
    }
    exchange(&socket)
}

/// One request and its answer, as in RFC 4330.
fn exchange(socket: &UdpSocket) -> Result<Drift> {
    // Seconds and their fraction, in 32 bits each. Differences stay right when the seconds wrap, in 2036.
    let now = || (((Clock::exact().as_nanosecond() << 32) / 1_000_000_000) + (NTP_EPOCH_SECONDS << 32)) as u64;
    let between = |from: u64, to: u64| to.wrapping_sub(from) as i64 as f64 * 1000.0 / 2_f64.powi(32);
    let (mut request, mut answer) = ([0; 48], [0; 512]);
    // Version 4, from a client. The server echoes the last field, so a random one pairs the answer with the request.
    request[0] = 0x23;
    request[40..].copy_from_slice(&random()?.0[..8]);
    let sent = now();
    socket.send(&request)?;
    let length = socket.recv(&mut answer).context("it gave no answer")?;
    let back = now();
    ensure!(length >= 48 && answer[0] & 7 == 4 && answer[24..32] == request[40..], "its answer is not to our request");
    ensure!(answer[0] >> 6 != 3 && (1..16).contains(&answer[1]), "it is not synchronized, or refuses to tell the time");
    let (received, replied) =
        (u64::from_be_bytes(answer[32..40].try_into()?), u64::from_be_bytes(answer[40..48].try_into()?));
    Ok(Drift {
        ahead: between(received, sent).midpoint(between(replied, back)),
        error: (between(sent, back) - between(received, replied)).abs() / 2.0,
    })
}

/// Writers never date an entry before the last one, so a clock that is behind makes time stand still in a log.
pub fn sealing(archive: &Archive, catalog: &CatalogView) -> Check {
    let it = Subject("sealing time");
    let is_reset = |next: u64, before| catalog.heads_at(next).is_some_and(|heads| heads.resets(before));
    if (1..).zip(catalog.dates.windows(2)).any(|(next, pair)| pair[1] < pair[0] && !is_reset(next, pair[0])) {
        return it.problem("it goes backwards in the catalog", "run `tickmark verify`, which names the entry");
    }
    match last_sealed(archive, catalog) {
        Err(error) => it.failed(error),
        // Times are whole seconds, and another machine's may have just turned.
        Ok(Some((last, log))) if Clock::default().now().plus(1) < last => {
            let gap = describe_duration(last.second() - Clock::default().now().second());
            let detail = format!(
                "{log} was last sealed at {last}, {gap} ahead of this clock; until then its entries get that time"
            );
            it.problem(detail, format!("{SYNCHRONIZE}; {RESET_ADVICE}"))
        }
        Ok(_) => it.ok("it never goes backwards in the catalog, and no log is ahead of this clock"),
    }
}

fn last_sealed(archive: &Archive, catalog: &CatalogView) -> tickmark_archive::Result<Option<(Time, LogName)>> {
    let mut logs = archive.logs(catalog)?;
    logs.retain(|log| !matches!(log, LogName::Trail(_)));
    logs.insert(LogName::Catalog);
    let last = |log: LogName| {
        let Some((_, snapshot)) = archive.log(log.clone()).snapshot()? else { return Ok(None) };
        let is_reset = archive.is_reset(catalog, &snapshot)?;
        Ok(snapshot.sealed_at().filter(|_| !is_reset).zip(Some(log)))
    };
    Ok(logs.into_par_iter().map(last).collect::<tickmark_archive::Result<Vec<_>>>()?.into_iter().flatten().max())
}
