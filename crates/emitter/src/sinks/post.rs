//! The sinks that take a POST. No error repeats an address or an answer's body, as either may hold a secret.

use std::time::Duration;

use serde_json::Value;
use tickmark_archive::http::{self, Endpoint};
use ureq::Agent;

use super::{
    Failure, Sender,
    alert::Alert,
    settings::{OpenLineage, PagerDuty, Slack},
};

const PAGERDUTY: &str = "https://events.pagerduty.com/v2/enqueue";

/// Each request sets its own time limit.
fn agent() -> Agent {
    http::agent(Duration::ZERO)
}

pub fn openlineage(settings: OpenLineage) -> Sender<Value> {
    let (agent, given) = (agent(), settings.url.as_str());
    let url = if given.matches('/').count() > 2 { given.into() } else { format!("{given}/api/v1/lineage") };
    Box::new(move |event, timeout| {
        let key = settings.api_key_env.as_ref().map(|variable| variable.read()).transpose()?;
        post(&agent, &url, key.as_deref(), event, timeout)
    })
}

pub fn slack(settings: Slack) -> Sender<Alert> {
    let agent = agent();
    Box::new(move |alert, timeout| {
        let url = Endpoint::try_from(settings.webhook_env.read()?).map_err(|why| Failure::Later(why.into(), None))?;
        post(&agent, url.as_str(), None, &alert.for_slack(), timeout)
    })
}

pub fn pagerduty(settings: PagerDuty) -> Sender<Alert> {
    let agent = agent();
    Box::new(move |alert, timeout| {
        let url = settings.url.as_ref().map_or(PAGERDUTY, Endpoint::as_str);
        post(&agent, url, None, &alert.for_pagerduty(&settings.routing_key_env.read()?), timeout)
    })
}

fn post(agent: &Agent, url: &str, bearer: Option<&str>, body: &Value, timeout: Duration) -> Result<(), Failure> {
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
        status @ (400 | 413 | 422) => Err(Failure::Refused(format!("it refused the message with status {status}"))),
        status @ (429 | 500..) => Err(Failure::Later(format!("it is busy or down (status {status})"), asked)),
        status => Err(Failure::Later(format!("it answered with status {status}; check its address and key"), None)),
    }
}
