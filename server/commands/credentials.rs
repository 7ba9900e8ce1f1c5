//! `token` and `link`.

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::json;
use tickmark_emitter::Grant;
use tickmark_evidence::{
    ControlId,
    access::{Credential, CredentialKind, Role},
    entry::Sealed,
    period::Period,
    time::parse_duration,
};

use crate::{Status, cli::Global, terminal};

#[derive(Subcommand)]
pub enum Token {
    /// Print a new bearer token; it is shown only this once
    Create(GrantArgs),
    /// List tokens and links
    List,
    /// End a token or a link, and the sessions that came of it
    Revoke {
        /// From `token list`
        id: String,
        /// Who revokes it
        #[arg(long, env = "USER", default_value = "admin", hide_env_values = true)]
        by: String,
    },
}

#[derive(Subcommand)]
pub enum Link {
    /// Print a link that signs one person in, once
    Create(GrantArgs),
}

#[derive(Args)]
pub struct GrantArgs {
    /// Whose it is: an e-mail address, or a scheduler's name
    #[arg(long)]
    subject: String,
    /// auditor, owner, committee, admin or emitter
    #[arg(long)]
    role: Role,
    /// A control that it covers; may be repeated [default: all, or for an owner their own]
    #[arg(long = "control", value_name = "ID")]
    controls: Vec<ControlId>,
    /// The period whose evidence it covers [default: all]
    #[arg(long)]
    period: Option<Period>,
    /// The engagement whose controls, period and dates bound it
    #[arg(long, value_name = "NAME")]
    engagement: Option<String>,
    /// How long it lasts
    #[arg(long, default_value = "30d", value_parser = parse_duration, value_name = "LENGTH")]
    expires: i64,
}

impl GrantArgs {
    pub fn create(&self, global: &Global, kind: CredentialKind) -> Result<Status> {
        let home = global.open()?;
        let emitter = home.emitter();
        let known = emitter.archive().controls(&*emitter.archive().catalog()?)?;
        for control in self.controls.iter().filter(|id| !known.contains(id)) {
            complain!("warning: the archive has no control {control} yet; check the spelling");
        }
        let grant = Grant {
            subject: self.subject.clone(),
            role: self.role,
            controls: self.controls.clone(),
            period: self.period,
            engagement: self.engagement.clone(),
            lifetime_seconds: self.expires,
        };
        let (secret, credential) = emitter.create_credential(kind, grant)?;
        let (name, text) = match kind {
            CredentialKind::Link => ("link", format!("{}/sign-in/{secret}", home.portal_url())),
            _ => ("token", secret),
        };
        global.report(&json!({ name: text, "id": credential.id(), "expires": credential.expires }), || say!("{text}"))
    }
}

pub fn revoke(global: &Global, id: &str, by: &str) -> Result<Status> {
    global.open()?.emitter().revoke(id, by)?;
    global.report(&json!({ "revoked": id }), || say!("Revoked {id}."))
}

pub fn list(global: &Global) -> Result<Status> {
    let emitter = global.open()?.emitter();
    let (grants, now) = (emitter.archive().grants()?, emitter.now());
    let mut credentials: Vec<_> = grants.credentials.values().collect();
    credentials.sort_by_key(|sealed| sealed.index);
    let describe = |sealed: &&Sealed<Credential>| {
        let (it, id) = (&sealed.body, sealed.body.id());
        let state = grants.state_of(it, now);
        json!({
            "id": id, "kind": it.kind, "subject": it.subject, "role": it.role, "controls": it.controls, "period": it.period,
            "engagement": it.engagement, "created": sealed.sealed_at, "expires": it.expires, "state": state,
        })
    };
    let tokens: Vec<_> = credentials.iter().map(describe).collect();
    global.report(&json!({ "tokens": tokens }), || {
        let cell = |value: &serde_json::Value| match value.as_array().filter(|items| !items.is_empty()) {
            Some(items) => items.iter().filter_map(|item| item.as_str()).collect::<Vec<_>>().join(","),
            None => value.as_str().unwrap_or("all").into(),
        };
        let names = ["id", "kind", "subject", "role", "controls", "period", "expires", "state"];
        let header = names.map(str::to_uppercase);
        let rows = tokens.iter().map(|it| names.map(|name| cell(&it[name])));
        terminal::table(header.each_ref().map(String::as_str), rows);
    })
}
