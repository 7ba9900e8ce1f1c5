//! The errors and warnings of one file.

use tickmark_evidence::Invalid;

/// Past so many lines, the rest are the same few faults again.
const MAX_LISTED: usize = 1000;

pub struct Report {
    file_name: String,
    errors: Lines,
    warnings: Lines,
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
        Self {
            file_name: file_name.replace(char::is_control, "?"),
            errors: Lines::default(),
            warnings: Lines::default(),
        }
    }

    pub fn error(&mut self, line: String) {
        self.errors.push(line);
    }

    pub fn warn(&mut self, line: String) {
        self.warnings.push(line);
    }

    /// The warnings, if there is no error.
    pub fn finish(self) -> Result<Vec<String>, Invalid> {
        let (name, count, errors) = (self.file_name, self.errors.count, self.errors.into_vec().join("\n  "));
        match count {
            0 => Ok(self.warnings.into_vec().iter().map(|warning| format!("{name}: {warning}")).collect()),
            1 => Err(Invalid(format!("{name}: {errors}"))),
            _ => Err(Invalid(format!("{name} has {count} errors:\n  {errors}"))),
        }
    }
}
