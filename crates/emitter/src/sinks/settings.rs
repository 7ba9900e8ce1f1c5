//! The `[sinks]` tables of `tickmark.toml`. They name the variables that hold secrets, and hold none themselves.

use serde::Deserialize;
use tickmark_archive::http::Endpoint;

use super::Failure;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SinkSettings {
    /// How often `serve` looks for something to deliver.
    pub every_seconds: u32,
    /// A run that is sealed this long after it ran, or after its slot, is a back-fill.
    pub backfill_after_hours: u32,
    /// OpenLineage's namespace of the jobs, and of the datasets unless they have their own.
    pub namespace: String,
    pub dataset_namespace: Option<String>,
    pub openlineage: Option<OpenLineage>,
    pub kafka: Option<Kafka>,
    pub slack: Option<Slack>,
    pub pagerduty: Option<PagerDuty>,
}

impl Default for SinkSettings {
    fn default() -> Self {
        Self {
            every_seconds: 15,
            backfill_after_hours: 6,
            namespace: "tickmark".into(),
            dataset_namespace: None,
            openlineage: None,
            kafka: None,
            slack: None,
            pagerduty: None,
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OpenLineage {
    /// The server, or the whole address if it has a path.
    pub url: Endpoint,
    pub api_key_env: Option<Variable>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kafka {
    pub brokers: Vec<String>,
    pub topic: Option<String>,
    #[serde(default)]
    pub tls: bool,
    pub sasl: Option<Sasl>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "mechanism", deny_unknown_fields)]
pub enum Sasl {
    #[serde(rename = "PLAIN")]
    Plain(Login),
    #[serde(rename = "SCRAM-SHA-256")]
    Scram256(Login),
    #[serde(rename = "SCRAM-SHA-512")]
    Scram512(Login),
    #[serde(rename = "AWS_MSK_IAM")]
    MskIam {},
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Login {
    pub user: String,
    pub password_env: Variable,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Slack {
    pub webhook_env: Variable,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PagerDuty {
    pub routing_key_env: Variable,
    /// For accounts in the EU.
    pub url: Option<Endpoint>,
}

/// The name of an environment variable.
#[derive(Debug, Clone, Deserialize)]
pub struct Variable(String);

impl Variable {
    pub(super) fn read(&self) -> Result<String, Failure> {
        let value = std::env::var(&self.0).ok().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
        // The secret itself may have been pasted here by mistake, so only what looks like a name is repeated.
        let is_name = self.0.contains('_') && self.0.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
        let name = if is_name { &self.0 } else { "that its setting names" };
        value.ok_or_else(|| Failure::Later(format!("the environment variable {name} is not set"), None))
    }
}
