//! Tries each sign-on provider as far as that goes with nobody signing in.

use anyhow::{Context, Result};
use openidconnect::{
    AuthorizationCode, CsrfToken, DiscoveryError, Nonce, PkceCodeChallenge, RequestTokenError, Scope,
    core::{CoreAuthPrompt, CoreAuthenticationFlow, CoreProviderMetadata},
};
use serde_json::{Value, json};
use tickmark_archive::posture::{Check, Subject};
use tickmark_evidence::{id_token::ProviderKey, words::count};

use crate::{
    home::Home,
    provider::{ALGORITHMS, Kind, Provider, fetch},
};

/// What a provider says when it likes the request, and only lacks a person.
const NOBODY_THERE: [&str; 4] =
    ["login_required", "interaction_required", "consent_required", "account_selection_required"];

pub fn checks(home: &Home) -> Vec<Check> {
    let redirect = home.config.public_url.as_ref().map(|url| format!("{}/callback", url.trim_end_matches('/')));
    let each = (1..).zip(&home.config.oidc).flat_map(|(n, provider)| {
        // They are sealed as one run, in which each needs a name of its own.
        of_provider(provider, redirect.as_deref()).into_iter().map(move |it| Check {
            name: format!("oidc {n} {}", it.name),
            detail: format!("{}: {}", provider.name, it.detail),
            ..it
        })
    });
    each.collect()
}

fn of_provider(provider: &Provider, redirect: Option<&str>) -> Vec<Check> {
    let (it, issuer) = (Subject("issuer"), &provider.issuer);
    if let Err(why) = provider.check() {
        return vec![it.problem(why, "mend its [[oidc]] block in tickmark.toml")];
    }
    let fix = match provider.kind() {
        Kind::Entra => "set issuer to https://login.microsoftonline.com/TENANT-ID/v2.0, with the id and not a name",
        _ => "set issuer exactly as the provider's /.well-known/openid-configuration spells it, with any last /",
    };
    let metadata = match provider.discover() {
        Ok(metadata) => metadata,
        Err(why @ DiscoveryError::Request(_)) => return vec![it.failed(format!("{:#}", anyhow::Error::new(why)))],
        Err(why) => return vec![it.problem(format!("{:#}", anyhow::Error::new(why)), fix)],
    };
    let tried = |name, check: fn(Subject, &Provider, &CoreProviderMetadata, Option<&str>) -> Result<Check>| {
        check(Subject(name), provider, &metadata, redirect)
            .unwrap_or_else(|why| Subject(name).failed(format!("{why:#}")))
    };
    let found = it.ok(format!("{issuer} answers under that name"));
    let mut checks = vec![found, keys(&metadata), tried("request", request), tried("secret", secret)];
    checks.extend(pitfalls(provider, &metadata));
    checks
}

fn keys(metadata: &CoreProviderMetadata) -> Check {
    let (it, keys) = (Subject("keys"), ProviderKey::all_in(&json!(metadata.jwks())).len() as u64);
    if keys > 0 && metadata.id_token_signing_alg_values_supported().iter().any(|it| ALGORITHMS.contains(it)) {
        return it.ok(format!("it publishes {}", count(keys, "key")));
    }
    it.problem("it signs with no key that auditors can check", "have it sign ID tokens with RS256, PS256 or ES256")
}

/// Starts a sign-in that may show no page, to which a provider answers by way of the redirect address.
fn request(it: Subject, provider: &Provider, metadata: &CoreProviderMetadata, redirect: Option<&str>) -> Result<Check> {
    let scopes = provider.scopes(metadata);
    let asked = scopes.iter().fold("openid".to_owned(), |all, scope| format!("{all} {}", scope.as_str()));
    let mend_scopes = "remove scopes from its [[oidc]] block, or name only those that the provider has";
    // Entra ID says so only after someone has signed in.
    if matches!(provider.kind(), Kind::Entra | Kind::Google) && scopes.iter().any(|it| it.as_str() == "groups") {
        return Ok(it.problem("it has no scope groups", mend_scopes));
    }
    let Some(redirect) = redirect else {
        let why = "with no public_url, people can sign on only from this machine, and no request was tried";
        return Ok(it.warning(why, "set public_url in tickmark.toml"));
    };
    let client = provider.client(metadata, None, redirect)?;
    let (url, ..) = client
        .authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random)
        .add_scopes(scopes)
        .add_prompt(CoreAuthPrompt::None)
        .set_pkce_challenge(PkceCodeChallenge::new_random_sha256().0)
        .url();
    let answer = fetch(ureq::http::Request::get(url.as_str()).body(Vec::new())?)?;
    let location = answer.headers().get("location").and_then(|it| url.join(it.to_str().ok()?).ok());
    let said = |name: &str| Some(location.as_ref()?.query_pairs().find(|(it, _)| it == name)?.1.into_owned());
    let register = format!("check client_id, and register {redirect} as a redirect address at the provider");
    let is_back = location.as_ref().is_some_and(|it| it.as_str().to_lowercase().starts_with(&redirect.to_lowercase()));
    Ok(match said("error") {
        Some(error) if is_back && NOBODY_THERE.contains(&error.as_str()) => {
            it.ok(format!("it takes the address {redirect} and the scopes {asked}"))
        }
        Some(error) => it.problem(
            format!("to the scopes {asked} it said {error}: {}", said("error_description").unwrap_or_default()),
            if error == "invalid_scope" { mend_scopes } else { register.as_str() },
        ),
        // Google leads to a page of its own.
        None if answer.status().is_client_error() || said("authError").is_some() => {
            it.problem(format!("it refuses the client or the address {redirect}"), register)
        }
        None => it.warning(format!("it did not lead back to {redirect}"), format!("{register}; then try a sign-in")),
    })
}

