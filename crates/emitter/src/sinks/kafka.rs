//! OpenLineage events on a Kafka topic, keyed as OpenLineage's own transport keys them.

use std::{error::Error, sync::Arc};

use rskafka::{
    chrono::DateTime,
    client::{
        ClientBuilder, Credentials, SaslConfig,
        error::{Error as KafkaError, ProtocolError},
        partition::{Compression, PartitionClient, UnknownTopicHandling},
    },
    record::Record,
};
use rustls_platform_verifier::BuilderVerifierExt;
use serde_json::Value;
use tickmark_archive::{Clock, runtime::wait};
use tickmark_evidence::{Digest, Time};
use tracing::{instrument::WithSubscriber, subscriber::NoSubscriber};

use super::{
    Failure, Sender,
    settings::{Kafka, Mechanism},
};

const TOPIC: &str = "openlineage.runs";

type Partitions = Arc<Vec<PartitionClient>>;

fn later(cause: impl std::fmt::Display) -> Failure {
    Failure::Later(cause.to_string(), None)
}

pub fn sender(settings: Kafka, clock: Clock) -> Sender<Value> {
    let mut connected: Option<Partitions> = None;
    Box::new(move |event, timeout| {
        let [namespace, name] = ["namespace", "name"].map(|member| event["job"][member].as_str().unwrap_or_default());
        let (key, value) = (format!("run:{namespace}/{name}"), event.to_string());
        // A failure drops the connections, and the next try makes new ones.
        let (known, settings, now) = (connected.take(), settings.clone(), clock.now());
        let work = async move {
            let partitions = match known {
                Some(partitions) => partitions,
                None => connect(settings).await?,
            };
            produce(&partitions, key, value, now).await.map(|()| partitions)
        };
        // The client retries by itself for ever, and logs each step.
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

async fn connect(settings: Kafka) -> Result<Partitions, Failure> {
    let mut builder = ClientBuilder::new(settings.brokers).client_id("tickmark");
    if settings.tls {
        builder = builder.tls_config(Arc::new(tls().map_err(later)?));
    }
    if let Some(sasl) = settings.sasl {
        let credentials = Credentials::new(sasl.user, sasl.password_env.read()?);
        builder = builder.sasl_config(match sasl.mechanism {
            Mechanism::Plain if !settings.tls => return Err(later("PLAIN would show the password; set tls = true")),
            Mechanism::Plain => SaslConfig::Plain(credentials),
            Mechanism::Scram256 => SaslConfig::ScramSha256(credentials),
            Mechanism::Scram512 => SaslConfig::ScramSha512(credentials),
        });
    }
    let (client, topic) = (builder.build().await.map_err(later)?, settings.topic.as_deref().unwrap_or(TOPIC));
    // Asking for the topic makes it, where the cluster allows that.
    let mut partitions = vec![client.partition_client(topic, 0, UnknownTopicHandling::Retry).await.map_err(later)?];
    let listed = client.list_topics().await.map_err(later)?.into_iter().find(|it| it.name == topic);
    for number in listed.map(|it| it.partitions).unwrap_or_default().into_iter().skip(1) {
        partitions.push(client.partition_client(topic, number, UnknownTopicHandling::Retry).await.map_err(later)?);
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
        Err(KafkaError::ServerError { protocol_error: ProtocolError::MessageTooLarge, .. }) => {
            Err(Failure::Refused("it is larger than the topic's max.message.bytes".into()))
        }
        Err(cause) => Err(later(cause)),
    }
}
