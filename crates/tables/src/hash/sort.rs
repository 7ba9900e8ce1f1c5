//! Sorts more lines than the memory holds, through temporary files that have no name and go with the process.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Seek, Write},
    ops::Range,
};

/// Well under the 256 files that macOS lets a process open.
const MAX_MERGED: usize = 48;
/// A merge holds a line of each file, so fewer are merged at once where lines are long.
const MERGED_BYTES: usize = 128 << 20;

pub struct Sorter {
    budget: usize,
    bytes: Vec<u8>,
    lines: Vec<Range<usize>>,
    /// Sorted files, by how many merges each has been through.
    levels: Vec<Vec<File>>,
    longest: usize,
}

type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> io::Result<()>;

fn written(fill: impl FnOnce(Sink) -> io::Result<()>) -> io::Result<File> {
    let mut out = BufWriter::new(tempfile::tempfile()?);
    fill(&mut |line| out.write_all(line))?;
    out.rewind()?;
    Ok(out.into_inner()?)
}

fn merge(files: Vec<File>, sink: Sink) -> io::Result<()> {
    let mut readers: Vec<_> = files.into_iter().map(BufReader::new).collect();
    // An empty line stands for one that is still to be read.
    let mut heads: BinaryHeap<_> = (0..readers.len()).map(|at| Reverse((Vec::new(), at))).collect();
    while let Some(Reverse((mut line, at))) = heads.pop() {
        if !line.is_empty() {
            sink(&line)?;
            line.clear();
        }
        if readers[at].read_until(b'\n', &mut line)? > 0 {
            heads.push(Reverse((line, at)));
        }
    }
    Ok(())
}

impl Sorter {
    /// `budget` is the bytes that are sorted at once.
    pub fn new(budget: usize) -> Self {
        Self { budget, bytes: Vec::new(), lines: Vec::new(), levels: Vec::new(), longest: 1 }
    }

    /// `line` ends with its only line feed.
    pub fn push(&mut self, line: &[u8]) -> io::Result<()> {
        if self.bytes.len() + line.len() + size_of_val(&self.lines[..]) > self.budget {
            self.spill()?;
        }
        self.longest = self.longest.max(line.len());
        self.lines.push(self.bytes.len()..self.bytes.len() + line.len());
        self.bytes.extend_from_slice(line);
        Ok(())
    }

    fn drain(&mut self, sink: Sink) -> io::Result<()> {
        let bytes = &self.bytes;
        self.lines.sort_unstable_by(|a, b| bytes[a.start..a.end].cmp(&bytes[b.start..b.end]));
        self.lines.drain(..).try_for_each(|line| sink(&bytes[line]))?;
        self.bytes.clear();
        Ok(())
    }

    fn width(&self) -> usize {
        (MERGED_BYTES / self.longest).clamp(2, MAX_MERGED)
    }

    fn spill(&mut self) -> io::Result<()> {
        let (mut file, width) = (written(|sink| self.drain(sink))?, self.width());
        for level in &mut self.levels {
            level.push(file);
            if level.len() < width {
                return Ok(());
            }
            file = written(|sink| merge(std::mem::take(level), sink))?;
        }
        self.levels.push(vec![file]);
        Ok(())
    }

    /// Hands over every line, in the order of their bytes.
    pub fn finish(mut self, sink: Sink) -> io::Result<()> {
        if self.levels.is_empty() {
            return self.drain(sink);
        }
        self.spill()?;
        let (width, mut files) = (self.width(), Vec::from_iter(self.levels.into_iter().flatten()));
        while width < MAX_MERGED && files.len() > width {
            let merged = written(|sink| merge(files.drain(..width).collect(), sink))?;
            files.push(merged);
        }
        merge(files, sink)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_budget_gives_the_same_order() {
        let lines: Vec<_> = (0..3000).map(|n| format!("{}\n", n * 7919 % 1013)).collect();
        let mut expected = lines.clone();
        expected.sort();
        for budget in [0, 100, 5000, usize::MAX] {
            let (mut sorter, mut sorted) = (Sorter::new(budget), Vec::new());
            lines.iter().for_each(|line| sorter.push(line.as_bytes()).unwrap());
            sorter.finish(&mut |line| sorted.write_all(line)).unwrap();
            assert_eq!(sorted, expected.concat().as_bytes(), "{budget}");
        }
    }
}
