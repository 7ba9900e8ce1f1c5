//! A command that serves HTTP on a loopback port.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Command, ExitStatus, Stdio},
};

/// Killed when dropped, so that a failing test leaves no server behind.
pub struct Serving {
    child: Child,
    pub address: String,
}

impl Serving {
    /// Returns once it listens.
    pub fn start(command: &mut Command) -> Self {
        let child = command.args(["--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).spawn().unwrap();
        let mut serving = Self { child, address: String::new() };
        let mut lines = BufReader::new(serving.child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let address = lines.find_map(|line| Some(line.strip_prefix("Listening on http://")?.to_owned()));
        serving.address = address.expect("it ended before it listened");
        serving
    }

    /// The body of an answer that must be 200.
    pub fn get(&self, path: &str, token: Option<&str>) -> String {
        let (mut stream, mut answer) = (TcpStream::connect(&self.address).unwrap(), String::new());
        let bearer = token.map(|token| format!("Authorization: Bearer {token}\r\n")).unwrap_or_default();
        write!(stream, "GET {path} HTTP/1.0\r\nHost: {}\r\n{bearer}\r\n", self.address).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with("HTTP/1.0 200"), "{path}: {answer}");
        answer.split_once("\r\n\r\n").unwrap().1.into()
    }

    /// Sends SIGTERM, and waits.
    pub fn stop(self) -> ExitStatus {
        self.stop_and(|| ())
    }

    /// Does `meanwhile` between the signal and the end.
    pub fn stop_and(mut self, meanwhile: impl FnOnce()) -> ExitStatus {
        assert!(Command::new("sh").args(["-c", &format!("kill {}", self.child.id())]).status().unwrap().success());
        meanwhile();
        self.child.wait().unwrap()
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
