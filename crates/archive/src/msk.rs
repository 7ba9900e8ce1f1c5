//! Amazon MSK's IAM sign-in. Its OAUTHBEARER token is a presigned `kafka-cluster:Connect` request, in base64url.

use std::{
    error::Error,
    time::{Duration, UNIX_EPOCH},
};

use aws_sdk_kms::config::ProvideCredentials;
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign},
    sign::v4,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use tickmark_evidence::Time;

use crate::{aws, runtime::wait};

/// As AWS's own signers have it.
const LIFETIME: Duration = Duration::from_mins(15);

/// Of `b-1.NAME.ID.c2.kafka.REGION.amazonaws.com:9098`, or a serverless cluster's like name.
fn region_of(broker: &str) -> Option<&str> {
    broker.split_once(".amazonaws.com")?.0.rsplit('.').next()
}

/// Under the SDK's credentials, for the brokers' region or else the SDK's.
pub fn token(brokers: &[String], now: Time, timeout: Duration) -> Result<String, Box<dyn Error>> {
    let config = aws::config()?;
    let region = brokers.iter().find_map(|it| region_of(it)).or(config.region().map(AsRef::as_ref));
    let region = region.ok_or("the brokers' names hold no region; set AWS_REGION")?;
    let provider = config.credentials_provider().ok_or("the SDK has no credentials")?;
    let identity = wait(async move { tokio::time::timeout(timeout, provider.provide_credentials()).await })???.into();

    let mut settings = SigningSettings::default();
    (settings.signature_location, settings.expires_in) = (SignatureLocation::QueryParams, Some(LIFETIME));
    let params = v4::SigningParams::builder().identity(&identity).region(region).name("kafka-cluster");
    let params =
        params.time(UNIX_EPOCH + Duration::from_secs(now.second().unsigned_abs())).settings(settings).build()?.into();
    let url = format!("https://kafka.{region}.amazonaws.com/?Action=kafka-cluster%3AConnect");
    let mut request = ureq::http::Request::get(&url).body(())?;
    let signable = SignableRequest::new("GET", url.as_str(), std::iter::empty(), SignableBody::empty())?;
    sign(signable, &params)?.into_parts().0.apply_to_request_http1x(&mut request);
    Ok(BASE64_URL_SAFE_NO_PAD.encode(format!("{}&User-Agent=tickmark", request.uri())))
}
