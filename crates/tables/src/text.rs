//! A small file's text, with a word to check where its code page is a guess.

use tickmark_evidence::{Invalid, text::Charset};

use crate::{rows::CHUNK_BYTES, shown};

#[derive(Debug)]
pub struct Decoded {
    /// Without a byte-order mark, and with `\n` for each line end.
    pub text: String,
    /// Set where the encoding is a guess, as no file names its code page.
    pub warning: Option<String>,
}

/// Decodes a whole file. No byte is replaced or dropped.
pub fn decode(bytes: &[u8]) -> Result<Decoded, Invalid> {
    let charset = Charset::unicode_or_windows(bytes.chunks(CHUNK_BYTES));
    let (text, damaged) = charset.decode(bytes);
    // A second mark comes from tools that add their own; 0x1A is the end-of-file mark of `copy`.
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}').replace("\r\n", "\n").replace('\r', "\n");
    let first_line_with = |odd: fn(char) -> bool| (1..).zip(text.lines()).find(|(_, line)| line.contains(odd));
    if text.contains('\0') {
        return Err(Invalid("this is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8".into()));
    }
    if damaged {
        let line = first_line_with(|c| c == char::REPLACEMENT_CHARACTER).map_or(1, |(number, _)| number);
        return Err(Invalid(format!(
            "line {line} is not valid {}: the file is cut short or mixes encodings; save it again as UTF-8",
            charset.name()
        )));
    }
    let guessed = if charset.is_guessed() { first_line_with(|c| !c.is_ascii()) } else { None };
    let warning = guessed.map(|(number, line)| {
        let word = line.split([' ', ',', ';', '\t']).find(|word| !word.is_ascii()).unwrap_or(line);
        format!("read as Windows-1252; if {} in line {number} looks wrong, save the file as UTF-8", shown(word))
    });
    Ok(Decoded { text, warning })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let utf_16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
        for bytes in [
            "\u{feff}Café €\r".into(),
            utf_16("\u{feff}Café €\r\n", u16::to_le_bytes),
            utf_16("\u{feff}Café €\n", u16::to_be_bytes),
            utf_16("Café €\n", u16::to_le_bytes),
            utf_16("Café €\n", u16::to_be_bytes),
            b"Caf\xe9 \x80\n\x1a".to_vec(),
        ] {
            assert_eq!(decode(&bytes).unwrap().text, "Café €\n");
        }
    }

    #[test]
    fn a_guess_is_said_and_damage_is_refused() {
        assert!(decode(b"a\nthe Caf\xe9\n").unwrap().warning.unwrap().contains("\"Café\" in line 2"));
        assert!(decode(b"Caf\xc3\xa9\nCaf\xe9\n").unwrap_err().0.starts_with("line 2 is not valid UTF-8"));
        assert!(decode(b"Caf\xc3").is_err() && decode(b"\xff\xfea\0b").is_err() && decode(b"abcdefg\0h").is_err());
    }
}
