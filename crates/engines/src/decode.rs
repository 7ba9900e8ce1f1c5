//! The text of an engine's file, which may be gzip, within its limit.

use std::{
    borrow::Cow,
    io::{self, Read},
};

use flate2::read::MultiGzDecoder;
use tickmark_evidence::text::Charset;

use crate::{ReadError, json, limits::MIB};

pub const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// dbt names the kind of its file in the first member; this allows for any indentation.
const START_BYTES: usize = 4096;

/// What unpacks to more is measured before it is kept, so that refusing a bomb takes no memory.
const UNMEASURED_BYTES: u64 = 8 << 20;

/// The first few thousand characters, as far as they can be read.
pub fn start(bytes: &[u8]) -> String {
    first(bytes, START_BYTES)
}

pub fn first(bytes: &[u8], length: usize) -> String {
    let mut start = Vec::new();
    if bytes.starts_with(&GZIP_MAGIC) {
        // Damage is reported when the whole file is read.
        let _ = MultiGzDecoder::new(bytes).take(length as u64).read_to_end(&mut start);
    } else {
        start.extend(bytes.iter().take(length));
    }
    lossy(&start).into_owned()
}

pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    Charset::unicode(bytes).decode(bytes).0
}

/// The whole text of a file that starts like JSON.
pub fn text(bytes: &[u8], limit: usize) -> Result<Cow<'_, str>, ReadError> {
    check_outside(&start(bytes), bytes.len() as u64, limit)?;
    if !bytes.starts_with(&GZIP_MAGIC) {
        return characters(bytes);
    }
    let inflated = inflate(bytes, limit).map_err(|error| {
        ReadError::Broken(format!("its gzip data is cut short or damaged ({error}); copy or compress it again"))
    })?;
    let inflated = inflated.ok_or_else(|| too_large("decompressed, it is", limit))?;
    Ok(match characters(&inflated)? {
        // A manifest may be too large to hold twice.
        Cow::Borrowed(text) if text.len() == inflated.len() => String::from_utf8(inflated).unwrap_or_default().into(),
        text => text.into_owned().into(),
    })
}

pub fn check_outside(start: &str, length: u64, limit: usize) -> Result<(), ReadError> {
    json::check_start(start)?;
    if length > limit as u64 { Err(too_large("it is", limit)) } else { Ok(()) }
}

/// `None` past the limit.
fn inflate(bytes: &[u8], limit: usize) -> io::Result<Option<Vec<u8>>> {
    let (mut reader, mut inflated) = (MultiGzDecoder::new(bytes).take(limit as u64 + 1), Vec::new());
    reader.by_ref().take(UNMEASURED_BYTES).read_to_end(&mut inflated)?;
    let length = inflated.len() + io::copy(&mut reader, &mut io::sink())? as usize;
    if (inflated.len() + 1..=limit).contains(&length) {
        inflated = vec![0; length];
        MultiGzDecoder::new(bytes).read_exact(&mut inflated)?;
    }
    Ok((length <= limit).then_some(inflated))
}

fn too_large(subject: &str, limit: usize) -> ReadError {
    ReadError::TooLarge(format!(
        "{subject} larger than the limit of {} MiB; have the engine write fewer failed rows, or split the run",
        limit / MIB
    ))
}

fn characters(bytes: &[u8]) -> Result<Cow<'_, str>, ReadError> {
    let charset = Charset::unicode(bytes);
    match charset.decode(bytes) {
        (text, false) => Ok(text),
        (_, true) => Err(ReadError::Broken(format!(
            "it is not valid {}, so it is cut short or in another encoding; write it again as UTF-8",
            charset.name()
        ))),
    }
}
