//! Bytes that may be too many to hold, and reading them so that changed ones never pass for whole.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom, Write},
    ops::Range,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use ring::digest::{Context, SHA256};
use tickmark_evidence::Digest;

/// A larger object is read and written in chunks. A hundred threads may each hold a smaller one.
pub const HELD_BYTES: u64 = 1 << 20;
pub(crate) const CHUNK_BYTES: usize = 256 << 10;

pub type Stream = Box<dyn Read + Send>;

/// Bytes of a known size and digest. Clones share them.
#[derive(Clone)]
pub struct Content {
    source: Source,
    size: u64,
    sha256: Digest,
}

#[derive(Clone)]
enum Source {
    Memory(Bytes),
    /// From this offset on.
    Open(Arc<File>, u64),
    /// Opened for each reading, as a process may have few files open.
    Named(PathBuf),
}

impl From<Bytes> for Content {
    fn from(bytes: Bytes) -> Self {
        Self { size: bytes.len() as u64, sha256: Digest::of(&bytes), source: Source::Memory(bytes) }
    }
}

impl From<Vec<u8>> for Content {
    fn from(bytes: Vec<u8>) -> Self {
        Bytes::from(bytes).into()
    }
}

impl Content {
    /// The file's first `size` bytes, as they are now.
    pub fn at(path: &Path, size: u64) -> io::Result<Self> {
        Self::hashed(Source::Named(path.into()), size)
    }

    pub fn within(file: Arc<File>, range: Range<u64>) -> io::Result<Self> {
        Self::hashed(Source::Open(file, range.start), range.end - range.start)
    }

    pub fn of_file(file: File) -> io::Result<Self> {
        let size = file.metadata()?.len();
        Self::within(file.into(), 0..size)
    }

    fn hashed(source: Source, size: u64) -> io::Result<Self> {
        let unhashed = Self { source, size, sha256: Digest::default() };
        Ok(Self { sha256: digest_of(unhashed.unchecked()?)?, ..unhashed })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn sha256(&self) -> Digest {
        self.sha256
    }

    pub fn in_memory(&self) -> Option<&[u8]> {
        if let Source::Memory(bytes) = &self.source { Some(bytes) } else { None }
    }

    /// For looking into it. What is stored or sent comes from [`Content::open`].
    pub fn unchecked(&self) -> io::Result<impl Read + Seek + Send + Sync + use<>> {
        let source = match &self.source {
            Source::Named(path) => Source::Open(File::open(path)?.into(), 0),
            source => source.clone(),
        };
        Ok(Section { source, size: self.size, at: 0, changed: self.changed() })
    }

    fn changed(&self) -> String {
        let name = if let Source::Named(path) = &self.source { path.display().to_string() } else { "a file".into() };
        format!("{name} changed while it was read; wait until it is written")
    }

    pub fn open(&self) -> io::Result<impl Read + Send + Sync + use<>> {
        Ok(Checked::new(self.unchecked()?, self.size, self.sha256, self.changed()))
    }

    pub fn copy_to(&self, to: &mut impl Write) -> io::Result<()> {
        copy(self.open()?, to)
    }

    pub fn to_vec(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(self.size as usize)?;
        self.copy_to(&mut bytes).map(|()| bytes)
    }

    /// Of the parts joined with nothing between them.
    pub fn digest_of_all<'a>(parts: impl IntoIterator<Item = &'a Self>) -> io::Result<Digest> {
        let mut hasher = Hasher::default();
        parts.into_iter().try_for_each(|part| part.copy_to(&mut hasher)).map(|()| hasher.digest())
    }
}

struct Section {
    source: Source,
    size: u64,
    at: u64,
    changed: String,
}

impl Read for Section {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = self.size.saturating_sub(self.at).min(buffer.len() as u64) as usize;
        let read = match &self.source {
            Source::Memory(bytes) => bytes.get(self.at as usize..).unwrap_or_default().read(buffer)?,
            Source::Open(file, start) if most > 0 => file.read_at(&mut buffer[..most], start + self.at)?,
            _ => 0,
        };
        // A search would take the early end of a file that is being written anew for a clean one.
        if read == 0 && most > 0 {
            return Err(io::Error::other(self.changed.clone()));
        }
        self.at += read as u64;
        Ok(read)
    }
}

impl Seek for Section {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(by) => self.size.checked_add_signed(by),
            SeekFrom::Current(by) => self.at.checked_add_signed(by),
        };
        self.at = at.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.at)
    }
}

/// Gives its last bytes only once all have proved to be the expected ones. Otherwise it fails, and says `why`.
pub(crate) struct Checked<R> {
    from: R,
    left: u64,
    hasher: Hasher,
    expected: Digest,
    why: String,
}

impl<R> Checked<R> {
    pub fn new(from: R, size: u64, expected: Digest, why: String) -> Self {
        Self { from, left: size, hasher: Hasher::default(), expected, why }
    }
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = self.left.min(buffer.len() as u64) as usize;
        let read = if most > 0 { self.from.read(&mut buffer[..most])? } else { 0 };
        self.hasher.0.update(&buffer[..read]);
        self.left -= read as u64;
        if read == 0 && most > 0 || self.left == 0 && self.hasher.digest() != self.expected {
            return Err(io::Error::other(self.why.clone()));
        }
        Ok(read)
    }
}

struct Hasher(Context);

impl Default for Hasher {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl Hasher {
    fn digest(&self) -> Digest {
        let mut digest = Digest::default();
        digest.0.copy_from_slice(self.0.clone().finish().as_ref());
        digest
    }
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn copy(from: impl Read, to: &mut impl Write) -> io::Result<()> {
    io::copy(&mut BufReader::with_capacity(CHUNK_BYTES, from), to).map(drop)
}

pub(crate) fn digest_of(from: impl Read) -> io::Result<Digest> {
    let mut hasher = Hasher::default();
    copy(from, &mut hasher).map(|()| hasher.digest())
}