/// Asks for a token with a code that is none: a provider looks at the client first.
fn secret(it: Subject, provider: &Provider, metadata: &CoreProviderMetadata, redirect: Option<&str>) -> Result<Check> {
    let secret = provider.secret().context("its secret cannot be tried here")?;
    let has_secret = secret.is_some();
    let client = provider.client(metadata, secret, redirect.unwrap_or("http://127.0.0.1/callback"))?;
    let answer = if provider.kind() == Kind::Entra && has_secret {
        // It looks at the code first, but gives any client a token for itself.
        let own = Scope::new(format!("{}/.default", provider.client_id));
        client.exchange_client_credentials()?.add_scope(own).request(&fetch)
    } else {
        let request = client.exchange_code(AuthorizationCode::new("tickmark-doctor".into()))?;
        request.set_pkce_verifier(PkceCodeChallenge::new_random_sha256().1).request(&fetch)
    };
    let refusal: Value = match answer {
        Ok(_) => return Ok(it.ok("it takes the client's id and secret")),
        Err(RequestTokenError::ServerResponse(why)) => json!(why),
        Err(RequestTokenError::Parse(_, body)) => serde_json::from_slice(&body).context("its answer is not JSON")?,
        Err(why) => return Err(why.into()),
    };
    // Okta has names of its own for these when it does not know the client.
    let text = |names: [&str; 2]| names.iter().find_map(|name| refusal[*name].as_str()).unwrap_or_default();
    let error = text(["error", "errorCode"]);
    let said = format!("it said {error}: {}", text(["error_description", "errorSummary"]));
    Ok(match error {
        "invalid_grant" => it.ok("it refused a made-up code, and not the client's id or secret"),
        "invalid_client" | "unauthorized_client" | "access_denied" => {
            it.problem(said, "check client_id, and that the secret is the right one and has not expired")
        }
        _ => it.warning(said, "try a sign-in, which shows whether the secret is right"),
    })
}

/// What shows only once somebody signs in.
fn pitfalls(provider: &Provider, metadata: &CoreProviderMetadata) -> Vec<Check> {
    let (kind, mut checks) = (provider.kind(), Vec::new());
    if provider.assume_email_verified {
        let fix = match kind {
            Kind::Entra => "add the optional claim xms_edov to the ID token, and remove assume_email_verified",
            _ => "remove assume_email_verified, unless nobody can choose their own address there",
        };
        checks.push(Subject("addresses").warning("an address counts though the provider does not vouch for it", fix));
    } else if kind == Kind::Entra {
        let need = "only tokens with the optional claim xms_edov get in; a first sign-in shows whether it is added";
        checks.push(Subject("addresses").ok(need));
    }
    let (it, claims) = (Subject("roles"), provider.roles_claims(kind));
    let offers_groups = |scopes: &[Scope]| scopes.iter().any(|it| it.as_str() == "groups");
    let is_unasked = metadata.scopes_supported().is_some_and(|it| offers_groups(it))
        && !offers_groups(&provider.scopes(metadata))
        && claims == ["groups"];
    match provider.role_names().find(|name| kind != Kind::Google || !name.contains('@')) {
        Some(name) if kind == Kind::Google && claims != ["hd"] && claims != ["sub"] => checks.push(
            it.problem(format!("it sends no groups, so nobody is in {name:?}"), "map addresses to roles instead"),
        ),
        Some(_) if is_unasked && kind != Kind::Keycloak => {
            checks.push(it.warning("it may send groups only to the scope groups", "add groups to scopes"));
        }
        _ => {}
    }
    if !provider.reauthenticates() {
        let why = "it cannot sign someone in afresh, so its sign-offs prove less, and say so";
        checks.push(Subject("sign-offs").warning(why, "tell your auditors, and keep its sessions short"));
    }
    checks
}
