//! Row changes through the API: what a sender must know, and sealing what it sends.

use std::io::BufReader;

use axum::{Extension, Json, response::IntoResponse};
use tickmark_app::http::{Problem, Result, Scope};
use tickmark_archive::store::Content;
use tickmark_emitter::{EmitOptions, Emitter, Receipt, Submission};
use tickmark_tables::changes::{
    SOURCE, first_columns, is_export,
    sent::{Sending, is_sent, split},
};

use super::{
    desk::problem,
    emit::{Sealer, start_of, unread},
};

pub async fn claims(scope: Scope, Extension(Sealer { emitter, .. }): Extension<Sealer>) -> Result<impl IntoResponse> {
    let registry = emitter.registry(&scope.grant().controls).map_err(problem)?;
    Ok(Json(registry.claims(emitter.now())))
}

/// Seals a batch that `emit` prepared, or an export in which no column needs masking. `None` if the file is neither.
pub fn seal(
    scope: &Scope,
    emitter: &Emitter,
    (name, content): (&str, &Content),
    submission: &Submission,
    dry_run: bool,
) -> Result<Option<Receipt>> {
    let registry = emitter.registry(&scope.grant().controls).map_err(problem)?;
    if is_sent(&start_of(content)?) {
        let batch = BufReader::new(content.open().map_err(unread)?);
        return emitter.seal_changes(batch, submission, &registry, dry_run).map(Some).map_err(problem);
    }
    let no_room = |cause: std::io::Error| Problem::unavailable("the server has no room for the file", cause);
    // The name may say which table it is of, and the random part before it must not read as a schema.
    let ending: String = name.chars().filter(|c| c.is_ascii_alphanumeric() || "._-$".contains(*c)).take(200).collect();
    let mut file = tempfile::Builder::new().prefix("_").suffix(&format!(".{ending}")).tempfile().map_err(no_room)?;
    content.copy_to(&mut file).map_err(no_room)?;
    let (claims, columns) = (registry.claims(emitter.now()), first_columns(file.path()).unwrap_or_default());
    if !is_export(&columns, &Default::default()) && !claims.iter().any(|it| is_export(&columns, &it.settings.headers)) {
        return Ok(None);
    }
    let options = &EmitOptions { original_sha256: Some(content.sha256()), ..submission.options.clone() };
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
