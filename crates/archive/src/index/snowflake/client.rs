//! Snowflake's SQL API v2: one statement a request, with bound values.
//!
//! `POST /api/v2/statements` answers 200 with the first partition of rows, or 202 with a handle to ask about.
//! `GET /api/v2/statements/{handle}?partition=N` gives the later partitions, gzipped.

use std::{
    io::Read,
    sync::{Arc, Mutex, OnceLock},
    thread,
    time::{Duration, Instant},
};

use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::Request;

use super::{Identifier, SnowflakeSettings, token::Token};
use crate::{Error, Result, deadline, http, locked};

/// Rides out throttling and a lost connection. After a longer outage the index catches up from the logs.
const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// After one statement has waited in vain, others fail at once for this long, so that waits do not add up.
const REST: Duration = Duration::from_secs(30);
/// With JSON's escapes, this stays within the 2,000 characters of a query tag.
const PERSON_CHARS: usize = 320;
/// Far above a partition's size.
const MAX_UNZIPPED: u64 = 1 << 30;

pub type Cells = Vec<Option<String>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Answer {
    message: String,
    code: String,
    statement_handle: String,
    result_set_meta_data: Option<Metadata>,
    data: Vec<Cells>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    num_rows: usize,
    partition_info: Option<Vec<Value>>,
}

struct Shared {
    settings: SnowflakeSettings,
    agent: ureq::Agent,
    token: Token,
    timed_out: Mutex<Option<Instant>>,
    /// Set once it has refused a request for naming `autocommit`.
    refuses_autocommit: OnceLock<()>,
}

/// Clones share the token and the connections.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    role: Option<Identifier>,
    person: Option<String>,
    timeout: Duration,
}

impl Client {
    /// Reads no key and calls nobody yet, so that a fault in either fails only what needs the index.
    pub fn new(settings: &SnowflakeSettings) -> Self {
        let timeout = Duration::from_secs(settings.timeout_seconds.max(1).into());
        let (agent, token) = (http::agent(timeout), Token::default());
        let shared = Shared {
            settings: settings.clone(),
            agent,
            token,
            timed_out: Mutex::default(),
            refuses_autocommit: OnceLock::new(),
        };
        Self { shared: Arc::new(shared), role: settings.role.clone(), person: None, timeout }
    }

    pub fn settings(&self) -> &SnowflakeSettings {
        &self.shared.settings
    }

    /// Names `person` in each query's tag. They wait for the answer, so no statement takes longer than a request may.
    pub fn for_person(&self, person: &str) -> Self {
        Self { person: Some(person.chars().take(PERSON_CHARS).collect()), ..self.within(deadline::CALLS_WITHIN) }
    }

    /// In that role, if there is one.
    pub fn in_role(&self, role: Option<&Identifier>) -> Self {
        Self { role: role.or(self.role.as_ref()).cloned(), ..self.clone() }
    }

    pub fn within(&self, timeout: Duration) -> Self {
        Self { timeout: self.timeout.min(timeout), ..self.clone() }
    }

    /// Whether a statement has just waited in vain.
    pub fn is_resting(&self) -> bool {
        locked(&self.shared.timed_out).is_some_and(|at| at.elapsed() < REST)
    }

    /// All the rows of a statement. Each binding is text or NULL, and takes the place of a `?`.
    pub fn query(&self, sql: &str, bindings: &[Option<&str>]) -> Result<Vec<Cells>> {
        let mut rows = Vec::new();
        self.each_row(sql, bindings, &mut |row| rows.push(row))?;
        Ok(rows)
    }

    /// The same, holding one partition at a time.
    pub fn each_row(&self, sql: &str, bindings: &[Option<&str>], visit: &mut dyn FnMut(Cells)) -> Result<()> {
        self.within(deadline::allow(self.timeout)).run(sql, bindings, visit)
    }

    fn run(&self, sql: &str, bindings: &[Option<&str>], visit: &mut dyn FnMut(Cells)) -> Result<()> {
        if self.is_resting() {
            return Err(Error::Snowflake("did not answer in time a moment ago; try again shortly".into()));
        }
        let deadline = Instant::now() + self.timeout;
        let (mut status, mut answer) = self.submit(sql, bindings, deadline)?;
        let (handle, mut pause) = (format!("/{}", answer.statement_handle), FIRST_PAUSE);
        while status == 202 {
            self.wait(&mut pause, deadline)?;
            (status, answer) = self.send(&handle, None, deadline)?;
        }
        let Some(Metadata { num_rows, partition_info }) = answer.result_set_meta_data else {
            return Err(Error::Snowflake("answered without a result; check url in [snowflake]".into()));
        };
        let mut seen = answer.data.len();
        answer.data.into_iter().for_each(&mut *visit);
        for partition in 1..partition_info.map_or(0, |all| all.len()) {
            let (_, more) = self.send(
                &format!("{handle}?partition={partition}"),
                None,
                Instant::now() + deadline::allow(self.timeout),
            )?;
            seen += more.data.len();
            more.data.into_iter().for_each(&mut *visit);
        }
        // A short answer must not pass for missing rows, nor hide added ones.
        if seen != num_rows {
            return Err(Error::Snowflake(format!("sent {seen} of {num_rows} rows; try again")));
        }
        Ok(())
    }

    /// The API's guide asks each statement to turn AUTOCOMMIT on, but its reference does not list that parameter.
    fn submit(&self, sql: &str, bindings: &[Option<&str>], deadline: Instant) -> Result<(u16, Answer)> {
        let send = |autocommit| {
            self.send(&format!("?requestId={}", request_id()?), Some(&self.body(sql, bindings, autocommit)), deadline)
        };
        let (refuses, names) = (&self.shared.refuses_autocommit, ["autocommit", "parameter"]);
        let autocommit = refuses.get().is_none();
        match send(autocommit) {
            Err(Error::Snowflake(why)) if autocommit && names.iter().any(|it| why.to_lowercase().contains(it)) => {
                send(false).inspect(|_| *refuses.get_or_init(|| ()))
            }
            sent => sent,
        }
    }

