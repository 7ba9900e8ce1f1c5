//! From bytes to text, for every file that people bring.
//!
//! `encoding_rs` reads the byte order mark and decodes. The manual promises two more things, which its companion
//! `chardetng` cannot give: UTF-16 without a mark, and Windows-1252 rather than a guess among code pages, which would
//! change a table's hash. They are the two constructors here.

use std::borrow::Cow;

pub use encoding_rs::{Decoder, DecoderResult};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// How many of a file's first units are looked at for the zero bytes of UTF-16.
const UTF_16_SAMPLE_UNITS: usize = 512;

#[derive(Debug, Clone, Copy)]
pub struct Charset(&'static Encoding);

impl Charset {
    /// UTF-16 if the file is marked so, or its first character or most are ASCII in UTF-16. Else UTF-8.
    pub fn unicode(start: &[u8]) -> Self {
        let units = &start.as_chunks().0[..UTF_16_SAMPLE_UNITS.min(start.len() / 2)];
        let reads_as = |order: fn([u8; 2]) -> u16| {
            let is_ascii = |unit: &&[u8; 2]| (1..128).contains(&order(**unit));
            units.first().filter(is_ascii).is_some() || units.iter().filter(is_ascii).count() > units.len() / 2
        };
        Self(match Encoding::for_bom(start) {
            Some((marked, _)) => marked,
            None if reads_as(u16::from_le_bytes) => UTF_16LE,
            None if reads_as(u16::from_be_bytes) => UTF_16BE,
            None => UTF_8,
        })
    }

    /// As [`Charset::unicode`], but Windows-1252 for a file that is not UTF-8 and holds no UTF-8 sequence.
    /// That code page seldom forms one by chance, so one that is there means damaged UTF-8.
    pub fn unicode_or_windows(chunks: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        let (mut bytes, mut is_utf_8) = (Vec::new(), true);
        for (number, chunk) in chunks.into_iter().enumerate() {
            // A sequence may have begun in the last three bytes.
            bytes.drain(..bytes.len().saturating_sub(3));
            bytes.extend_from_slice(chunk.as_ref());
            if number == 0 && (Encoding::for_bom(&bytes).is_some() || Self::unicode(&bytes).0 != UTF_8) {
                return Self::unicode(&bytes);
            }
            if !bytes.is_ascii() && bytes.utf8_chunks().any(|it| !it.valid().is_ascii()) {
                return Self(UTF_8);
            }
            is_utf_8 &= !str::from_utf8(&bytes).is_err_and(|error| error.error_len().is_some());
        }
        Self(if is_utf_8 { UTF_8 } else { WINDOWS_1252 })
    }

    /// No file names its code page.
    pub fn is_guessed(self) -> bool {
        self.0 == WINDOWS_1252
    }

    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// The text without its byte order mark, and whether bytes that are not valid were replaced.
    pub fn decode(self, bytes: &[u8]) -> (Cow<'_, str>, bool) {
        self.0.decode_with_bom_removal(bytes)
    }

    /// The same, for a file that comes in chunks.
    pub fn decoder(self) -> Decoder {
        self.0.new_decoder_with_bom_removal()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_chunks_end_changes_nothing() {
        for (bytes, name) in [
            ("ab 😀 c".as_bytes(), "UTF-8"),
            (b"ab \xe9 c", "windows-1252"),
            (b"ab \xe9 c \xc3\xa9", "UTF-8"),
            (b"ab \xc3", "UTF-8"),
        ] {
            for size in 2..=bytes.len() {
                assert_eq!(Charset::unicode_or_windows(bytes.chunks(size)).name(), name, "{bytes:?} by {size}");
            }
        }
    }

    #[test]
    fn zeros_alone_are_no_utf_16() {
        let little = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
        assert_eq!([little("№;Kwota"), little("{漢字漢字")].map(|it| Charset::unicode(&it).name()), ["UTF-16LE"; 2]);
        // As in a tar file, which must be searched for credentials as it is.
        assert_eq!(Charset::unicode(&[&b"profiles.yml"[..], &[0; 500]].concat()).name(), "UTF-8");
    }
}
