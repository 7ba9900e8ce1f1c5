//! A submission's body, which is never held whole.

use std::io::{self, Read};

use tickmark_archive::store::Content;

pub struct Body {
    pub boundary: String,
    pieces: Vec<Content>,
}

fn text(text: String) -> Content {
    text.into_bytes().into()
}

impl Body {
    /// Each part has its field and its file's name. The boundary is a digest of the parts, so no part can hold it and
    /// the same submission has the same bytes.
    pub fn of(parts: &[(&str, &str, Content)]) -> io::Result<Self> {
        let (boundary, mut pieces) = (Content::digest_of_all(parts.iter().map(|(.., it)| it))?.to_string(), Vec::new());
        for (field, name, content) in parts {
            let name = name.replace(|c: char| c.is_control() || "\"\\".contains(c), "_");
            let header = format!("Content-Disposition: form-data; name=\"{field}\"; filename=\"{name}\"");
            pieces.extend([text(format!("--{boundary}\r\n{header}\r\n\r\n")), content.clone(), text("\r\n".into())]);
        }
        pieces.push(text(format!("--{boundary}--\r\n")));
        Ok(Self { boundary, pieces })
    }

    /// One that was written out.
    pub fn written(boundary: &str, content: Content) -> Self {
        Self { boundary: boundary.into(), pieces: vec![content] }
    }

    pub fn prepend(&mut self, field: &str, value: &str) {
        let header = format!("Content-Disposition: form-data; name=\"{field}\"");
        self.pieces.insert(0, text(format!("--{}\r\n{header}\r\n\r\n{value}\r\n", self.boundary)));
    }

    pub fn size(&self) -> u64 {
        self.pieces.iter().map(Content::size).sum()
    }

    /// It fails before its end if a file has changed.
    pub fn open(&self) -> impl Read {
        Reading { rest: self.pieces.iter(), piece: Box::new(io::empty()) }
    }
}

struct Reading<'a> {
    rest: std::slice::Iter<'a, Content>,
    piece: Box<dyn Read>,
}

impl Read for Reading<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.piece.read(buffer)?;
            if read > 0 || buffer.is_empty() {
                return Ok(read);
            }
            let Some(next) = self.rest.next() else { return Ok(0) };
            self.piece = Box::new(next.open()?);
        }
    }
}
