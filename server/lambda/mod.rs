//! `lambda`: the emitter as an AWS Lambda function. Nothing runs between events, so each is done when it is answered.

mod drops;
mod http;
mod no_index;
mod package;
mod runtime;

use std::{
    env,
    ffi::OsString,
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use runtime::RuntimeApi;
use serde_json::{Value, json};
use tickmark_archive::deadline;
use tickmark_emitter::Emitter;

use crate::{Status, cli::Global, commands::serve::Part, home::Home, service::Server};

const RUNTIME_API: &str = "AWS_LAMBDA_RUNTIME_API";

#[derive(Args)]
pub struct Lambda {
    /// A bucket whose new objects are sealed. Whoever may write there needs no token
    #[arg(long, env = "TICKMARK_DROP_BUCKET", value_name = "NAME", value_delimiter = ',')]
    drop_bucket: Vec<String>,
    /// Write the function's ZIP from this home, and end
    #[arg(long, value_name = "FILE.zip", requires = "binary")]
    package: Option<PathBuf>,
    /// For --package: the binary that the Dockerfile's `lambda` target built
    #[arg(long, value_name = "FILE", requires = "package")]
    binary: Option<PathBuf>,
}

/// The process's arguments. Lambda starts a file called `bootstrap`, and gives it none.
pub fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = env::args_os().collect();
    if matches!(&arguments[..], [name] if Path::new(name).ends_with("bootstrap")) && env::var_os(RUNTIME_API).is_some()
    {
        arguments.push("lambda".into());
    }
    arguments
}

struct Function<'a> {
    router: axum::Router,

    emitter: Emitter,
    drop_buckets: &'a [String],
}

impl Lambda {
    pub fn run(&self, global: &Global) -> Result<Status> {
        if let Some((binary, output)) = self.binary.as_ref().zip(self.package.as_ref()) {
            return package::write(global, binary, output);
        }
        let address = env::var(RUNTIME_API).ok().with_context(|| {
            format!("{RUNTIME_API} is not set, so this is not Lambda; run `tickmark serve --only emitter` instead")
        })?;
        let api = RuntimeApi::new(&address);
        let function = self.start(global).inspect_err(|error| drop(api.cannot_start(error)))?;
        loop {
            let (id, event) = api.next()?;
            let _span = tracing::info_span!("invocation", id).entered();
            let outcome = function.handle(&event);
            if let Err(error) = &outcome {
                complain!("error: {error:#}");
            }
            api.answer(&id, &outcome)?;
            // Frozen now, its writer could commit an entry hours after that entry's date. A crash harms nothing.
            ensure!(!deadline::was_missed(), "a request was given up while it worked, so the function starts anew");
        }
    }

    fn start(&self, global: &Global) -> Result<Function<'_>> {
        let folder = global.home.clone().or_else(|| env::var_os("LAMBDA_TASK_ROOT").map(Into::into));
        let mut home = Home::open(&folder.unwrap_or_else(|| global.folder()))?;
        // Each attachment would be sealed as a further run.
        let is_circular = home.bucket.as_ref().is_some_and(|it| self.drop_bucket.iter().any(|name| name == it.name()));
        ensure!(!is_circular, "TICKMARK_DROP_BUCKET names the archive's own bucket; drop files in another");
        if home.index.file().is_some_and(|file| File::options().write(true).open(file).is_err()) {
            home.index = Arc::new(no_index::NoIndex);
        }
        crate::commands::keys::warn_if_overdue(&home.archive());
        Ok(Function {
            router: Server::new(&home, Some(Part::Emitter), None)?.router,

            emitter: home.emitter(),
            drop_buckets: &self.drop_bucket,
        })
    }
}

impl Function<'_> {
    fn handle(&self, event: &[u8]) -> Result<Value> {
        let event: Value = serde_json::from_slice(event).context("the event is not JSON")?;
        let is_s3 = |record: &Value| record["s3"].is_object();
        if http::method(&event).is_some() {
            tickmark_archive::runtime::shared()?.block_on(http::answer(self.router.clone(), &event))
        } else if let Some(records) = event["Records"].as_array().filter(|records| records.iter().all(is_s3)) {
            drops::seal(&self.emitter, self.drop_buckets, records)
        } else if event["detail-type"] == "Scheduled Event" {
            let kept = self.emitter.keep_up();
            self.emitter.keep_witnessed();
            kept?;
            Ok(json!({ "upkeep": "done" }))
        } else {
            bail!(
                "this event is not an HTTP request, an S3 notification or a scheduled event; check the function's triggers"
            )
        }
    }
}
