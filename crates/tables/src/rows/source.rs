//! A file that can be read from its start more than once.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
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
pub(super) fn chunk(from: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(CHUNK_BYTES);
    from.take(CHUNK_BYTES as u64).read_to_end(&mut bytes).map(|_| bytes)
}

pub(crate) fn chunks(mut from: impl Read) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    std::iter::repeat_with(move || chunk(&mut from)).take_while(|bytes| !bytes.as_ref().is_ok_and(Vec::is_empty))
}

pub(crate) fn hash_into(hasher: &mut Sha256, from: impl Read) -> io::Result<()> {
    chunks(from).try_for_each(|bytes| bytes.map(|bytes| hasher.update(bytes)))
}

fn spooled(from: impl Read) -> Result<File, Invalid> {
    let mut file = tempfile::tempfile().map_err(no_room)?;
    chunks(from).try_for_each(|bytes| file.write_all(&bytes.map_err(unreadable)?).map_err(no_room))?;
    Ok(file)
}

impl Source {
    pub(crate) fn open(path: &Path) -> Result<Self, Invalid> {
        let file = if path == Path::new("-") {
            spooled(io::stdin())?
        } else if path.is_dir() {
            return Err(Invalid("it is a folder; give the table as one file".into()));
        } else {
            let file = File::open(path).map_err(unreadable)?;
            if path.is_file() { file } else { spooled(file)? }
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
        chunk(self.reader()?).map_err(unreadable)
    }

    pub(super) fn seekable(&self) -> Result<File, Invalid> {
        if self.is_gzip { spooled(self.reader()?) } else { self.rewound() }
    }

    /// The SHA-256 of the file as it was given.
    pub fn digest(&mut self) -> Result<Digest, Invalid> {
        let mut hasher = Sha256::new();
        hash_into(&mut hasher, self.rewound()?).map_err(unreadable)?;
        Ok(Digest(hasher.finalize().into()))
    }
}
