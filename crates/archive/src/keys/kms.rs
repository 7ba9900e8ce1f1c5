//! Keys in AWS KMS, named by their ARNs. No secret leaves it.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use aws_config::{Region, SdkConfig};
use aws_sdk_kms::{
    Client,
    config::{ConfigBag, Intercept, RuntimeComponents, interceptors::BeforeTransmitInterceptorContextMut},
    error::{BoxError, ProvideErrorMetadata, SdkError},
    primitives::Blob,
    types::{KeySpec, KeyState, KeyUsageType, MacAlgorithmSpec, MessageType, SigningAlgorithmSpec},
};
use tickmark_evidence::{Digest, Time, catalog::SigningKey, checkpoint::PublicKey};

use super::{Keyring, MacChecker, SubmissionKey};
use crate::{Error, Result, locked, runtime};

pub struct Kms {
    config: SdkConfig,
    /// A key answers only in its own region, which need not be the bucket's.
    clients: Mutex<HashMap<Region, Client>>,
    /// When [`Kms::check_signing`] last got a signature.
    signed: Mutex<Option<Instant>>,
}

/// What KMS says of a key.
pub struct Described {
    pub arn: String,
    /// Why it cannot be used now, like `Disabled` or `PendingDeletion`.
    pub unusable: Option<String>,
    pub deleted_at: Option<Time>,
    kind: (Option<KeySpec>, Option<KeyUsageType>),
}

impl Kms {
    pub fn new(config: &SdkConfig) -> Self {
        Self { config: config.clone(), clients: Mutex::default(), signed: Mutex::default() }
    }

    fn client(&self, key: &str) -> Result<Client> {
        let named = key.strip_prefix("arn:").and_then(|rest| rest.split(':').nth(2));
        let region = named.map(|it| Region::new(it.to_owned())).or_else(|| self.config.region().cloned());
        let region = region.ok_or_else(|| Error::Key(format!("set AWS_REGION, or name the key {key} by its ARN")))?;
        let new = |region: &Region| {
            Client::from_conf(aws_sdk_kms::config::Builder::from(&self.config).region(region.clone()).build())
        };
        Ok(locked(&self.clients).entry(region).or_insert_with_key(new).clone())
    }

    /// `key` is an alias, an id or an ARN.
    pub fn describe(&self, key: &str) -> Result<Described> {
        let answer = send("DescribeKey", key, self.client(key)?.describe_key().key_id(key).send())?;
        let it = answer.key_metadata.ok_or_else(|| malformed("DescribeKey", key))?;
        Ok(Described {
            arn: it.arn.filter(|arn| super::is_in_kms(arn)).ok_or_else(|| malformed("DescribeKey", key))?,
            unusable: it.key_state.filter(|state| *state != KeyState::Enabled).map(|state| state.to_string()),
            deleted_at: it.deletion_date.map(|at| Time::from_second(at.secs())),
            kind: (it.key_spec, it.key_usage),
        })
    }

    fn resolve(&self, key: &str, spec: KeySpec, usage: KeyUsageType) -> Result<String> {
        let Described { arn, unusable, kind, .. } = self.describe(key)?;
        if kind != (Some(spec.clone()), Some(usage.clone())) {
            let found = kind.0.as_ref().map_or("unknown", KeySpec::as_str);
            let used = kind.1.as_ref().map_or("unknown", KeyUsageType::as_str);
            return Err(Error::Key(format!(
                "{key} has the spec {found} and the usage {used}; name a key with the spec {spec} and the usage {usage}"
            )));
        }
        unusable.map_or(Ok(arn), |state| Err(Error::Key(format!("{key} is in the state {state}; name an enabled key"))))
    }

    /// The ARN of an enabled HMAC_256 key.
    pub fn mac_key(&self, key: &str) -> Result<String> {
        self.resolve(key, KeySpec::Hmac256, KeyUsageType::GenerateVerifyMac)
    }

    /// The ARN and the public half, in DER, of an enabled key that signs.
    fn public_half(&self, key: &str, spec: KeySpec) -> Result<(String, Vec<u8>)> {
        let key_id = self.resolve(key, spec, KeyUsageType::SignVerify)?;
        let answer = send("GetPublicKey", key, self.client(&key_id)?.get_public_key().key_id(&key_id).send())?;
        Ok((key_id, answer.public_key.map(Blob::into_inner).unwrap_or_default()))
    }

