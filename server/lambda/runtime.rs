//! Lambda's runtime API, version 2018-06-01.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tickmark_archive::http;

const TIMEOUT: Duration = Duration::from_secs(60);
/// By this status Lambda tells a runtime to exit.
const CONTAINER_ERROR: u16 = 500;

pub struct RuntimeApi {
    agent: ureq::Agent,
    url: String,
}

impl RuntimeApi {
    pub fn new(address: &str) -> Self {
        Self { agent: http::agent(TIMEOUT), url: format!("http://{address}/2018-06-01/runtime") }
    }

    /// The next invocation's id and event. The process is frozen in this call for any length of time.
    pub fn next(&self) -> Result<(String, Vec<u8>)> {
        let request = self.agent.get(format!("{}/invocation/next", self.url));
        let response = request.config().proxy(None).timeout_global(None).build().call();
        let header = response.as_ref().ok().and_then(|it| it.headers().get("lambda-runtime-aws-request-id"));
        let id = header.and_then(|id| id.to_str().ok()).map(String::from);
        let (status, event) = http::answer(response).context("Lambda's runtime API does not answer")?;
        ensure!(status == 200, "Lambda's runtime API answered with status {status}");
        Ok((id.context("Lambda's runtime API sent an event without an id")?, event))
    }

    /// An error makes Lambda try an S3 event or a scheduled one again.
    pub fn answer(&self, id: &str, outcome: &Result<Value>) -> Result<()> {
        match outcome {
            Ok(answer) => self.post(&format!("invocation/{id}/response"), answer),
            Err(error) => self.post(&format!("invocation/{id}/error"), &failure("Tickmark.Failed", error)),
        }
    }

    pub fn cannot_start(&self, error: &anyhow::Error) -> Result<()> {
        self.post("init/error", &failure("Runtime.ConfigInvalid", error))
    }

    fn post(&self, path: &str, body: &Value) -> Result<()> {
        let request = self.agent.post(format!("{}/{path}", self.url)).content_type("application/json");
        let response = request.config().proxy(None).build().send(body.to_string());
        let (status, _) = http::answer(response).context("Lambda's runtime API does not answer")?;
        ensure!(status != CONTAINER_ERROR, "Lambda's runtime API failed");
        if status >= 300 {
            tracing::error!(status, "Lambda refused the answer");
        }
        Ok(())
    }
}

fn failure(kind: &str, error: &anyhow::Error) -> Value {
    json!({ "errorType": kind, "errorMessage": format!("{error:#}") })
}
