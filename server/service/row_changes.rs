//! Row changes through the API: what a sender must know, and sealing what it sends.

use std::io::Write;

use axum::{Extension, Json, response::IntoResponse};
use tickmark_app::http::{Problem, Result, Scope};
use tickmark_emitter::{EmitOptions, Emitter, Receipt, Submission};
use tickmark_evidence::Digest;
use tickmark_tables::changes::{
    SOURCE, first_columns, is_export,
    sent::{Sending, is_sent, split},
};

use super::{desk::problem, emit::Sealer};

pub async fn claims(scope: Scope, Extension(Sealer { emitter, .. }): Extension<Sealer>) -> Result<impl IntoResponse> {
    let registry = emitter.registry(&scope.grant().controls).map_err(problem)?;
    Ok(Json(registry.claims(emitter.now())))
}

/// Seals a batch that `emit` prepared, or an export in which no column needs masking. `None` if the file is neither.
pub fn seal(
    scope: &Scope,
    emitter: &Emitter,
    (name, bytes): (&str, &[u8]),
    submission: &Submission,
    dry_run: bool,
) -> Result<Option<Receipt>> {
    let registry = emitter.registry(&scope.grant().controls).map_err(problem)?;
    if is_sent(bytes) {
        return emitter.seal_changes(bytes, submission, &registry, dry_run).map(Some).map_err(problem);
    }
    let no_room = |cause: std::io::Error| Problem::unavailable("the server has no room for the file", cause);
    // The name may say which table it is of, and the random part before it must not read as a schema.
    let ending: String = name.chars().filter(|c| c.is_ascii_alphanumeric() || "._-$".contains(*c)).take(200).collect();
    let mut file = tempfile::Builder::new().prefix("_").suffix(&format!(".{ending}")).tempfile().map_err(no_room)?;
    file.write_all(bytes).map_err(no_room)?;
    let (claims, columns) = (registry.claims(emitter.now()), first_columns(file.path()).unwrap_or_default());
    if !is_export(&columns, &Default::default()) && !claims.iter().any(|it| is_export(&columns, &it.settings.headers)) {
        return Ok(None);
    }
    let options = &EmitOptions { original_sha256: Some(Digest::of(bytes)), ..submission.options.clone() };
    let sending = Sending {
        control: options.control.as_ref(),
        source: options.source.as_deref().unwrap_or(SOURCE),
        table: options.dataset.as_deref(),
        mask_key: &|_| Ok(None),
    };
    let (parts, warnings) = split(file.path(), &claims, &sending).map_err(problem)?;
    submission.check_attached_to(parts.len()).map_err(problem)?;
    let (mut receipt, submission) = (Receipt { warnings, ..Receipt::default() }, Submission { options, ..*submission });
    for part in parts {
        receipt.extend(emitter.seal_changes(part, &submission, &registry, dry_run).map_err(problem)?);
    }
    Ok(Some(receipt))
}
