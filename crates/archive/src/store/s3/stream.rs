//! Objects that are too large to hold.

use std::{
    io::{self, Read},
    pin::Pin,
    task::{Context, Poll},
};

use aws_sdk_s3::{
    operation::get_object::GetObjectOutput,
    primitives::{ByteStream, SdkBody},
};
use bytes::{Buf, Bytes};
use http_body::{Body, Frame, SizeHint};
use tickmark_evidence::Time;

use super::{S3, fault::storage, get::BODY_ATTEMPTS, many::oldest, run};
use crate::{
    Result,
    store::{Content, Created, Reader, Stream, Want, at, content::CHUNK_BYTES},
};

/// A put's body. It breaks off if the content has changed, so no server ever has the whole of other bytes.
struct Upload {
    from: io::Result<Box<dyn Read + Send + Sync>>,
    left: u64,
}

impl Upload {
    fn next(&mut self) -> io::Result<Frame<Bytes>> {
        let mut chunk = vec![0; self.left.min(CHUNK_BYTES as u64) as usize];
        self.from.as_mut().map_err(|cause| io::Error::other(cause.to_string()))?.read_exact(&mut chunk)?;
        self.left -= chunk.len() as u64;
        Ok(Frame::data(chunk.into()))
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        Poll::Ready((self.left > 0).then(|| self.next()))
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.left)
    }
}

fn upload(content: Content) -> ByteStream {
    ByteStream::new(SdkBody::retryable(move || {
        let from = content.open().map(|it| Box::new(it) as Box<dyn Read + Send + Sync>);
        SdkBody::from_body_1_x(Upload { from, left: content.size() })
    }))
}

/// One version's bytes. Where its body breaks off, it asks for the rest.
struct Download {
    s3: S3,
    key: String,
    version: String,
    body: Option<ByteStream>,
    chunk: Bytes,
    received: u64,
}

impl Download {
    fn request(&self) -> Result<Option<GetObjectOutput>> {
        let (s3, key, version, from) = (self.s3.clone(), self.key.clone(), self.version.clone(), self.received);
        run(&self.key, async move { s3.request(&key, Some(&version), from).await })
    }

    /// Empty at the end.
    fn next_chunk(&mut self) -> Result<Bytes> {
        let mut why = String::new();
        for _ in 0..BODY_ATTEMPTS {
            let mut body = match self.body.take() {
                Some(body) => body,
                None => self.request()?.ok_or_else(|| storage(&self.key, "it went away while it was read"))?.body,
            };
            let next = async move {
                loop {
                    match body.try_next().await {
                        Ok(Some(chunk)) if chunk.is_empty() => {}
                        chunk => return Ok((chunk, body)),
                    }
                }
            };
            match run(&self.key, next)? {
                (Ok(chunk), body) => {
                    let chunk = chunk.unwrap_or_default();
                    (self.body, self.received) = (Some(body), self.received + chunk.len() as u64);
                    return Ok(chunk);
                }
                (Err(cause), _) => why = std::error::Error::source(&cause).unwrap_or(&cause).to_string(),
            }
        }
        Err(storage(&self.key, format!("the object did not arrive whole from S3 ({why}); try again later")))
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.is_empty() {
            self.chunk = self.next_chunk().map_err(|error| match error {
                crate::Error::Storage { cause, .. } => cause,
                other => io::Error::other(other.to_string()),
            })?;
        }
        let length = self.chunk.len().min(buffer.len());
        self.chunk.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}

impl S3 {
    fn oldest_of(&self, key: &str) -> Result<Option<String>> {
        let (s3, keys) = (self.clone(), vec![key.to_owned()]);
        Ok(oldest(&run(key, async move { s3.histories_of(keys).await })?, key))
    }

    pub(super) fn download_streamed(&self, Want { key, version, .. }: Want) -> Result<Option<Stream>> {
        let version = version.map_or_else(|| self.oldest_of(key), |it| Ok(Some(it.into())))?;
        let Some(version) = version else { return Ok(None) };
        let download =
            Download { s3: self.clone(), key: key.into(), version, body: None, chunk: Bytes::new(), received: 0 };
        Ok(download.request()?.map(|answer| Box::new(Download { body: Some(answer.body), ..download }) as Stream))
    }

    /// The listing comes first, so that what is there already is not sent again.
    pub(super) fn put_streamed(&self, key: &str, content: &Content, until: Time) -> Result<Option<Created>> {
        let (mut counting, mut made) = (self.oldest_of(key)?, None);
        if counting.is_none() {
            let (s3, owned, sent) = (self.clone(), key.to_owned(), content.clone());
            let put = async move { s3.put_body(&owned, sent.sha256(), || upload(sent.clone()), until).await };
            // The SDK would blame the network for a file that changed.
            made = run(key, put).map_err(|error| content.copy_to(&mut io::sink()).err().map_or(error, at(key)))?;
            counting = self.oldest_of(key)?;
        }
        let version = counting.ok_or_else(|| storage(key, "it was put, but no listing shows it; try again"))?;
        if made.as_ref() != Some(&version) {
            let read = || (self as &dyn Reader).digest(Want { key, version: Some(&version), sha256: None });
            if self.checksum(key, &version)?.map_or_else(read, |it| Ok(Some(it)))? != Some(content.sha256()) {
                return Ok(None);
            }
            let (s3, owned, version) = (self.clone(), key.to_owned(), version.clone());
            run(key, async move { s3.keep_reused(&owned, &version, until).await })?;
        }
        Ok(Some(Created { version: Some(version), other_bytes: None }))
    }
}
