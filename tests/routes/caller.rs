//! A running `tickmark serve`, and callers of it.

#![allow(dead_code, reason = "each helper serves only some of the tests")]

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use serde_json::Value;
use ureq::http::{HeaderMap, Request};

use crate::support::{Home, items, read_json, text};

/// Stopped when dropped.
pub struct Server {
    child: Child,
    pub url: String,
}

impl Server {
    pub fn start(home: &Home, flags: &[&str]) -> Self {
        Self::of(home.command(&[&["serve", "--listen", "127.0.0.1:0"], flags].concat()))
    }

    pub fn of(command: Command) -> Self {
        Self::if_it_starts(command).expect("the server did not start")
    }

    pub fn if_it_starts(mut command: Command) -> Option<Self> {
        let child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut server = Self { child, url: String::new() };
        let line = BufReader::new(server.child.stdout.take().unwrap()).lines().next()?.unwrap();
        server.url = line.strip_prefix("Listening on ").unwrap().into();
        Some(server)
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stranger(&self) -> Caller {
        Caller { url: self.url.clone(), headers: Vec::new() }
    }

    pub fn with_token(&self, token: &str) -> Caller {
        self.stranger().with("authorization", &format!("Bearer {token}"))
    }

    /// `ROLE@example.org`, with a new token.
    pub fn caller(&self, home: &Home, role: &str, flags: &[&str]) -> Caller {
        self.with_token(&home.token(role, flags))
    }

    /// The same, with a session from a one-time link.
    pub fn signed_in(&self, home: &Home, role: &str, flags: &[&str]) -> Caller {
        let answer = self.stranger().post(&link_path(home, role, flags), "").is(303);
        self.stranger().with("cookie", answer.header("set-cookie").split(';').next().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn link_path(home: &Home, role: &str, flags: &[&str]) -> String {
    let subject = format!("{role}@example.org");
    let created = home.json(&[&["link", "create", "--subject", &subject, "--role", role], flags].concat());
    let link = text(&created["link"]);
    link[link.find("/sign-in/").unwrap()..].into()
}

/// The trail's events of every process, each with the `address` that it read.
pub fn trail(home: &Home) -> Vec<Value> {
    let batches: Vec<_> = home.objects("_trail").iter().rev().map(read_json).collect();
    let event = |entry: &Value| {
        let [mut body, item]: [Value; 2] =
            [entry, &entry["item"]].map(|it| serde_json::from_str(text(&it["body"])).unwrap());
        body["address"] = item["address"].clone();
        body
    };
    batches.iter().flat_map(|batch| items(&batch["entries"])).map(event).collect()
}

#[derive(Clone)]
pub struct Caller {
    url: String,
    headers: Vec<(String, String)>,
}

impl Caller {
    pub fn new(url: String) -> Self {
        Self { url, headers: Vec::new() }
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        Self { url: self.url.clone(), headers: [self.headers.clone(), vec![(name.into(), value.into())]].concat() }
    }

    pub fn at(&self, server: &Server) -> Self {
        Self { url: server.url.clone(), ..self.clone() }
    }

    pub fn send(&self, method: &str, path: &str, body: &[u8]) -> Answer {
        let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let mut response = config.build().new_agent().run(request.body(body).unwrap()).unwrap();
        let bytes = response.body_mut().with_config().limit(1 << 30).read_to_vec().unwrap();
        Answer {
            what: format!("{method} {path}"),
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            bytes,
        }
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, b"")
    }

    pub fn post(&self, path: &str, body: impl AsRef<[u8]>) -> Answer {
        self.send("POST", path, body.as_ref())
    }

    /// Each field as its name, its file's name if it has one, and its bytes.
    pub fn post_multipart(&self, path: &str, fields: &[(&str, Option<&str>, &[u8])]) -> Answer {
        let mut body = Vec::new();
        for (name, file, bytes) in fields {
            let file = file.map(|file| format!("; filename=\"{file}\"")).unwrap_or_default();
            body.extend(format!("--edge\r\nContent-Disposition: form-data; name=\"{name}\"{file}\r\n\r\n").bytes());
            body.extend([bytes, &b"\r\n"[..]].concat());
        }
        body.extend(b"--edge--\r\n");
        self.with("content-type", "multipart/form-data; boundary=edge").post(path, body)
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        self.get(path).is(200).json()
    }
}

pub struct Answer {
    what: String,
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
}

impl Answer {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.bytes).unwrap()
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}: {}", self.what, self.text());
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.text().contains(words), "{}: {words:?} is not in {}", self.what, self.text());
        self
    }

    #[track_caller]
    pub fn hides(self, words: &str) -> Self {
        assert!(
            !self.text().to_lowercase().contains(&words.to_lowercase()),
            "{}: {words:?} is in {}",
            self.what,
            self.text()
        );
        self
    }
}