    fn body(&self, sql: &str, bindings: &[Option<&str>], autocommit: bool) -> String {
        let settings = self.settings();
        let bind = |(n, value): (usize, _)| (n.to_string(), json!({ "type": "TEXT", "value": value }));
        let tag = json!({ "app": "tickmark", "person": self.person });
        let mut body = json!({
            "statement": sql,
            "bindings": (!bindings.is_empty()).then(|| Value::from_iter((1..).zip(bindings).map(bind))),
            "timeout": self.timeout.as_secs(),
            "database": settings.database,
            "schema": settings.schema,
            "warehouse": settings.warehouse,
            "role": self.role,
            "parameters": { "query_tag": tag.to_string() },
        });
        if autocommit {
            body["parameters"]["autocommit"] = "true".into();
        }
        body.as_object_mut().into_iter().for_each(|members| members.retain(|_, value| !value.is_null()));
        body.to_string()
    }

    fn too_late(&self) -> Error {
        *locked(&self.shared.timed_out) = Some(Instant::now());
        Error::Snowflake(format!("did not answer within {} s; check that the warehouse runs", self.timeout.as_secs()))
    }

    fn wait(&self, pause: &mut Duration, deadline: Instant) -> Result<()> {
        if Instant::now() + *pause >= deadline {
            return Err(self.too_late());
        }
        thread::sleep(std::mem::replace(pause, LONGEST_PAUSE.min(*pause * 2)));
        Ok(())
    }

    /// An answer of status 200 or 202.
    fn send(&self, path: &str, body: Option<&str>, deadline: Instant) -> Result<(u16, Answer)> {
        let (mut attempt, mut pause, mut is_renewed) = (0, FIRST_PAUSE, false);
        loop {
            attempt += 1;
            // With the same request id, this keeps a statement that did arrive from running twice.
            let retry = if attempt > 1 && body.is_some() { "&retry=true" } else { "" };
            let token = self.shared.token.get(self.settings())?;
            let why = match self.send_once(&format!("{path}{retry}"), body, &token, deadline) {
                Ok((status @ (200 | 202), bytes)) => return Ok((status, parse(&bytes)?)),
                Ok((401, _)) if !is_renewed => {
                    self.shared.token.forget();
                    is_renewed = true;
                    continue;
                }
                Ok((status @ (429 | 500..), _)) => format!("is busy or down (status {status}); try again later"),
                Ok((status, bytes)) => return Err(self.refusal(status, &parse(&bytes).unwrap_or_default())),
                Err(ureq::Error::Timeout(_)) => return Err(self.too_late()),
                Err(cause) => format!("cannot be reached ({cause}); check account and url in [snowflake]"),
            };
            if attempt >= ATTEMPTS {
                return Err(Error::Snowflake(why));
            }
            self.wait(&mut pause, deadline)?;
        }
    }

    fn send_once(
        &self,
        path: &str,
        body: Option<&str>,
        token: &str,
        deadline: Instant,
    ) -> Result<(u16, Vec<u8>), ureq::Error> {
        let Shared { settings, agent, .. } = &*self.shared;
        let usual = || format!("https://{}.snowflakecomputing.com", settings.account.replace('_', "-"));
        let url = settings.url.as_ref().map_or_else(usual, |url| url.as_str().into());
        let request = Request::builder()
            .uri(format!("{url}/api/v2/statements{path}"))
            .header("authorization", format!("Bearer {token}"))
            .header("x-snowflake-authorization-token-type", "KEYPAIR_JWT")
            .header("accept", "application/json");
        let left = Some(deadline.saturating_duration_since(Instant::now()));
        http::answer(match body {
            Some(body) => {
                let request = request.method("POST").header("content-type", "application/json").body(body)?;
                agent.run(agent.configure_request(request).timeout_global(left).build())
            }
            None => agent.run(agent.configure_request(request.body(())?).timeout_global(left).build()),
        })
    }

    fn refusal(&self, status: u16, Answer { message, code, .. }: &Answer) -> Error {
        let role = self.role.as_ref().map_or("the user's default role".into(), |role| format!("role {role}"));
        let said = message.split_whitespace().collect::<Vec<_>>().join(" ");
        Error::Snowflake(match status {
            401 => format!(
                "refused the sign-in ({said}); check account, user, the user's RSA_PUBLIC_KEY and this machine's clock"
            ),
            408 => "ran out of time for a statement; raise timeout_seconds in [snowflake]".into(),
            422 => format!(
                "refused a statement of {role} ({code} {said}); `tickmark index ddl` prints the tables and grants"
            ),
            _ => format!("answered with status {status} {said}; check account, url and role in [snowflake]"),
        })
    }
}

fn parse(bytes: &[u8]) -> Result<Answer> {
    let garbled =
        |cause: &dyn std::fmt::Display| Error::Snowflake(format!("sent what is no answer of its SQL API: {cause}"));
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return serde_json::from_slice(bytes).map_err(|cause| garbled(&cause));
    }
    let mut plain = Vec::new();
    flate2::read::MultiGzDecoder::new(bytes).take(MAX_UNZIPPED).read_to_end(&mut plain).map_err(|it| garbled(&it))?;
    serde_json::from_slice(&plain).map_err(|cause| garbled(&cause))
}

/// A version 4 UUID.
fn request_id() -> Result<String> {
    let hex = hex::encode(crate::random()?.0);
    Ok(format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30]))
}
