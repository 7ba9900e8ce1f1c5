//! Reading a request's body within its route's limit, and within the memory that all requests share.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, Bytes},
    extract::{DefaultBodyLimit, FromRequest, Multipart},
};
use futures_util::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Fields, Problem, Result, Route, Visit, route::FORM_BYTES};

/// A gigabyte at 15 Mbit/s.
const TIME_LIMIT: Duration = Duration::from_secs(600);
/// A results file, its manifest, its flags and its attachments are far fewer.
const MAX_PARTS: usize = 1000;
/// As many as the items of the largest sample. Each takes far more memory than its text.
const MAX_FIELDS: usize = 100_000;
const BUSY: &str = "the server is taking other large uploads";
/// About as long as a large upload takes to seal.
const BUSY_SECONDS: u64 = 5;

/// A request's body, read whole.
#[derive(Clone, Default)]
pub struct Posted {
    pub bytes: Bytes,
    /// The parts of a multipart body.
    pub uploads: Vec<Upload>,
    _share: Option<Arc<OwnedSemaphorePermit>>,
}

#[derive(Clone)]
pub struct Upload {
    pub field: String,
    pub file_name: Option<String>,
    pub bytes: Bytes,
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
        let (mut chunks, mut bytes) = (std::mem::take(body).into_data_stream(), Vec::new());
        bytes.try_reserve_exact(declared).map_err(|cause| Problem::unavailable("the server has no room", cause))?;
        let read = async {
            while let Some(chunk) = chunks.next().await {
                let chunk = chunk.map_err(|_| Problem::bad("the body is cut short; send it again"))?;
                room.grow(&mut share, bytes.len() + chunk.len(), route.body_limit)?;
                bytes.extend_from_slice(&chunk);
            }
            Ok::<_, Problem>(())
        };

        tokio::time::timeout(TIME_LIMIT, read).await.map_err(|_| Problem::TooSlow)??;
        let (bytes, mut uploads) = (Bytes::from(bytes), Vec::new());
        if self.header("content-type").is_some_and(|kind| kind.starts_with("multipart/form-data")) {
            uploads = self.split(bytes.clone()).await?;
        } else if !route.takes_results && bytes.iter().filter(|it| b"&,{".contains(it)).nth(MAX_FIELDS).is_some() {
            return Err(too_many(MAX_FIELDS, "fields"));
        }
        Ok(Posted { bytes, uploads, _share: Some(share.into()) })
    }

    async fn split(&self, bytes: Bytes) -> Result<Vec<Upload>> {
        let broken = |why: String| Problem::bad(format!("the multipart body is broken: {why}"));
        let mut request = axum::extract::Request::new(Body::from(bytes));
        *request.headers_mut() = self.headers.clone();
        DefaultBodyLimit::disable().apply(&mut request);
        let mut multipart = Multipart::from_request(request, &()).await.map_err(|why| broken(why.body_text()))?;
        let mut uploads = Vec::new();
        while let Some(mut field) = multipart.next_field().await.map_err(|why| broken(why.body_text()))? {
            if uploads.len() == MAX_PARTS {
                return Err(too_many(MAX_PARTS, "parts"));
            }
            let (name, file_name) = (field.name().unwrap_or_default().into(), field.file_name().map(String::from));
            // A part comes as one chunk, which `Field::bytes` would copy once more.
            let mut chunks = Vec::new();
            while let Some(chunk) = field.chunk().await.map_err(|why| broken(why.body_text()))? {
                chunks.push(chunk);
            }
            let bytes = <[Bytes; 1]>::try_from(chunks).map_or_else(|all| all.concat().into(), |[only]| only);
            uploads.push(Upload { field: name, file_name, bytes });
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
