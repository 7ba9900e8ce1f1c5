//! An HTTP server on loopback that keeps each request, and answers as a test tells it to.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::Value;

#[derive(Debug, Clone)]
pub struct Heard {
    /// The method and the address.
    pub line: String,
    pub headers: HashMap<String, String>,
    pub text: String,
    pub json: Value,
}

/// The status, further header lines, and the body. Status 0 drops the connection.
pub type Says = (u16, &'static str, Vec<u8>);

pub fn says(status: u16, body: Value) -> Says {
    (status, "", body.to_string().into())
}

pub struct Scripted {
    pub url: String,
    heard: Arc<Mutex<Vec<Heard>>>,
}

impl Scripted {
    /// `script` also gets the number of requests that came before.
    pub fn start(script: impl Fn(usize, &Heard) -> Says + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), heard: Arc::default() };
        let shared = Arc::new((server.heard.clone(), script));
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || {
                    let request = read(&stream)?;
                    let mut heard = shared.0.lock().unwrap();
                    let before = heard.len();
                    heard.push(request.clone());
                    drop(heard);
                    let (status, headers, body) = Some(shared.1(before, &request)).filter(|it| it.0 != 0)?;
                    let length = body.len();
                    let head = format!(
                        "HTTP/1.1 {status} -\r\n{headers}Connection: close\r\nContent-Length: {length}\r\n\r\n"
                    );
                    stream.write_all(&[head.as_bytes(), &body].concat()).ok()
                });
            }
        });
        server
    }

    /// Gives these answers in turn, and then the last one for ever.
    pub fn in_turn(answers: Vec<Says>) -> Self {
        Self::start(move |before, _| answers[before.min(answers.len() - 1)].clone())
    }

    pub fn heard(&self) -> Vec<Heard> {
        self.heard.lock().unwrap().clone()
    }
}

fn read(stream: &TcpStream) -> Option<Heard> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let pairs = head.iter().skip(1).filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, String> = pairs.map(|(name, value)| (name.to_lowercase(), value.into())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    let line = head.first()?.trim_end_matches(" HTTP/1.1").into();
    let text = String::from_utf8_lossy(&body).into();
    Some(Heard { line, headers, text, json: serde_json::from_slice(&body).unwrap_or_default() })
}
