//! Calling other servers: one HTTP client for all but the AWS SDK.

use std::{sync::Arc, time::Duration};

use ureq::{
    Agent,
    tls::{RootCerts, TlsConfig},
};

#[expect(deprecated, reason = "ring builds in seconds and needs no CMake; it lacks only post-quantum key exchange")]
pub fn crypto() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Trusts the system's certificates, as a company's servers often have its own authority's.
pub fn agent(timeout: Duration) -> Agent {
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).unversioned_rustls_crypto_provider(crypto());
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_connect(Some(Duration::from_secs(10)))
        .timeout_global(Some(timeout))
        .user_agent(concat!("tickmark/", env!("CARGO_PKG_VERSION")));
    config.build().into()
}

/// The status and the body of an answer.
pub fn answer(response: Result<ureq::http::Response<ureq::Body>, ureq::Error>) -> Result<(u16, Vec<u8>), ureq::Error> {
    let mut response = response?;
    Ok((response.status().as_u16(), response.body_mut().with_config().limit(1 << 28).read_to_vec()?))
}

/// What a problem document says, or else the status.
pub fn problem(status: u16, body: &[u8]) -> String {
    let document: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
    document["detail"].as_str().map_or_else(|| format!("the server answered with status {status}"), String::from)
}

/// An address to which a secret may be sent: `https`, or `http` on this machine. It has no `/` at its end.
#[derive(Debug, Clone, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Endpoint(String);

impl Endpoint {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Endpoint {
    /// Does not repeat the address, which may be a secret itself.
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.trim().trim_end_matches('/');
        let uri: ureq::http::Uri = text.parse().unwrap_or_default();
        match (uri.scheme_str(), uri.host()) {
            (Some("https"), Some(_)) | (Some("http"), Some("localhost" | "127.0.0.1" | "[::1]")) => {
                Ok(Self(text.into()))
            }
            _ => Err("the address must start with https://, unless it is on this machine"),
        }
    }
}
