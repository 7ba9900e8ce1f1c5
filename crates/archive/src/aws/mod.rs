//! What the S3 and KMS back ends share: the SDK's settings.

mod transport;

use std::{io, sync::OnceLock, time::Duration};

pub use aws_config::SdkConfig;
use aws_config::{
    BehaviorVersion, Region, profile::ProfileFileCredentialsProvider, provider_config::ProviderConfig,
    retry::RetryConfig, stalled_stream_protection::StalledStreamProtectionConfig, timeout::TimeoutConfig,
};
pub(crate) use transport::SILENCE;

use crate::runtime::wait;

/// Enough to ride out throttling and a lost connection; a longer outage is the sender's to retry.
const ATTEMPTS: u32 = 4;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Region, endpoints and credentials, from the SDK's usual variables and files. Read once.
pub fn config() -> io::Result<&'static SdkConfig> {
    static CONFIG: OnceLock<SdkConfig> = OnceLock::new();
    if let Some(config) = CONFIG.get() {
        return Ok(config);
    }
    let config = wait(async { loader().load().await })?;
    Ok(CONFIG.get_or_init(|| config))
}

/// As [`config`], but with one profile's credentials, which the SDK's variables would otherwise override.
pub fn config_of(profile: &str) -> io::Result<SdkConfig> {
    let ours = config()?;
    let client = ours.http_client().ok_or_else(|| io::Error::other("the SDK has no transport"))?;
    let settings = ProviderConfig::without_region().with_region(ours.region().cloned()).with_http_client(client);
    let credentials = ProfileFileCredentialsProvider::builder().configure(&settings).profile_name(profile).build();
    wait(async { loader().credentials_provider(credentials).load().await })
}

/// As [`config`], in another region if one is named.
pub fn config_in(region: Option<&str>) -> io::Result<SdkConfig> {
    let config = config()?;
    Ok(region.map_or_else(|| config.clone(), |name| config.to_builder().region(Region::new(name.to_owned())).build()))
}

/// Our transport, retries and time limits. A caller with its own endpoint and credentials adds them to this.
pub fn loader() -> aws_config::ConfigLoader {
    aws_config::defaults(BehaviorVersion::latest())
        .http_client(transport::client())
        // The transport watches for stalls itself.
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
        .retry_config(RetryConfig::standard().with_max_attempts(ATTEMPTS))
        .timeout_config(TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT).build())
}
