//! A large file's text, a character at a time. It reads as [`crate::text::decode`] reads a small one.

use std::{cell::Cell, io::Read, rc::Rc};

use tickmark_evidence::{
    Invalid,
    text::{Charset, Decoder, DecoderResult},
};

use super::source::{CHUNK_BYTES, Source, chunk, chunks, unreadable};

/// Snowflake's usual limit on one cell. It keeps an unclosed quote from filling the memory.
const MAX_ROW_BYTES: usize = 16 << 20;

#[derive(Clone, Copy)]
pub(super) struct Text(Charset);

impl Text {
    /// Judged by the whole file, so that the order of the rows does not matter.
    pub fn of(source: &Source) -> Result<Self, Invalid> {
        let mut read = Ok(());
        let chunks = chunks(source.reader()?).map_while(|it| it.map_err(|why| read = Err(unreadable(why))).ok());
        let charset = Charset::unicode_or_windows(chunks);
        read.map(|()| Self(charset))
    }

    pub fn warning(self) -> Option<String> {
        let words = "read as Windows-1252; if it is in another code page, save it as UTF-8, or its hash will differ";
        self.0.is_guessed().then(|| words.into())
    }

    pub fn chars(self, source: &Source) -> Result<Chars, Invalid> {
        Ok(Chars {
            reader: source.reader()?,
            decoder: Some(self.0.decoder()),
            text: String::new(),
            at: 0,
            fault: None,
            is_first: true,
            after_return: false,
            watch: Rc::default(),
        })
    }

    /// A fault in it shows when its row is read.
    pub fn start(self, source: &Source) -> Result<String, Invalid> {
        let chars = self.chars(source)?;
        let watch = chars.watch.clone();
        let start: String = chars.take(CHUNK_BYTES).collect();
        if start.contains('\n') { Ok(start) } else { watch.end_row(1).map(|()| start) }
    }
}

/// Why the characters ended early, for a reader that has handed them to a parser.
#[derive(Default)]
pub(super) struct Watch {
    fault: Cell<Option<String>>,
    row_bytes: Cell<usize>,
}

impl Watch {
    /// The rows that a parser makes of the characters, each with its number, or the fault that cut one short.
    pub fn numbered<I: Iterator>(self: Rc<Self>, mut rows: I) -> impl Iterator<Item = Result<(u64, I::Item), Invalid>> {
        (1..).map_while(move |number| {
            let row = rows.next().map(|row| (number, row));
            self.end_row(number).map(|()| row).transpose()
        })
    }

    fn end_row(&self, number: u64) -> Result<(), Invalid> {
        self.row_bytes.set(0);
        self.fault.take().map_or(Ok(()), |why| Err(Invalid(format!("row {number}: {why}"))))
    }
}

/// Without a byte-order mark, and with `\n` for each line end.
pub(super) struct Chars {
    reader: Box<dyn Read>,
    /// `None` once all is decoded.
    decoder: Option<Decoder>,
    text: String,
    at: usize,
    /// What follows `text`.
    fault: Option<String>,
    is_first: bool,
    after_return: bool,
    pub watch: Rc<Watch>,
}

impl Chars {
    fn refill(&mut self, mut decoder: Decoder) -> Result<(), String> {
        (self.text, self.at) = (String::new(), 0);
        let bytes = chunk(&mut self.reader).map_err(|why| unreadable(why).0)?;
        if self.watch.row_bytes.get() > MAX_ROW_BYTES {
            return Err("it is longer than 16 MiB; look for a quote that is never closed".into());
        }
        let (is_last, mut text) = (bytes.len() < CHUNK_BYTES, String::with_capacity(bytes.len() * 3 + 16));
        let (result, _) = decoder.decode_to_string_without_replacement(&bytes, &mut text, is_last);
        let mut rest = text.strip_prefix('\n').filter(|_| self.after_return).unwrap_or(&text);
        // A second mark comes from tools that add their own; 0x1A is the end-of-file mark of `copy`.
        if std::mem::take(&mut self.is_first) {
            rest = rest.trim_start_matches('\u{feff}');
        }
        if is_last {
            rest = rest.trim_end_matches('\u{1a}');
        }
        self.after_return = text.ends_with('\r');
        self.text = if rest.contains('\r') { rest.replace("\r\n", "\n").replace('\r', "\n") } else { rest.into() };
        if let Some(zero) = self.text.find('\0') {
            self.text.truncate(zero);
            return Err("it holds a zero byte, so this is not text; give CSV, JSON Lines or Parquet".into());
        }
        if result != DecoderResult::InputEmpty {
            let name = decoder.encoding().name();
            return Err(format!("it is not valid {name}: the file is cut short or mixes encodings; save it as UTF-8"));
        }
        self.decoder = (!is_last).then_some(decoder);
        Ok(())
    }
}

impl Iterator for Chars {
    type Item = char;

    fn next(&mut self) -> Option<char> {
        loop {
            if let Some(c) = self.text[self.at..].chars().next() {
                self.at += c.len_utf8();
                return Some(c);
            }
            let Some(decoder) = self.decoder.take() else {
                self.fault.take().into_iter().for_each(|why| self.watch.fault.set(Some(why)));
                return None;
            };
            self.watch.row_bytes.set(self.watch.row_bytes.get() + self.text.len());
            self.fault = self.refill(decoder).err();
        }
    }
}
