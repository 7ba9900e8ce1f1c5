//! Finds the `audit` block of a YAML document, or of Markdown's front matter, by its lines.

use std::{
    io::{self, BufRead, Read},
    ops::Range,
};

use saphyr_parser::{Event, Parser};

use super::{Member, Outline, pass_bom};

const NO_MAP: &str = "its YAML is not a map with its keys at the start of their lines";
pub(super) const OWN_MEMBER: &str = "it has an `audit` member of its own";
const LINE_START_BYTES: usize = 4096;

/// Passes a line and gives its length. It keeps all that the scan asks of one: its start, and the next visible byte.
fn read_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<u64> {
    let mut next = |to: &mut Vec<u8>| {
        to.clear();
        reader.by_ref().take(LINE_START_BYTES as u64).read_until(b'\n', to).map(|length| length as u64)
    };
    let (mut length, mut piece) = (next(line)?, Vec::new());
    let mut goes_on = !line.ends_with(b"\n");
    while goes_on {
        length += next(&mut piece)?;
        goes_on = piece.last().is_some_and(|byte| *byte != b'\n');
        if line.len() == LINE_START_BYTES {
            line.extend(piece.trim_ascii_start().first());
        }
    }
    Ok(length)
}

fn is_marker(line: &[u8]) -> bool {
    (line.starts_with(b"---") || line.starts_with(b"...")) && line.get(3).is_none_or(u8::is_ascii_whitespace)
}

fn is_fence(line: &[u8]) -> bool {
    matches!(line.trim_ascii_end(), b"---" | b"...")
}

fn is_blank_or_comment(text: &[u8]) -> bool {
    matches!(text.trim_ascii_start().first(), None | Some(b'#'))
}

/// The lines so far.
#[derive(Default)]
struct Scan {
    /// The first line with content: its offset, and whether a key can go before it.
    first: Option<(u64, bool)>,
    block: Option<Range<u64>>,
    is_block_over: bool,
}

impl Scan {
    fn step(&mut self, line: &[u8], range: Range<u64>) {
        let is_indented = matches!(line.first(), Some(b' ' | b'\t'));
        match &mut self.block {
            Some(_) if self.is_block_over || line.trim_ascii().is_empty() || line.starts_with(b"#") => {}
            Some(block) if is_indented => block.end = range.end,
            Some(_) => self.is_block_over = true,
            None if line.starts_with(b"audit:") => self.block = Some(range.clone()),
            None => {}
        }
        let rest = line.get(if is_marker(line) { 3.. } else { 0.. }).unwrap_or_default();
        if self.first.is_none() && !is_blank_or_comment(rest) && !line.starts_with(b"%") {
            let is_key = !is_indented && !is_marker(line) && !matches!(line.first(), Some(b'{' | b'&' | b'!'));
            self.first = Some((range.start, is_key));
        }
    }

    fn outline(self) -> Outline {
        match (self.block, self.first) {
            (Some(block), _) => Outline::Audit(Member { cut: block.clone(), value: block }),
            (None, Some((at, true))) => Outline::Room(at),
            _ => Outline::NoRoom(NO_MAP),
        }
    }
}

pub(super) fn outline(reader: &mut impl BufRead, is_markdown: bool) -> io::Result<Outline> {
    let start = pass_bom(reader)?;
    let (mut scan, mut line, mut at) = (Scan::default(), Vec::new(), start);
    if is_markdown {
        at += read_line(reader, &mut line)?;
        match line.trim_ascii_end() {
            b"---" => {}
            b"+++" => return Ok(Outline::NoRoom("its front matter is TOML")),
            _ => return Ok(Outline::NoFrontMatter(start)),
        }
    }
    let inside = at;
    loop {
        let end = at + read_line(reader, &mut line)?;
        if is_markdown && line.is_empty() {
            return Ok(Outline::NoFrontMatter(start));
        }
        // Front matter that holds nothing else came with the envelope, and goes with it.
        if is_markdown && is_fence(&line) && scan.block == Some(inside..at) {
            return Ok(Outline::Audit(Member { cut: start..end, value: inside..at }));
        }
        let is_end = match is_markdown {
            true => is_fence(&line),
            false => line.is_empty() || scan.is_block_over || is_marker(&line) && scan.first.is_some(),
        };
        if is_end {
            return Ok(scan.outline());
        }
        scan.step(&line, at..end);
        at = end;
    }
}

/// Why a further key cannot go into the first document, if it cannot. The error is for what is not YAML.
pub(super) fn obstacle(reader: impl BufRead) -> Result<Option<&'static str>, String> {
    let lines = reader.split(b'\n').map_while(Result::ok);
    let characters = lines.flat_map(|line| String::from_utf8_lossy(&line).chars().chain(['\n']).collect::<Vec<_>>());
    let (mut depth, mut is_key) = (0_usize, true);
    for event in Parser::new_from_iter(characters.skip_while(|mark| *mark == '\u{feff}')) {
        let (event, _) = event.map_err(|error| format!("line {}: {}", error.marker().line(), error.info()))?;
        match (&event, depth) {
            (Event::DocumentEnd | Event::StreamEnd, _) => break,
            (Event::Scalar(..) | Event::SequenceStart(..), 0) => return Ok(Some(NO_MAP)),
            (Event::Scalar(name, ..), 1) if is_key && name == "audit" => return Ok(Some(OWN_MEMBER)),
            (Event::MappingStart(..) | Event::SequenceStart(..), _) => {
                depth += 1;
                continue;
            }
            (Event::MappingEnd | Event::SequenceEnd, _) => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_key ^= depth == 1;
    }
    Ok(None)
}