    pub fn signing_key(&self, key: &str) -> Result<SigningKey> {
        let (key_id, der) = self.public_half(key, KeySpec::EccNistP256)?;
        Ok(SigningKey { key_id, public_key: PublicKey::from_der(&der).map_err(|_| malformed("GetPublicKey", key))? })
    }

    pub fn submission_key(&self, key: &str) -> Result<SubmissionKey> {
        let (key_id, der) = self.public_half(key, KeySpec::EccNistEdwards25519)?;
        // RFC 8410's form ends with the key. A trial signature follows before it is listed.
        Ok(SubmissionKey { key_id, public: *der.last_chunk().ok_or_else(|| malformed("GetPublicKey", key))? })
    }

    /// For a MAC over any message that KMS takes, and not only a digest.
    pub fn verify_message(&self, key_id: &str, message: &[u8], mac: Digest) -> Result<bool> {
        let request = self.client(key_id)?.verify_mac().key_id(key_id).mac_algorithm(MacAlgorithmSpec::HmacSha256);
        match wait(request.message(Blob::new(message)).mac(Blob::new(mac.0)).send())? {
            Ok(answer) if answer.mac_valid => Ok(true),
            // KMS tells of a mismatch by this error alone, so an answer without a verdict is none.
            Ok(_) => Err(malformed("VerifyMac", key_id)),
            Err(error) if error.code() == Some("KMSInvalidMacException") => Ok(false),
            Err(error) => Err(refused("VerifyMac", key_id, &error)),
        }
    }

    /// Whether these credentials may make MACs with the key. The message is none that Tickmark would ever accept.
    pub fn may_mac(&self, key: &str) -> Result<bool> {
        let request = self.client(key)?.generate_mac().key_id(key).mac_algorithm(MacAlgorithmSpec::HmacSha256);
        is_allowed("GenerateMac", key, wait(request.message(Blob::new(PROBE)).send())?)
    }

    /// As [`Kms::may_mac`], for signatures.
    pub fn may_sign(&self, key: &str) -> Result<bool> {
        let request = self.client(key)?.sign().key_id(key).signing_algorithm(SigningAlgorithmSpec::EcdsaSha256);
        is_allowed("Sign", key, wait(request.message(Blob::new(PROBE)).send())?)
    }

    /// Whether KMS answers in the key's region. It costs nothing, as KMS refuses a request that names no account.
    pub fn check_answering(&self, key: &str) -> Result<()> {
        let request = self.client(key)?.describe_key().key_id(key).customize().interceptor(Unsigned);
        let Err(error) = wait(request.send())? else { return Ok(()) };
        let is_refusal = matches!(&error, SdkError::ServiceError(it) if it.raw().status().is_client_error());
        if is_refusal && !error.code().is_some_and(is_throttling) {
            Ok(())
        } else {
            Err(refused("DescribeKey", key, &error))
        }
    }

    /// As [`Kms::check_answering`], and now and then whether the key signs too.
    pub fn check_signing(&self, key: &str) -> Result<()> {
        if locked(&self.signed).is_some_and(|at| at.elapsed() < TRIAL_EVERY) {
            return self.check_answering(key);
        }
        // Neither a checkpoint nor anything else that is ever accepted.
        self.sign(key, b"tickmark probe").map(|_| *locked(&self.signed) = Some(Instant::now()))
    }
}

#[derive(Debug)]
struct Unsigned;

impl Intercept for Unsigned {
    fn name(&self) -> &'static str {
        "Unsigned"
    }

    fn modify_before_transmit(
        &self,
        context: &mut BeforeTransmitInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        for header in ["authorization", "x-amz-security-token"] {
            context.request_mut().headers_mut().remove(header);
        }
        Ok(())
    }
}

fn is_throttling(code: &str) -> bool {
    ["ThrottlingException", "LimitExceededException"].contains(&code)
}

/// A signature is paid for, and logged.
const TRIAL_EVERY: Duration = Duration::from_secs(60);
/// Neither a digest nor a checkpoint.
const PROBE: &str = "tickmark doctor";
const DENIED: &str = "AccessDeniedException";

impl MacChecker for Kms {
    fn verify_mac(&self, key_id: &str, message: Digest, mac: Digest) -> Result<bool> {
        self.verify_message(key_id, &message.0, mac)
    }
}

