//! A file that can be read from its start more than once.

use std::{
    fs::File,
    io::{self, Read, Seek},
    path::Path,
};

use sha2::{Digest as _, Sha256};
use tickmark_evidence::{Digest, Invalid};

use crate::gzip::Unpacking;

pub(crate) const CHUNK_BYTES: usize = 64 << 10;

/// Its readers share one position, so only the newest may be used.
pub struct Source {
    file: File,
    is_gzip: bool,
}

pub(crate) fn unreadable(cause: io::Error) -> Invalid {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => {
            Invalid(format!("it is damaged or cut short ({cause}); export or copy it again"))
        }
        _ => Invalid(format!("it cannot be read: {cause}")),
    }
}

pub(crate) fn no_room(cause: io::Error) -> Invalid {
    let folder = std::env::temp_dir();
    Invalid(format!("a temporary file in {} failed: {cause}; set TMPDIR to a folder with room", folder.display()))
}

/// Up to `CHUNK_BYTES`; fewer only at the end.
pub(super) fn chunk(from: &mut dyn Read) -> Result<Vec<u8>, Invalid> {
    let mut bytes = Vec::with_capacity(CHUNK_BYTES);
    from.take(CHUNK_BYTES as u64).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

fn each_chunk(from: &mut dyn Read, mut take: impl FnMut(&[u8]) -> Result<(), Invalid>) -> Result<(), Invalid> {
    loop {
        match chunk(from)? {
            bytes if bytes.is_empty() => return Ok(()),
            bytes => take(&bytes)?,
        }
    }
}

fn spooled(from: &mut dyn Read) -> Result<File, Invalid> {
    let mut file = tempfile::tempfile().map_err(no_room)?;
    each_chunk(from, |bytes| io::Write::write_all(&mut file, bytes).map_err(no_room))?;
    Ok(file)
}

impl Source {
    pub(crate) fn open(path: &Path) -> Result<Self, Invalid> {
        let file = if path == Path::new("-") {
            spooled(&mut io::stdin())?
        } else if path.is_dir() {
            return Err(Invalid("it is a folder; give the table as one file".into()));
        } else {
            let mut file = File::open(path).map_err(unreadable)?;
            if path.is_file() { file } else { spooled(&mut file)? }
        };
        let plain = Self { file, is_gzip: false };
        Ok(Self { is_gzip: plain.start()?.starts_with(b"\x1f\x8b"), ..plain })
    }

    fn rewound(&self) -> Result<File, Invalid> {
        (&self.file).rewind().and_then(|()| self.file.try_clone()).map_err(unreadable)
    }

    /// Its contents, without gzip.
    pub(crate) fn reader(&self) -> Result<Box<dyn Read>, Invalid> {
        let file = self.rewound()?;
        Ok(if self.is_gzip { Box::new(Unpacking::new(file)) } else { Box::new(file) })
    }

    pub(crate) fn start(&self) -> Result<Vec<u8>, Invalid> {
        chunk(&mut self.reader()?)
    }

    pub(super) fn seekable(&self) -> Result<File, Invalid> {
        if self.is_gzip { spooled(&mut self.reader()?) } else { self.rewound() }
    }

    /// The SHA-256 of the file as it was given.
    pub fn digest(&mut self) -> Result<Digest, Invalid> {
        let mut hasher = Sha256::new();
        each_chunk(&mut self.rewound()?, |bytes| {
            hasher.update(bytes);
            Ok(())
        })?;
        Ok(Digest(hasher.finalize().into()))
    }
}
