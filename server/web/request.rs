//! A request, read whole, so that handlers can be plain functions.

use std::str::FromStr;

use axum::{
    body::Bytes,
    http::{HeaderMap, Method, Uri},
};
use tickmark_evidence::Invalid;

use super::{Problem, Result};

pub struct Request {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    /// The `{names}` of the route's pattern, decoded.
    pub parts: Vec<(String, String)>,
    pub query: Vec<(String, String)>,
    pub body: Bytes,
    /// The fields of a multipart body.
    pub uploads: Vec<Upload>,
}

pub struct Upload {
    pub field: String,
    pub file_name: Option<String>,
    pub bytes: Bytes,
}

fn find<'a>(pairs: &'a [(String, String)], name: &str) -> Option<&'a str> {
    pairs.iter().find(|(key, _)| key == name).map(|(_, value)| value.trim()).filter(|value| !value.is_empty())
}

impl Request {
    pub fn new(head: axum::http::request::Parts, parts: Vec<(String, String)>) -> Self {
        let query = serde_urlencoded::from_str(head.uri.query().unwrap_or_default()).unwrap_or_default();
        Self {
            method: head.method,
            uri: head.uri,
            headers: head.headers,
            parts,
            query,
            body: Bytes::new(),
            uploads: Vec::new(),
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn cookie(&self, name: &str) -> Option<&str> {
        let cookies = self.headers.get_all("cookie").iter().filter_map(|line| line.to_str().ok());
        cookies.flat_map(|line| line.split(';')).find_map(|cookie| cookie.trim().strip_prefix(name)?.strip_prefix('='))
    }

    pub fn is_api(&self) -> bool {
        self.uri.path().starts_with("/api/") || super::routes::PROBES.contains(&self.uri.path())
    }

    pub fn address(&self) -> &str {
        self.uri.path_and_query().map_or("/", |it| it.as_str())
    }

    pub fn part(&self, name: &str) -> &str {
        find(&self.parts, name).unwrap_or_default()
    }

    /// A part of the path that cannot be what it should be names nothing.
    pub fn part_as<T: FromStr>(&self, name: &str) -> Result<T> {
        self.part(name).parse().map_err(|_| Problem::not_found())
    }

    /// A query parameter. An empty one, as forms send them, counts as absent.
    pub fn param(&self, name: &str) -> Option<&str> {
        find(&self.query, name)
    }

    pub fn param_as<T: FromStr<Err = Invalid>>(&self, name: &str) -> Result<Option<T>> {
        Ok(self.param(name).map(str::parse).transpose()?)
    }

    pub fn number(&self, name: &str) -> Result<Option<u64>> {
        Ok(self.numbers(name)?.first().copied())
    }

    /// A parameter such as `3,17`.
    pub fn numbers(&self, name: &str) -> Result<Vec<u64>> {
        let number =
            |text: &str| text.parse().map_err(|_| Problem::bad(format!("{name} must be a whole number, not {text:?}")));
        self.param(name).into_iter().flat_map(|list| list.split(',')).map(number).collect()
    }

    pub fn fields(&self) -> Vec<(String, String)> {
        serde_urlencoded::from_bytes(&self.body).unwrap_or_default()
    }

    /// A field of a posted form.
    pub fn field(&self, name: &str) -> Option<String> {
        find(&self.fields(), name).map(String::from)
    }

    /// The `Host` header, if it names this machine. Another site can point its own name at the loopback address.
    pub fn loopback_host(&self) -> Option<&str> {
        let host = self.header("host")?;
        let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
        (name == "localhost"
            || name.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback()))
        .then_some(host)
    }

    /// Whether a browser sent this for a page of another site. Programs send neither header.
    pub fn is_cross_site(&self, public_url: Option<&str>) -> bool {
        match (self.header("sec-fetch-site"), self.header("origin")) {
            (Some(site), _) => !["same-origin", "none"].contains(&site),
            (None, Some(origin)) => {
                Some(origin) != public_url && origin.split_once("://").map(|(_, host)| host) != self.header("host")
            }
            (None, None) => false,
        }
    }
}
