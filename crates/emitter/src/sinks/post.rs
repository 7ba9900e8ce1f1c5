//! The sinks that take a POST. No error repeats an address or an answer's body, as either may hold a secret.

use std::{io::Read, time::Duration};

use serde_json::Value;
use tickmark_archive::http::{self, Endpoint};
use ureq::Agent;

use super::{
    Blame, Failure, Sender,
    alert::Alert,
    settings::{OpenLineage, PagerDuty, Slack},
};

const PAGERDUTY: &str = "https://events.pagerduty.com/v2/enqueue";
/// How services say that the key is wrong, in lower case and with spaces for `_` and `-`.
const OF_THE_KEY: [&str; 9] = [
    "routing key",
    "integration key",
    "api key",
    "invalid key",
    "invalid token",
    "invalid auth",
    "unauthorized",
    "no service",
    "no team",
];
/// Enough for any such answer.
const ANSWER_BYTES: u64 = 2048;

/// Each request sets its own time limit.
fn agent() -> Agent {
    http::agent(Duration::ZERO)
}

pub fn openlineage(settings: OpenLineage) -> Sender<Value> {
    let (agent, given) = (agent(), settings.url.as_str());
    let url = if given.matches('/').count() > 2 { given.into() } else { format!("{given}/api/v1/lineage") };
    Box::new(move |event, timeout| {
        let key = settings.api_key_env.as_ref().map(|variable| variable.read()).transpose()?;
        post(&agent, &url, key.as_deref(), event, timeout, |status, _| status == 422)
    })
}

pub fn slack(settings: Slack) -> Sender<Alert> {
    let agent = agent();
    Box::new(move |alert, timeout| {
        let url = Endpoint::try_from(settings.webhook_env.read()?).map_err(|why| Failure::Later(why.into(), None))?;
        // Slack answers a wrong address with 403, 404 or 410.
        post(&agent, url.as_str(), None, &alert.for_slack(), timeout, |_, _| true)
    })
}

pub fn pagerduty(settings: PagerDuty) -> Sender<Alert> {
    let agent = agent();
    Box::new(move |alert, timeout| {
        let url = settings.url.as_ref().map_or(PAGERDUTY, Endpoint::as_str);
        let event = alert.for_pagerduty(&settings.routing_key_env.read()?);
        post(&agent, url, None, &event, timeout, |_, answer| answer.contains("invalid event"))
    })
}

/// `is_of_message` says whether this service blames the message by a status and an answer that names no key.
fn post(
    agent: &Agent,
    url: &str,
    bearer: Option<&str>,
    body: &Value,
    timeout: Duration,
    is_of_message: fn(u16, &str) -> bool,
) -> Result<(), Failure> {
    let request = agent.post(url).config().timeout_global(Some(timeout)).build().content_type("application/json");
    let request = bearer.into_iter().fold(request, |it, key| it.header("authorization", format!("Bearer {key}")));
    let response = request.send(body.to_string()).map_err(|cause| {
        let why = match cause {
            ureq::Error::Timeout(_) => "it did not answer in time".into(),
            ureq::Error::Io(cause) => format!("it cannot be reached: {cause}"),
            _ => "it cannot be reached; check its address, certificate and key".into(),
        };
        Failure::Later(why, None)
    })?;
    let asked = response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
    match response.status().as_u16() {
        200..300 => Ok(()),
        413 => Err(Failure::Refused("it refused the message with status 413, as too large".into(), Blame::Message)),
        status @ (400 | 422) => {
            let mut answer = Vec::new();
            let is_read = response.into_body().into_reader().take(ANSWER_BYTES).read_to_end(&mut answer).is_ok();
            let answer = String::from_utf8_lossy(&answer).to_lowercase().replace(['_', '-'], " ");
            let why = format!("it refused the message with status {status}");
            Err(if OF_THE_KEY.iter().any(|it| answer.contains(it)) {
                Failure::Refused(format!("it refused the key with status {status}; check its key"), Blame::Key)
            } else if is_read && is_of_message(status, &answer) {
                Failure::Refused(why, Blame::Message)
            } else {
                Failure::Refused(why + "; check its address and key", Blame::Unknown)
            })
        }
        status @ (429 | 500..) => Err(Failure::Later(format!("it is busy or down (status {status})"), asked)),
        status => Err(Failure::Later(format!("it answered with status {status}; check its address and key"), None)),
    }
}
