//! Writing to a terminal. Users' text cannot move the cursor or pass for a line of ours, and a closed pipe is no crash.

use std::{
    io::Write,
    path::Path,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};
use tickmark_evidence::words::{is_unsafe, number, plain_text};

macro_rules! filled {
    ($template:literal $($argument:tt)*) => { $crate::terminal::kept_within($template, format!($template $($argument)*)) };
}

macro_rules! say {
    ($($argument:tt)*) => { $crate::terminal::line(&mut std::io::stdout(), &filled!($($argument)*)) };
}

macro_rules! complain {
    ($($argument:tt)*) => { $crate::logs::complain(&filled!($($argument)*)) };
}

/// Indents the lines that values brought into a template. A value that is printed alone is a document, and stays.
pub fn kept_within(template: &str, text: String) -> String {
    let is_alone = template.starts_with('{') && template.find('}') == Some(template.len() - 1);
    if is_alone || text.matches('\n').count() == template.matches('\n').count() { text } else { indented(&text) }
}

/// Every line but the first starts with a space.
pub fn indented(text: &str) -> String {
    let indent = |(at, line): (usize, &str)| match at == 0 || line.starts_with("  ") || line == "\n" {
        true => line.into(),
        false => format!("  {line}"),
    };
    text.split_inclusive('\n').enumerate().map(indent).collect()
}

/// Writes each unsafe character as JSON's escape for it, so that JSON keeps its value. Each write is whole text.
pub struct Escaping<W>(pub W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let (text, mut done) = (String::from_utf8_lossy(bytes), 0);
        for (at, c) in text.char_indices().filter(|(_, c)| is_unsafe(*c)) {
            write!(self.0, "{}\\u{:04x}", &text[done..at], u32::from(c))?;
            done = at + c.len_utf8();
        }
        self.0.write_all(&text.as_bytes()[done..]).map(|()| bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

pub fn line(to: &mut dyn Write, text: &str) {
    let _ = writeln!(to, "{}", plain_text(text));
}

pub fn json(value: &impl serde::Serialize) {
    let mut out = Escaping(std::io::BufWriter::new(std::io::stdout().lock()));
    let _ = serde_json::to_writer_pretty(&mut out, value).map(|()| writeln!(out));
}

/// Prints aligned columns.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let rows = rows.into_iter().map(|row| row.map(|cell| cell.replace(['\n', '\t'], " ")));
    let rows: Vec<_> = [header.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|n| rows.iter().map(|row| row[n].chars().count()).max().unwrap_or(0));
    for row in rows {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:0$}", width.min(80))).collect();
        say!("{}", cells.join("  ").trim_end());
    }
}

/// Drawn on standard error, and only if that is a terminal. Without a `total` it counts.
pub fn progress(total: Option<u64>, unit: &str) -> ProgressBar {
    let shape = if total.is_some() { "{bar:40} {human_pos}/{human_len}" } else { "{spinner} {human_pos}" };
    let style = ProgressStyle::with_template(&format!("{shape} {unit} ({{elapsed}})"));
    let bar = total
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style.unwrap_or(ProgressStyle::default_bar()));
    // The clock keeps running while a batch is written.
    bar.enable_steady_tick(Duration::from_millis(250));
    bar
}

/// Shows `work`'s progress: as a bar on a terminal, and elsewhere as a line `every` so often, for a job's log.
pub fn with_progress<T>(
    total: Option<u64>,
    unit: &str,
    every: Duration,
    work: impl FnOnce(&(dyn Fn(u64) + Sync)) -> T,
) -> T {
    let (bar, (working, done)) = (&progress(total, unit), mpsc::channel::<()>());
    thread::scope(|scope| {
        scope.spawn(move || {
            while bar.is_hidden() && done.recv_timeout(every) == Err(RecvTimeoutError::Timeout) {
                let of = total.map_or_else(String::new, |total| format!(" of {}", number(total)));
                tracing::info!("{}{of} {unit}", number(bar.position()));
            }
        });
        let outcome = work(&|more| bar.inc(more));
        drop(working);
        bar.finish_and_clear();
        outcome
    })
}

/// For pasting into a shell.
pub fn quoted(path: &Path) -> String {
    let text = path.display().to_string();
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
