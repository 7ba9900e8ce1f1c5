//! Finds the `audit` member of a JSON object. Only strings and brackets are followed, so `NaN` does no harm.

use std::io::{self, BufRead};

use super::{Member, Outline, pass_bom};
use crate::rows::chunks;

const NAME: &[u8] = b"\"audit\"";
const NO_OBJECT: Outline = Outline::NoRoom("it is not one JSON object in UTF-8");

/// The member that is being read.
#[derive(Default)]
struct Current {
    /// Just after the `{` or `,` before it.
    start: u64,
    /// As much of its name as tells it from `audit`.
    name: Vec<u8>,
    is_past_colon: bool,
    value_start: Option<u64>,
    value_end: u64,
}

#[derive(Default)]
struct Scan {
    /// Just after the first `{`.
    opening: Option<u64>,
    depth: u64,
    in_string: bool,
    is_escaped: bool,
    current: Current,
}

pub(super) fn outline(reader: &mut impl BufRead) -> io::Result<Outline> {
    let (mut scan, mut at) = (Scan::default(), pass_bom(reader)?);
    for chunk in chunks(reader) {
        for byte in chunk? {
            if let Some(outline) = scan.step(byte, at) {
                return Ok(outline);
            }
            at += 1;
        }
    }
    Ok(if scan.depth > 0 { Outline::CutShort } else { scan.opening.map_or(NO_OBJECT, Outline::Room) })
}

impl Scan {
    fn step(&mut self, byte: u8, at: u64) -> Option<Outline> {
        match (byte, self.depth) {
            _ if self.in_string => {
                self.in_string = self.is_escaped || byte != b'"';
                self.is_escaped = !self.is_escaped && byte == b'\\';
            }
            (b' ' | b'\t' | b'\r' | b'\n', _) => return None,
            (b'{', 0) if self.opening.is_none() => {
                (self.opening, self.depth, self.current.start) = (Some(at + 1), 1, at + 1);
                return None;
            }
            (_, 0) => return Some(NO_OBJECT),
            (b',' | b'}', 1) => return self.end_member(byte == b',', at),
            (b':', 1) if !self.current.is_past_colon => {
                self.current.is_past_colon = true;
                return None;
            }
            (b'"', _) => self.in_string = true,
            (_, 1) if !self.current.is_past_colon => return Some(NO_OBJECT),
            (b'{' | b'[', _) => self.depth += 1,
            (b'}' | b']', _) => self.depth -= 1,
            _ => {}
        }
        if self.current.is_past_colon {
            self.current.value_start.get_or_insert(at);
            self.current.value_end = at + 1;
        } else if self.current.name.len() <= NAME.len() {
            self.current.name.push(byte);
        }
        None
    }

    fn end_member(&mut self, has_comma: bool, at: u64) -> Option<Outline> {
        let ended = std::mem::replace(&mut self.current, Current { start: at + 1, ..Current::default() });
        self.depth = has_comma.into();
        let value = ended.value_start.filter(|_| ended.name == NAME)?..ended.value_end;
        // The last member takes the comma before it.
        let cut = match has_comma {
            true => ended.start..at + 1,
            false => ended.start - u64::from(self.opening != Some(ended.start))..value.end,
        };
        Some(Outline::Audit(Member { cut, value }))
    }
}
