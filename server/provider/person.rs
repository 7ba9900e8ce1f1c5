//! Who a provider's claims say that someone is, and their roles. Userinfo only fills in what the ID token leaves out.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tickmark_evidence::{
    access::Role,
    id_token::{is_gmail, vouches_for_address},
};

use super::{Kind, Provider};

/// By its name, or by a path with dots.
fn claim<'a>(claims: &'a Value, name: &str) -> Option<&'a Value> {
    let found = claims.get(name).unwrap_or_else(|| name.split('.').fold(claims, |value, name| &value[name]));
    Some(found).filter(|it| !it.is_null())
}

impl Provider {
    /// Entra ID has more hosts than we know, but only its tokens name a tenant.
    fn kind_of(&self, token: &Value) -> Kind {
        match self.kind() {
            Kind::Other if self.kind.is_none() && token["tid"].is_string() => Kind::Entra,
            kind => kind,
        }
    }

    /// What `roles` maps, beside `*`.
    pub fn role_names(&self) -> impl Iterator<Item = &str> {
        self.roles.keys().map(String::as_str).filter(|name| *name != "*")
    }

    pub(super) fn names_roles(&self) -> bool {
        self.role_names().next().is_some()
    }

    pub fn roles_claims(&self, kind: Kind) -> Vec<&str> {
        match (&self.roles_claim, kind) {
            (Some(name), _) => vec![name.as_str()],
            (None, Kind::Entra) => vec!["groups", "roles"],
            // It sends no groups.
            (None, Kind::Google) => vec!["email"],
            (None, _) => vec!["groups"],
        }
    }

    /// Whether userinfo may say what the token does not. Entra ID's never does.
    pub(super) fn is_thin(&self, token: &Value) -> bool {
        let kind = self.kind_of(token);
        let lacks_roles = self.names_roles() && self.roles_claims(kind).iter().all(|it| claim(token, it).is_none());
        kind != Kind::Entra && (lacks_roles || token["email"].is_null() || vouches_for_address(token).is_none())
    }

    /// From a token whose signature, issuer, audience, expiry and nonce are checked, and that account's userinfo.
    pub(super) fn person(&self, token: &Value, more: &Value) -> Result<(String, Vec<Role>)> {
        let email = self.address(token, more)?;
        let roles = self.roles(&email, token, more)?;
        Ok((email, roles))
    }

    fn address(&self, token: &Value, more: &Value) -> Result<String> {
        let (name, kind) = (&self.name, self.kind_of(token));
        let given = token["email"].as_str().or(more["email"].as_str());
        let given = given.context("the provider gave no e-mail address; ask its operator to add the claim `email`")?;
        let email = tickmark_emitter::email(given)?;
        ensure!(
            more["email"].as_str().is_none_or(|it| it.eq_ignore_ascii_case(given)),
            "the provider gave two addresses for this account; start again, or tell the portal's operator"
        );
        let vouches = [token, more].into_iter().filter_map(vouches_for_address).min();
        if !vouches.unwrap_or(self.assume_email_verified) {
            let advice = match (vouches, kind) {
                (None, Kind::Entra) => "ask the portal's operator to add the optional claim xms_edov in Entra ID",
                _ => "confirm it there, or ask the portal's operator",
            };
            bail!("the provider has not confirmed that {email} is yours; {advice}");
        }
        let is_ours = |domain: &str| self.domains.iter().any(|it| it.eq_ignore_ascii_case(domain));
        let domain = email.rsplit('@').next().unwrap_or_default();
        ensure!(
            is_ours(domain),
            "{name} may not vouch for addresses at {domain}; sign in through your own organization"
        );
        if kind == Kind::Google && !is_gmail(&email) {
            let private =
                || format!("this is a private Google account for {email}; use the one that your organization manages");
            let workspace = token["hd"].as_str().with_context(private)?;
            ensure!(
                is_ours(workspace),
                "this account belongs to the Google Workspace {workspace:?}; if that is yours, ask the portal's operator to list it in domains"
            );
        }
        Ok(email)
    }

    fn roles(&self, email: &str, token: &Value, more: &Value) -> Result<Vec<Role>> {
        let kind = self.kind_of(token);
        let names = self.roles_claims(kind);
        let claims = names.iter().filter_map(|name| claim(token, name).or_else(|| claim(more, name)));
        let values = claims.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        let values: Vec<_> = values.filter_map(Value::as_str).collect();
        let holds = |name: &str| match kind {
            _ if names == ["email"] => name.eq_ignore_ascii_case(email),
            // It gives a group's path.
            Kind::Keycloak => values.iter().any(|it| *it == name || it.strip_prefix('/') == Some(name)),
            _ => values.contains(&name),
        };
        let is_withheld =
            |name: &&str| !token["_claim_names"][*name].is_null() || (*name == "groups" && token["hasgroups"] == true);
        // `*` alone will not do then: a group that was left out may be one that bars them from signing.
        ensure!(
            !self.names_roles() || self.role_names().any(holds) || !names.iter().any(is_withheld),
            "{email} is in too many groups for the provider to list; ask the portal's operator to use app roles, \
             or to have only the groups assigned to this application sent"
        );
        let held = self.roles.iter().filter(|(name, _)| name.as_str() == "*" || holds(name));
        let mut roles: Vec<_> = held.map(|(_, role)| *role).collect();
        roles.sort();
        roles.dedup();
        Ok(roles)
    }
}