impl Keyring for Kms {
    fn mac(&self, key_id: &str, message: Digest) -> Result<Digest> {
        let request = self.client(key_id)?.generate_mac().key_id(key_id).mac_algorithm(MacAlgorithmSpec::HmacSha256);
        let mac = send("GenerateMac", key_id, request.message(Blob::new(message.0)).send())?.mac;
        mac.and_then(|mac| mac.as_ref().try_into().ok()).map(Digest).ok_or_else(|| malformed("GenerateMac", key_id))
    }

    fn sign(&self, key_id: &str, message: &[u8]) -> Result<Vec<u8>> {
        // KMS takes 4,096 bytes at most. A signature of the digest is the same signature.
        let request = self.client(key_id)?.sign().key_id(key_id).signing_algorithm(SigningAlgorithmSpec::EcdsaSha256);
        let request = request.message_type(MessageType::Digest).message(Blob::new(Digest::of(message).0));
        send("Sign", key_id, request.send())?.signature.map(Blob::into_inner).ok_or_else(|| malformed("Sign", key_id))
    }

    fn sign_ed25519(&self, key_id: &str, message: &[u8]) -> Result<Vec<u8>> {
        let request = self.client(key_id)?.sign().key_id(key_id).signing_algorithm(SigningAlgorithmSpec::Ed25519Sha512);
        let request = request.message_type(MessageType::Raw).message(Blob::new(message));
        send("Sign", key_id, request.send())?.signature.map(Blob::into_inner).ok_or_else(|| malformed("Sign", key_id))
    }

    fn create_submission_key(&self) -> Result<SubmissionKey> {
        Err(not_created("submission"))
    }

    fn create_mac_key(&self, label: &str) -> Result<String> {
        Err(not_created(label))
    }

    fn create_signing_key(&self, label: &str) -> Result<SigningKey> {
        Err(not_created(label))
    }
}

fn not_created(label: &str) -> Error {
    Error::Key(format!("Tickmark makes no keys in KMS; make the {label} key there, with its policy, and name it"))
}

fn malformed(action: &str, key: &str) -> Error {
    Error::Key(format!("KMS gave a malformed answer to {action} with {key}; check the endpoint"))
}

fn wait<T: Send + 'static>(request: impl Future<Output = T> + Send + 'static) -> Result<T> {
    runtime::wait(request).map_err(|cause| Error::Key(format!("KMS could not be asked: {cause}")))
}

fn send<T: Send + 'static, E: Fault>(
    action: &str,
    key: &str,
    request: impl Future<Output = Result<T, SdkError<E>>> + Send + 'static,
) -> Result<T> {
    wait(request)?.map_err(|error| refused(action, key, &error))
}

fn is_allowed<T, E: Fault>(action: &str, key: &str, answer: Result<T, SdkError<E>>) -> Result<bool> {
    match answer {
        Ok(_) => Ok(true),
        Err(error) if error.code() == Some(DENIED) => Ok(false),
        Err(error) => Err(refused(action, key, &error)),
    }
}

trait Fault: ProvideErrorMetadata + std::error::Error + Send + 'static {}

impl<E: ProvideErrorMetadata + std::error::Error + Send + 'static> Fault for E {}

/// The same words for the same cause, so that `verify` can count them as one. They leave out who was denied, as
/// auditors read them too.
fn refused(action: &str, key: &str, error: &SdkError<impl Fault>) -> Error {
    let why = match error.code() {
        Some("DisabledException") => "the key is disabled; enable it, as old keys check old records".into(),
        Some("KMSInvalidStateException") => {
            "the key awaits deletion or import; cancel the deletion at once, and enable it".into()
        }
        Some("NotFoundException") => "there is no such key; check its name, the account and the region".into(),
        Some(DENIED) => format!("access is denied; allow kms:{action} on the key"),
        Some(code) if is_throttling(code) => "KMS is throttling requests; try again later".into(),
        Some(code) => format!("KMS answered {code}; check the credentials, and try again"),
        None => {
            let first: &dyn std::error::Error = error;
            let cause = std::iter::successors(Some(first), |it| it.source()).last().unwrap_or(first);
            format!("KMS gave no answer ({cause}); check the credentials and the network")
        }
    };
    Error::Key(format!("KMS {action} with {key} was not possible: {why}"))
}
