//! Writing to a terminal. Users' text cannot move the cursor, and a closed pipe is no crash.

use std::{
    io::Write,
    path::Path,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};

macro_rules! say {
    ($($argument:tt)*) => { $crate::terminal::line(&mut std::io::stdout(), &format!($($argument)*)) };
}

macro_rules! complain {
    ($($argument:tt)*) => { $crate::logs::complain(&format!($($argument)*)) };
}

pub fn line(to: &mut dyn Write, text: &str) {
    let _ = writeln!(to, "{}", tickmark_app::plain_text(text));
}

pub fn json(value: &impl serde::Serialize) {
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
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
                let of = total.map_or_else(String::new, |total| format!(" of {}", tickmark_app::number(total)));
                tracing::info!("{}{of} {unit}", tickmark_app::number(bar.position()));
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
