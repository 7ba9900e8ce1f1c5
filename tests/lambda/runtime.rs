//! A local runtime API, and the function that it feeds.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::{Child, Command},
    time::Duration,
};

use serde_json::Value;

use crate::support::{Home, files_in, status_in_a_minute, text};

/// Killed when dropped.
pub struct Function {
    child: Child,
    api: TcpListener,
    /// What Lambda would unpack.
    pub package: Home,
    scratch: Home,
    invocations: u32,
}

impl Function {
    /// Started as Lambda starts it: as `bootstrap`, with no argument, from a package without an index.
    pub fn start(home: &Home, drop_bucket: &str) -> Self {
        let package = home.copy();
        let _ = fs::remove_file(package.path("index.db"));
        Self::on(package, drop_bucket)
    }

    pub fn on(package: Home, drop_bucket: &str) -> Self {
        let scratch = Home::empty();
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_tickmark"), scratch.path("bootstrap")).unwrap();
        let mut command = Command::new(scratch.path("bootstrap"));
        command.env_clear().env("LAMBDA_TASK_ROOT", package.path("")).env("TMPDIR", scratch.path("absent"));
        Self::of(command, package, scratch, drop_bucket)
    }

    pub fn of(mut command: Command, package: Home, scratch: Home, drop_bucket: &str) -> Self {
        let api = TcpListener::bind("127.0.0.1:0").unwrap();
        api.set_nonblocking(true).unwrap();
        command.env("AWS_EC2_METADATA_DISABLED", "true").envs(package.env.clone());
        command.env("AWS_LAMBDA_RUNTIME_API", api.local_addr().unwrap().to_string());
        command.env("TICKMARK_DROP_BUCKET", drop_bucket).env("TICKMARK_LOG_FORMAT", "json");
        let child = command.current_dir("/").stderr(File::create(scratch.path("log")).unwrap()).spawn().unwrap();
        Self { child, api, package, scratch, invocations: 0 }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.scratch.path("log")).unwrap()
    }

    /// Root may write anywhere, so a read-only package is shown by its files staying as they were.
    pub fn files(&self) -> Vec<(std::path::PathBuf, Vec<u8>)> {
        files_in(self.package.path("")).into_iter().map(|path| (path.clone(), fs::read(path).unwrap())).collect()
    }

    fn accept(&mut self) -> TcpStream {
        for _ in 0..12_000 {
            if let Ok((stream, _)) = self.api.accept() {
                stream.set_nonblocking(false).unwrap();
                return stream;
            }
            assert!(self.child.try_wait().unwrap().is_none(), "it ended: {}", self.log());
            std::thread::sleep(Duration::from_millis(10));
        }
        panic!("it does not call: {}", self.log());
    }

    /// Answers the function's next call, and gives that call's method and path, and its body.
    pub fn exchange(&mut self, status: &str, body: &str) -> (String, Value) {
        let mut stream = BufReader::new(self.accept());
        let head: Vec<_> = stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut sent = vec![0; length.unwrap_or(0)];
        stream.read_exact(&mut sent).unwrap();
        let headers =
            format!("Lambda-Runtime-Aws-Request-Id: id-{}\r\nContent-Length: {}", self.invocations, body.len());
        write!(stream.get_mut(), "HTTP/1.1 {status}\r\n{headers}\r\nConnection: close\r\n\r\n{body}").unwrap();
        (
            head[0].replace("/2018-06-01/runtime", "").replace(" HTTP/1.1", ""),
            serde_json::from_slice(&sent).unwrap_or_default(),
        )
    }

    /// The function's answer, or the message of the error that it reported.
    pub fn invoke(&mut self, event: &Value) -> Result<Value, String> {
        self.invocations += 1;
        assert_eq!(self.exchange("200 OK", &event.to_string()).0, "GET /invocation/next");
        let (call, body) = self.exchange("202 Accepted", "{}");
        match call.strip_prefix(&format!("POST /invocation/id-{}/", self.invocations)) {
            Some("response") => Ok(body),
            Some("error") => Err(text(&body["errorMessage"]).into()),
            _ => panic!("{call} is no call of the runtime API"),
        }
    }

    #[track_caller]
    pub fn fails(&mut self, event: &Value, words: &str) {
        let error = self.invoke(event).unwrap_err();
        assert!(error.contains(words), "{words:?} is not in {error}");
    }

    pub fn status(&mut self) -> Option<i32> {
        status_in_a_minute(&mut self.child)
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
