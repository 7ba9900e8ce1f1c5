//! OpenLineage events on a Kafka topic, keyed as OpenLineage's own transport keys them.

use std::{error::Error, sync::Arc, time::Duration};

use rskafka::{
    BackoffConfig,
    chrono::DateTime,
    client::{
        ClientBuilder, Credentials, OauthBearerCredentials, SaslConfig,
        error::{Error as KafkaError, ProtocolError},
        partition::{Compression, PartitionClient, UnknownTopicHandling},
    },
    record::Record,
};
use rustls_platform_verifier::BuilderVerifierExt;
use serde_json::Value;
use tickmark_archive::{Clock, msk, runtime::wait};
use tickmark_evidence::{Digest, Time};
use tracing::{instrument::WithSubscriber, subscriber::NoSubscriber};

use super::{
    Blame, Failure, Sender,
    settings::{Kafka, Login, Sasl},
};

const TOPIC: &str = "openlineage.runs";
/// Without it the client retries for ever, and never says why.
const RETRY_FOR: Duration = Duration::from_secs(1);
/// The client gives a failed connection's cause only as text. The first that it holds says what to tell.
const CAUSES: [(&str, &str); 8] = [
    ("UnsupportedSaslMechanism", "it does not offer this sign-in; check sasl.mechanism"),
    ("IllegalSaslState", "it asks for no sign-in at this port; check brokers and sasl"),
    ("Sasl handshake failed: Request error", "it broke off the sign-in; check sasl and tls"),
    ("Sasl handshake failed", "it refused the sign-in; check the user and password, or the IAM policy"),
    ("AuthorizationFailed", "it does not let this user write to the topic; check its ACL or IAM policy"),
    ("UnknownTopicOrPartition", "it has no such topic; make it, or check topic"),
    ("InvalidTopic", "it does not take the topic's name; check topic"),
    ("certificate", "its certificate is not trusted; check brokers, and this machine's authorities"),
];

type Partitions = Arc<Vec<PartitionClient>>;

fn later(cause: impl std::fmt::Display) -> Failure {
    Failure::Later(cause.to_string(), None)
}

/// The cause of a failed sign-in is not repeated, as it may quote the password.
fn explained(cause: KafkaError) -> Failure {
    let text = cause.to_string();
    match CAUSES.iter().find(|(mark, _)| text.contains(mark)) {
        Some((_, words)) => later(words),
        None => later(format!("no broker took it; check brokers, tls and sasl: {text}")),
    }
}

pub fn sender(settings: Kafka, clock: Clock) -> Sender<Value> {
    let mut connected: Option<Partitions> = None;
    Box::new(move |event, timeout| {
        let [namespace, name] = ["namespace", "name"].map(|member| event["job"][member].as_str().unwrap_or_default());
        let (key, value) = (format!("run:{namespace}/{name}"), event.to_string());
        // A failure drops the connections, and the next try makes new ones.
        let (known, settings, now) = (connected.take(), settings.clone(), clock.now());
        let sasl = settings.sasl.as_ref().filter(|_| known.is_none());
        let sasl = sasl.map(|it| sign_in(it, &settings, now, timeout)).transpose()?;
        let work = async move {
            let partitions = match known {
                Some(partitions) => partitions,
                None => connect(settings, sasl).await?,
            };
            produce(&partitions, key, value, now).await.map(|()| partitions)
        };
        // The client logs each step.
        let work = work.with_subscriber(NoSubscriber::default());
        let outcome = wait(async move { tokio::time::timeout(timeout, work).await }).map_err(later)?;
        connected = Some(outcome.map_err(|_| later("no broker answered in time; check brokers, tls and the topic"))??);
        Ok(())
    })
}

fn tls() -> Result<rustls::ClientConfig, Box<dyn Error>> {
    let builder = rustls::ClientConfig::builder_with_provider(tickmark_archive::http::crypto());
    Ok(builder.with_safe_default_protocol_versions()?.with_platform_verifier()?.with_no_client_auth())
}

