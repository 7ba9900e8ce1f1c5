//! Jobs' outputs among the files that `emit` is given. Their content is hashed, and goes no further.

use std::{collections::BTreeSet, fs, path::Path};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use tickmark_engines::Output;
use tickmark_tables::{
    changes::{first_columns, is_export},
    envelope::{check, has_envelope},
};

use super::files::Input;
use crate::commands::envelope::{as_output, output_named, unsealed};

/// To see whether an output is also an engine's results, it is read whole.
const RESULTS_BYTES: u64 = 32 << 20;

/// Turns each output that has an envelope, or the file beside it, into one input.
pub fn among(inputs: Vec<Input>) -> Vec<Input> {
    let enveloped = |input: &Input| {
        let output = output_named(input.file().filter(|path| has_envelope(path))?);
        let is_results = is_also_results(&output);
        Some((output, is_results))
    };
    let outputs: Vec<_> = inputs.par_iter().map(enveloped).collect();
    let (mut all, mut seen) = (Vec::new(), BTreeSet::new());
    for (input, output) in inputs.into_iter().zip(outputs) {
        match output {
            None => all.push(input),
            Some((path, is_results)) if seen.insert(path.clone()) => {
                all.extend(is_results.then(|| Input::Named(path.clone())));
                all.push(Input::Envelope(path));
            }
            Some(_) => {}
        }
    }
    all
}

/// Results that were edited after their envelope was filled are refused with it.
fn is_also_results(path: &Path) -> bool {
    let is_results = || {
        fs::metadata(path).is_ok_and(|file| file.len() <= RESULTS_BYTES)
            && matches!(Input::Named(path.into()).read(None), Ok(Some(_)))
    };
    (first_columns(path).is_some_and(|columns| is_export(&columns, &Default::default())) || is_results())
        && check(path).is_ok_and(|checked| checked.edits.is_empty())
}

pub fn read(path: &Path) -> Result<Output> {
    let checked = check(path)?;
    ensure!(
        checked.edits.is_empty(),
        "{} was edited after its envelope was filled, so nothing of it is sealed: {}. Restore it, or run the job again",
        path.display(),
        checked.edits.join("; ")
    );
    as_output(path, &checked, checked.envelope.as_ref().with_context(|| unsealed(path))?)
}
