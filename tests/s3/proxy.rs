//! A proxy on loopback in front of a test's S3 server: it counts requests, adds latency, and fails as a script says.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use tickmark_archive::locked;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    /// The path and the query, as sent.
    pub target: String,
    /// The request line and the headers, in lower case.
    pub head: String,
}

impl Request {
    pub fn is_listing(&self) -> bool {
        self.target.contains("?versions") || self.target.contains("&versions")
    }

    pub fn puts(&self, part_of_key: &str) -> bool {
        self.method == "PUT" && self.target.contains(part_of_key)
    }
}

pub enum Action {
    Pass,
    /// Answers with this status and S3's name for the error. The server hears nothing.
    Refuse(u16, &'static str),
    /// The server acts, and the connection breaks in place of its answer.
    LoseAnswer,
    /// The server acts, and the client waits until it gives up.
    Stall,
    /// Adds a header line, which only a server that checks no signature takes.
    AddHeader(&'static str),
    EditBody(fn(&mut Vec<u8>)),
    /// Edits the whole answer, its head too.
    EditAnswer(fn(&mut Vec<u8>)),
}

type Script = Box<dyn FnMut(&Request) -> Action + Send>;

#[derive(Default)]
struct State {
    script: Option<Script>,
    latency: Duration,
    requests: Vec<Request>,
    under_way: usize,
    most_under_way: usize,
}

/// It serves until the tests end.
pub struct Proxy {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub fn start(server: &str) -> Self {
        let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::default());
        let proxy = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::clone(&state) };
        let server = server.trim_start_matches("http://").to_owned();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, state) = (server.clone(), Arc::clone(&state));
                thread::spawn(move || relay(client, &server, &state));
            }
        });
        proxy
    }

    /// Decides on each request from now on.
    pub fn script(&self, script: impl FnMut(&Request) -> Action + Send + 'static) {
        locked(&self.state).script = Some(Box::new(script));
    }

    /// Does the actions, in turn, to the next puts of keys that hold `part_of_key`.
    pub fn on_puts(&self, part_of_key: &'static str, actions: Vec<Action>) {
        let mut actions = actions.into_iter();
        self.script(move |request| request.puts(part_of_key).then(|| actions.next()).flatten().unwrap_or(Action::Pass));
    }

    pub fn delay(&self, latency: Duration) {
        locked(&self.state).latency = latency;
    }

    /// The requests since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut locked(&self.state).requests)
    }

    /// The most requests that have waited out the latency together.
    pub fn most_at_once(&self) -> usize {
        locked(&self.state).most_under_way
    }
}

fn read_request(client: &TcpStream) -> io::Result<(String, Vec<u8>)> {
    let (mut reader, mut head, mut length) = (BufReader::new(client), String::new(), 0);
    loop {
        let mut line = String::new();
        if reader.read_line(&mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if line == "\r\n" {
            let mut body = vec![0; length];
            return reader.read_exact(&mut body).map(|()| (head, body));
        }
        if let Some(value) = line.to_lowercase().strip_prefix("content-length:") {
            length = value.trim().parse().unwrap();
        }
        head += &line;
    }
}

/// One request to a connection. The `Host` header stays, so the signature holds.
fn relay(mut client: TcpStream, server: &str, state: &Mutex<State>) -> io::Result<()> {
    let (mut head, mut body) = read_request(&client)?;
    let words: Vec<_> = head.splitn(3, ' ').collect();
    let request = Request { method: words[0].into(), target: words[1].into(), head: head.to_lowercase() };
    let (action, latency) = {
        let mut state = locked(state);
        let action = state.script.as_mut().map_or(Action::Pass, |script| script(&request));
        state.requests.push(request);
        state.under_way += 1;
        state.most_under_way = state.most_under_way.max(state.under_way);
        (action, state.latency)
    };
    thread::sleep(latency);
    locked(state).under_way -= 1;
    match action {
        Action::Refuse(status, code) => {
            let xml = format!("<Error><Code>{code}</Code><Message>Scripted</Message></Error>");
            return write!(
                client,
                "HTTP/1.1 {status} No\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{xml}",
                xml.len()
            );
        }
        Action::AddHeader(line) => head += &format!("{line}\r\n"),
        Action::EditBody(edit) => edit(&mut body),
        _ => {}
    }
    let (mut server, mut answer) = (TcpStream::connect(server)?, Vec::new());
    // MinIO refuses a put without reading its body, and so resets the connection after its answer.
    let _ = server.write_all(&[head.as_bytes(), b"Connection: close\r\n\r\n", &body].concat());
    let _ = server.read_to_end(&mut answer);
    match action {
        Action::LoseAnswer => return Ok(()),
        Action::Stall => return client.read_to_end(&mut Vec::new()).map(drop),
        Action::EditAnswer(edit) => edit(&mut answer),
        _ => {}
    }
    client.write_all(&answer)
}
