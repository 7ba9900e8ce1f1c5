//! Pages that are frozen at a checkpoint of the catalog, and the sealing of a fresh one.

use tickmark_app::Address;
use tickmark_archive::{
    Error,
    frozen::{CheckpointId, Frozen},
};

use crate::web::{Call, Desk, Problem, Reply, Result};

/// The only addresses that [`seal`] leads back to. The first is its default.
const FROZEN: [&str; 8] = [
    "/report",
    "/report.xlsx",
    "/report.csv",
    "/trail",
    "/api/v1/access",
    "/api/v1/access/proof",
    "/api/v1/trail",
    "/api/v1/trail/proof",
];

/// What the reader can mend is told to them.
pub fn problem(error: Error) -> Problem {
    match error {
        Error::Invalid(why) => why.into(),
        error => error.into(),
    }
}

impl Call<'_> {
    /// Answers from the checkpoint that the address names, or sends the caller for a fresh one.
    pub fn at_checkpoint(&self, answer: impl FnOnce(&Frozen) -> Result<Reply>) -> Result<Reply> {
        match self.request.param_as("checkpoint")? {
            Some(id) => answer(&self.portal.archive.frozen(id).map_err(problem)?),
            None => {
                let path = if self.request.is_api() { "/api/v1/freeze" } else { "/freeze" };
                let address = Address { path: path.into(), ..self.address() };
                Ok(Reply::redirect(&address.with("back", self.request.uri.path()).href()))
            }
        }
    }
}

pub fn seal(call: &Call, desk: &Desk) -> Result<Reply> {
    let back = call.request.param("back").unwrap_or(FROZEN[0]);
    if !FROZEN.contains(&back) {
        return Err(Problem::bad(format!("back must be one of {}", FROZEN.join(", "))));
    }
    let checkpoint = CheckpointId(desk.vault.seal_heads_on_request()?.head);
    let address = Address { path: back.into(), ..call.address() };
    Ok(Reply::redirect(&address.with("back", "").with("checkpoint", checkpoint).href()))
}
