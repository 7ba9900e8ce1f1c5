//! The errors and warnings of one file.

use serde::Serialize;
use tickmark_evidence::Invalid;

/// Past so many lines, the rest are the same few faults again.
const MAX_LISTED: usize = 1000;

#[derive(Default)]
pub struct Report {
    file_name: String,
    errors: Lines,
    warnings: Lines,
    passed_over: Lines,
    read_as: Vec<String>,
}

/// What there is to say of a file that could be read.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Remarks {
    /// One line each, starting with the file's name.
    pub warnings: Vec<String>,
    /// The sheets and rows that hold no control.
    pub passed_over: Vec<String>,
    /// The columns that were read under another name than their own.
    pub read_as: Vec<String>,
}

#[derive(Default)]
struct Lines {
    listed: Vec<String>,
    count: usize,
}

impl Lines {
    fn push(&mut self, line: String) {
        self.count += 1;
        if self.count <= MAX_LISTED {
            self.listed.push(line);
        }
    }

    fn into_vec(mut self) -> Vec<String> {
        if self.count > MAX_LISTED {
            self.listed.push(format!("and {} more", self.count - MAX_LISTED));
        }
        self.listed
    }
}

impl Report {
    pub fn new(file_name: &str) -> Self {
        Self { file_name: file_name.replace(char::is_control, "?"), ..Self::default() }
    }

    pub fn error(&mut self, line: String) {
        self.errors.push(line);
    }

    pub fn warn(&mut self, line: String) {
        self.warnings.push(line);
    }

    pub fn pass_over(&mut self, line: String) {
        self.passed_over.push(line);
    }

    pub fn read_as(&mut self, words: String) {
        if !self.read_as.contains(&words) {
            self.read_as.push(words);
        }
    }

    pub fn has_errors(&self) -> bool {
        self.errors.count > 0
    }

    pub fn finish(self) -> Result<Remarks, Invalid> {
        let (name, count, errors) = (self.file_name, self.errors.count, self.errors.into_vec().join("\n  "));
        match count {
            0 => Ok(Remarks {
                warnings: self.warnings.into_vec().iter().map(|warning| format!("{name}: {warning}")).collect(),
                passed_over: self.passed_over.into_vec(),
                read_as: self.read_as,
            }),
            1 => Err(Invalid(format!("{name}: {errors}"))),
            _ => Err(Invalid(format!("{name} has {count} errors:\n  {errors}"))),
        }
    }
}
