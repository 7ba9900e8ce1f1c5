//! Reading a request's body within its route's limit, and within the room that all requests share.

use std::{
    convert::Infallible,
    fs::File,
    io::{self, Write},
    ops::Range,
    sync::Arc,
    time::Duration,
};

use axum::{
    body::{Body, Bytes},
    extract::{DefaultBodyLimit, FromRequest, Multipart},
};
use futures_util::{Stream, StreamExt, TryStreamExt, future, stream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::{Fields, Problem, Result, Route, Visit, route::FORM_BYTES};

/// A gigabyte at 15 Mbit/s.
const TIME_LIMIT: Duration = Duration::from_secs(600);
/// A results file, its manifest, its flags and its attachments are far fewer.
const MAX_PARTS: usize = 1000;
/// As many as the items of the largest sample. Each takes far more memory than its text.
const MAX_FIELDS: usize = 100_000;
/// Of a request with results. What comes after that waits in a temporary file.
const HELD_BYTES: usize = 16 << 20;
const BUSY: &str = "the server is taking other large uploads";
/// About as long as a large upload takes to seal.
const BUSY_SECONDS: u64 = 5;

/// A request's body, read to its end.
#[derive(Clone, Default)]
pub struct Posted {
    /// Empty on a route that takes results.
    pub bytes: Bytes,
    /// The parts of a multipart body. On a route that takes results, any other body is the one part `file`.
    pub uploads: Vec<Upload>,
    _share: Option<Arc<OwnedSemaphorePermit>>,
}

#[derive(Clone)]
pub struct Upload {
    pub field: String,
    pub file_name: Option<String>,
    pub bytes: Bytes,
    /// In place of `bytes`, for a large part on a route that takes results.
    pub on_disk: Option<OnDisk>,
}

/// A stretch of a file that has no name, so that not even a crash leaves it behind.
#[derive(Clone)]
pub struct OnDisk {
    pub file: Arc<File>,
    pub range: Range<u64>,
}

trait Chunks: Stream<Item = Result<Bytes>> + Unpin {}
impl<S: Stream<Item = Result<Bytes>> + Unpin> Chunks for S {}

/// Takes in one request's parts.
struct Intake {
    /// How much more may stay in memory.
    left: usize,
    /// The file that the others share, and its length.
    spill: Option<(Arc<File>, u64)>,
}

impl Intake {
    async fn take(&mut self, (field, file_name): (String, Option<String>), mut chunks: impl Chunks) -> Result<Upload> {
        let (mut held, mut size, mut on_disk) = (Vec::new(), 0, None::<OnDisk>);
        while let Some(chunk) = chunks.next().await.transpose()? {
            size += chunk.len();
            held.push(chunk);
            if size > self.left {
                let written = self.write(std::mem::take(&mut held)).await;
                let written =
                    written.map_err(|cause| Problem::unavailable("the server has no room in TMPDIR", cause))?;
                let start = on_disk.map_or(written.range.start, |it| it.range.start);
                on_disk = Some(OnDisk { range: start..written.range.end, ..written });
            }
        }
        self.left -= if on_disk.is_none() { size } else { 0 };
        // A body that was read whole gives a part as one chunk.
        let bytes = <[Bytes; 1]>::try_from(held).map_or_else(|all| all.concat().into(), |[only]| only);
        Ok(Upload { field, file_name, bytes, on_disk })
    }

    async fn write(&mut self, chunks: Vec<Bytes>) -> io::Result<OnDisk> {
        let (spill, size) = (self.spill.take(), chunks.iter().map(|it| it.len() as u64).sum::<u64>());
        let write = move || -> io::Result<_> {
            let (file, start) = spill.map_or_else(|| tempfile::tempfile().map(|it| (Arc::new(it), 0)), Ok)?;
            chunks.iter().try_for_each(|chunk| (&*file).write_all(chunk))?;
            Ok(OnDisk { file, range: start..start + size })
        };
        let written = tokio::task::spawn_blocking(write).await??;
        self.spill = Some((written.file.clone(), written.range.end));
        Ok(written)
    }
}

impl Posted {
    /// The fields of a form that has no upload.
    pub(crate) fn form(&self) -> Fields {
        Fields::decode(&self.bytes)
    }

    /// The members of a JSON object, as a form would have sent them.
    pub(crate) fn members(&self) -> Result<Fields> {
        use serde_json::Value;
        fn text(value: Value) -> String {
            match value {
                Value::Null => String::new(),
                Value::String(text) => text,
                Value::Array(lines) => Vec::from_iter(lines.into_iter().map(text)).join("\n"),
                value => value.to_string(),
            }
        }
        let members: serde_json::Map<_, _> = serde_json::from_slice(&self.bytes).map_err(|why| {
            Problem::Bad(format!(
                "the body is not a JSON object ({why}); send a JSON object, or multipart with a file, as /api/v1/openapi.json shows"
            ))
        })?;
        Ok(Fields(members.into_iter().map(|(name, value)| (name, text(value))).collect()))
    }

    /// The parts of a multipart body, but for its files.
    pub(crate) fn texts(&self, is_file: impl Fn(&Upload) -> bool) -> Result<Fields> {
        let text = |it: &Upload| match str::from_utf8(&it.bytes) {
            Ok(text) => Ok((it.field.clone(), text.to_owned())),
            Err(_) => Err(Problem::Bad(format!("the field {:?} is not UTF-8; send it as UTF-8", it.field))),
        };
        self.uploads.iter().filter(|it| !is_file(it)).map(text).collect::<Result<_>>().map(Fields)
    }
}

/// The bytes that the bodies of all requests under way may take.
pub struct Room {
    size: usize,
    free: Arc<Semaphore>,
}

impl Room {
    pub fn new(mib: u32) -> Self {
        let size = if mib == 0 { usize::MAX } else { (mib as usize) << 20 };
        Self { size, free: Semaphore::new(size.min(Semaphore::MAX_PERMITS)).into() }
    }

    fn take(&self, bytes: usize) -> Result<OwnedSemaphorePermit> {
        let taken = bytes.try_into().ok().and_then(|bytes| self.free.clone().try_acquire_many_owned(bytes).ok());
        taken.ok_or_else(|| Problem::Busy { why: BUSY.into(), seconds: BUSY_SECONDS })
    }

    /// A small body always fits, so that large ones cannot keep anyone from signing in.
    fn grow(&self, share: &mut OwnedSemaphorePermit, bytes: usize, limit: usize) -> Result<()> {
        let limit = limit.min(self.size);
        if bytes > limit {
            let most = if limit < 1 << 20 { format!("{} KiB", limit >> 10) } else { format!("{} MiB", limit >> 20) };
            return Err(Problem::TooLarge(format!("the body is larger than {most}, the most that this route takes")));
        }
        if bytes > share.num_permits().max(FORM_BYTES) {
            share.merge(self.take(bytes - share.num_permits())?);
        }
        Ok(())
    }
}

fn too_many(limit: usize, what: &str) -> Problem {
    Problem::TooLarge(format!("the body has more than the limit of {limit} {what}; send fewer"))
}

impl Visit {
    pub(super) async fn read_body(&self, body: &mut Body, route: &Route) -> Result<Posted> {
        let (room, mut share) = (&self.portal.room, self.portal.room.take(0)?);
        let declared = self.header("content-length").and_then(|n| n.parse().ok()).unwrap_or(0);
        room.grow(&mut share, declared, route.body_limit)?;
        let mut size = 0;
        let chunks = std::mem::take(body).into_data_stream().map(|chunk| {
            let chunk = chunk.map_err(|_| Problem::bad("the body is cut short; send it again"))?;
            size += chunk.len();
            room.grow(&mut share, size, route.body_limit).map(|()| chunk)
        });
        let read = async {
            match route.takes_results {
                true => self.read_results(chunks).await.map(|uploads| (Bytes::new(), uploads)),
                false => self.read_form(chunks, declared).await,
            }
        };
        let (bytes, uploads) = tokio::time::timeout(TIME_LIMIT, read).await.map_err(|_| Problem::TooSlow)??;
        Ok(Posted { bytes, uploads, _share: Some(share.into()) })
    }

    fn is_multipart(&self) -> bool {
        self.header("content-type").is_some_and(|kind| kind.starts_with("multipart/form-data"))
    }

    async fn read_form(&self, mut chunks: impl Chunks, declared: usize) -> Result<(Bytes, Vec<Upload>)> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(declared).map_err(|cause| Problem::unavailable("the server has no room", cause))?;
        while let Some(chunk) = chunks.next().await.transpose()? {
            bytes.extend_from_slice(&chunk);
        }
        let bytes = Bytes::from(bytes);
        if self.is_multipart() {
            return Ok((bytes.clone(), self.split(bytes.into(), usize::MAX).await?));
        }
        if bytes.iter().filter(|it| b"&,{".contains(it)).nth(MAX_FIELDS).is_some() {
            return Err(too_many(MAX_FIELDS, "fields"));
        }
        Ok((bytes, Vec::new()))
    }

    async fn read_results(&self, mut chunks: impl Chunks) -> Result<Vec<Upload>> {
        if !self.is_multipart() {
            let names = ("file".into(), Some("the request's body".into()));
            let body = Intake { left: HELD_BYTES, spill: None }.take(names, chunks).await?;
            return Ok(Vec::from_iter(Some(body).filter(|it| !it.bytes.is_empty() || it.on_disk.is_some())));
        }
        // The parser takes all the chunks that are ready, so it is handed one at a time.
        let (sender, mut receiver) = mpsc::channel(1);
        let feed = async move {
            while let Some(chunk) = chunks.next().await.transpose()? {
                // Past the parser's end too: a client that is still sending would never see its answer.
                let _ = sender.send(Ok::<_, Infallible>(chunk)).await;
            }
            Ok::<_, Problem>(())
        };
        let fed = Body::from_stream(stream::poll_fn(move |context| receiver.poll_recv(context)));
        let (read, uploads) = future::join(feed, self.split(fed, HELD_BYTES)).await;
        read.and(uploads)
    }

    async fn split(&self, body: Body, held: usize) -> Result<Vec<Upload>> {
        let broken = |why: String| Problem::bad(format!("the multipart body is broken: {why}"));
        let mut request = axum::extract::Request::new(body);
        *request.headers_mut() = self.headers.clone();
        DefaultBodyLimit::disable().apply(&mut request);
        let mut multipart = Multipart::from_request(request, &()).await.map_err(|why| broken(why.body_text()))?;
        let (mut uploads, mut intake) = (Vec::new(), Intake { left: held, spill: None });
        while let Some(field) = multipart.next_field().await.map_err(|why| broken(why.body_text()))? {
            if uploads.len() == MAX_PARTS {
                return Err(too_many(MAX_PARTS, "parts"));
            }
            let names = (field.name().unwrap_or_default().into(), field.file_name().map(String::from));
            uploads.push(intake.take(names, field.map_err(|why| broken(why.body_text()))).await?);
        }
        Ok(uploads)
    }

    /// Reads a body to its end and keeps none of it: a client that is still sending would never see its refusal.
    pub(super) async fn discard_body(&self, body: Body, route: &Route) {
        let (mut chunks, mut left) = (body.into_data_stream(), route.body_limit);
        let discard = async {
            while let Some(rest) = chunks.next().await.and_then(|chunk| left.checked_sub(chunk.ok()?.len())) {
                left = rest;
            }
        };
        // Such a client waits for the answer before it sends.
        if self.header("expect").is_none() {
            let _ = tokio::time::timeout(TIME_LIMIT, discard).await;
        }
    }
}
