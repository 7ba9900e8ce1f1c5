//! A body whose bytes leave as a thread of its own makes them.

use std::io::{self, Write};

use axum::body::Body;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc::{self, Sender};

use crate::http::{Problem, Result};

const CHUNK_BYTES: usize = 256 << 10;
/// How far the maker may get ahead of the download.
const CHUNKS_WAITING: usize = 4;

/// `None` ends a body that is whole.
type Message = Result<Option<Vec<u8>>>;

pub struct Pipe {
    chunk: Vec<u8>,
    sender: Sender<Message>,
}

impl Pipe {
    fn send(&mut self) -> io::Result<()> {
        let sent = self.sender.blocking_send(Ok(Some(std::mem::take(&mut self.chunk))));
        sent.map_err(|_| io::Error::other("the download was given up"))
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.chunk.len() == CHUNK_BYTES {
            self.send()?;
        }
        self.chunk.write(&bytes[..bytes.len().min(CHUNK_BYTES - self.chunk.len())])
    }

    /// The last chunk waits for the outcome, so that a small body that fails is refused, and not cut.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A problem before the first chunk is the answer. A later one breaks the connection, so a part cannot pass for the whole.
pub fn body(make: impl FnOnce(&mut Pipe) -> Result<()> + Send + 'static) -> Result<Body> {
    let failed = |cause: &dyn std::fmt::Display| Problem::unavailable("the export could not be made", cause);
    let (sender, mut receiver) = mpsc::channel(CHUNKS_WAITING);
    let work = move || {
        let mut pipe = Pipe { chunk: Vec::new(), sender };
        let end = make(&mut pipe).map(|()| pipe.send().map(|()| None).unwrap_or_default());
        drop(pipe.sender.blocking_send(end));
    };
    std::thread::Builder::new().spawn(work).map_err(|cause| failed(&cause))?;
    let first = receiver.blocking_recv().ok_or_else(|| failed(&"its thread ended"))??;
    let rest = stream::try_unfold(receiver, |mut receiver| async {
        let chunk = receiver.recv().await.unwrap_or(Err(Problem::Unavailable("the export was cut short".into())))?;
        Ok(chunk.map(|chunk| (chunk, receiver)))
    });
    Ok(Body::from_stream(stream::iter(first.map(Ok::<_, Problem>)).chain(rest)))
}