fn sign_in(sasl: &Sasl, settings: &Kafka, now: Time, timeout: Duration) -> Result<SaslConfig, Failure> {
    let credentials = |it: &Login| it.password_env.read().map(|password| Credentials::new(it.user.clone(), password));
    Ok(match sasl {
        Sasl::Plain(_) if !settings.tls => return Err(later("PLAIN would show the password; set tls = true")),
        Sasl::MskIam {} if !settings.tls => return Err(later("AWS_MSK_IAM would show its token; set tls = true")),
        Sasl::Plain(login) => SaslConfig::Plain(credentials(login)?),
        Sasl::Scram256(login) => SaslConfig::ScramSha256(credentials(login)?),
        Sasl::Scram512(login) => SaslConfig::ScramSha512(credentials(login)?),
        Sasl::MskIam {} => {
            // One serves every broker. Once it has expired a new connection fails, and the next try makes another.
            let token = msk::token(&settings.brokers, now, timeout)
                .map_err(|cause| later(format!("AWS_MSK_IAM needs AWS credentials and a region: {cause}")))?;
            SaslConfig::Oauthbearer(OauthBearerCredentials {
                callback: Arc::new(move || Box::pin(std::future::ready(Ok(token.clone())))),
                authz_id: None,
                bearer_kvs: Vec::new(),
            })
        }
    })
}

async fn connect(settings: Kafka, sasl: Option<SaslConfig>) -> Result<Partitions, Failure> {
    let backoff = BackoffConfig { deadline: Some(RETRY_FOR), base: 2.0, ..BackoffConfig::default() };
    let mut builder = ClientBuilder::new(settings.brokers).client_id("tickmark").backoff_config(backoff);
    if settings.tls {
        builder = builder.tls_config(Arc::new(tls().map_err(|cause| later(format!("TLS cannot be set up: {cause}")))?));
    }
    if let Some(sasl) = sasl {
        builder = builder.sasl_config(sasl);
    }
    let (client, topic) = (builder.build().await.map_err(explained)?, settings.topic.as_deref().unwrap_or(TOPIC));
    // Asking for the topic makes it, where the cluster allows that.
    let mut partitions = vec![client.partition_client(topic, 0, UnknownTopicHandling::Retry).await.map_err(explained)?];
    let listed = client.list_topics().await.map_err(explained)?.into_iter().find(|it| it.name == topic);
    for number in listed.map(|it| it.partitions).unwrap_or_default().into_iter().skip(1) {
        partitions.push(client.partition_client(topic, number, UnknownTopicHandling::Retry).await.map_err(explained)?);
    }
    Ok(Arc::new(partitions))
}

async fn produce(partitions: &[PartitionClient], key: String, value: String, now: Time) -> Result<(), Failure> {
    // One job's events stay in one partition, and so in order.
    let [high, low, ..] = Digest::of(&key).0;
    let partition = &partitions[usize::from(u16::from_be_bytes([high, low])) % partitions.len()];
    // Of sending, or the topic's retention would drop a back-fill at once.
    let timestamp = DateTime::from_timestamp(now.second(), 0).unwrap_or_default();
    let record = Record { key: Some(key.into()), value: Some(value.into()), headers: Default::default(), timestamp };
    match partition.produce(vec![record], Compression::NoCompression).await {
        Ok(_) => Ok(()),
        Err(KafkaError::ServerError {
            protocol_error: ProtocolError::MessageTooLarge | ProtocolError::RecordListTooLarge,
            ..
        }) => Err(Failure::Refused("it is larger than the topic's max.message.bytes".into(), Blame::Message)),
        Err(KafkaError::ServerError { protocol_error: ProtocolError::InvalidRecord, .. }) => {
            Err(Failure::Refused("it found the record invalid".into(), Blame::Unknown))
        }
        Err(cause) => Err(explained(cause)),
    }
}
