//! An OpenID Connect provider: its settings, and the code flow with PKCE, state and nonce.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use openidconnect::{
    AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest,
    HttpResponse, IssuerUrl, Nonce, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse,
    core::{
        CoreAuthPrompt, CoreAuthenticationFlow, CoreClient, CoreJwsSigningAlgorithm as Algorithm, CoreProviderMetadata,
    },
    url::{Host, Url},
};
use serde::Deserialize;
use serde_json::Value;
use tickmark_app::http::{Attempt, Authenticated, Problem};
use tickmark_archive::random;
use tickmark_emitter::Emitter;
use tickmark_evidence::{
    access::Role,
    engagement::Binding,
    id_token::{ProviderKey, vouches_for_address},
};

const TIMEOUT: Duration = Duration::from_secs(15);
/// Those that WebCrypto has too. None rests on a secret that we share with the provider.
const ALGORITHMS: [Algorithm; 3] =
    [Algorithm::RsaSsaPkcs1V15Sha256, Algorithm::RsaSsaPssSha256, Algorithm::EcdsaP256Sha256];

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    /// On its button.
    pub name: String,
    pub issuer: String,
    pub client_id: String,
    client_secret: Option<String>,
    /// The environment variable that holds the secret.
    client_secret_env: Option<String>,
    /// The e-mail domains that it may vouch for, so that an outside firm's provider cannot name the company's people.
    domains: Vec<String>,
    #[serde(default = "default_scopes")]
    scopes: Vec<String>,
    /// A claim's name, or a path to it with dots.
    #[serde(default = "default_roles_claim")]
    roles_claim: String,
    /// From that claim's values; `*` stands for everyone.
    roles: BTreeMap<String, Role>,
    /// For a provider that does not say whether it vouches for an address, and lets nobody choose their own address.
    #[serde(default)]
    assume_email_verified: bool,
}

fn default_scopes() -> Vec<String> {
    vec!["email".into()]
}

fn default_roles_claim() -> String {
    "groups".into()
}

fn down(cause: impl Into<anyhow::Error>) -> Problem {
    Problem::unavailable("the sign-in provider does not answer", format!("{:#}", cause.into()))
}

fn is_private(address: &str) -> bool {
    Url::parse(address).is_ok_and(|url| match url.host() {
        _ if url.scheme() == "https" => true,
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        None => false,
    })
}

fn fetch(request: HttpRequest) -> Result<HttpResponse, ureq::Error> {
    if !is_private(&request.uri().to_string()) {
        return Err(ureq::Error::RequireHttpsOnly(request.uri().to_string()));
    }
    let agent = tickmark_archive::http::agent(TIMEOUT);
    let sent = if request.body().is_empty() { agent.run(request.map(drop)) } else { agent.run(request) };
    let (head, mut body) = sent?.into_parts();
    // Such an answer may look like OAuth's refusal, but says nothing about the person.
    if head.status == 429 || head.status.is_server_error() {
        return Err(ureq::Error::StatusCode(head.status.as_u16()));
    }
    Ok(HttpResponse::from_parts(head, body.read_to_vec()?))
}

/// Why one of `people` has no way in, if so. Where no provider gives the role, all who hold it come by links.
pub fn shut_out(
    providers: &[Provider],
    emitter: &Emitter,
    people: &[String],
    role: Role,
) -> tickmark_emitter::Result<Option<String>> {
    let giving = providers.iter().filter(|it| it.roles.values().any(|given| *given == role));
    let domains: Vec<_> = giving.flat_map(|it| &it.domains).map(|it| it.to_ascii_lowercase()).collect();
    let grants = emitter.archive().grants()?;
    for person in people {
        let email = tickmark_emitter::email(person)?;
        let is_vouched_for = email.rsplit_once('@').is_some_and(|(_, domain)| domains.iter().any(|it| it == domain));
        if !domains.is_empty() && !is_vouched_for && !grants.roles_of(&email, emitter.now()).any(|it| it == role) {
            let domains = domains.join(", ");
            return Ok(Some(format!(
                "{email} cannot sign in: single sign-on takes {role}s only from {domains}; check the spelling"
            )));
        }
    }
    Ok(None)
}

impl Provider {
    pub fn check(&self) -> Result<()> {
        let Self { name, issuer, domains, roles, .. } = self;
        ensure!(is_private(issuer), "the issuer of {name:?} must be an https address, exactly as its tokens spell it");
        ensure!(
            !domains.is_empty(),
            "list the e-mail domains that {name:?} may vouch for, like domains = [\"example.com\"]"
        );
        let has_emitter = roles.values().any(|role| *role == Role::Emitter);
        ensure!(!has_emitter, "{name:?} maps people to emitter, which is for tokens only");
        Ok(())
    }

    /// Asks for the provider's keys each time, and so follows their rotation.
    fn client(&self, redirect: &str) -> Result<(Client, Vec<ProviderKey>)> {
        let metadata = CoreProviderMetadata::discover(&IssuerUrl::new(self.issuer.clone())?, &fetch)?;
        let keys = ProviderKey::all_in(&serde_json::to_value(metadata.jwks())?);
        let from_env = |name: &String| std::env::var(name).with_context(|| format!("{name} is not set"));
        let secret = self.client_secret_env.as_ref().map(from_env).transpose()?.or_else(|| self.client_secret.clone());
        let id = ClientId::new(self.client_id.clone());
        let client = CoreClient::from_provider_metadata(metadata, id, secret.map(ClientSecret::new));
        Ok((client.set_redirect_uri(RedirectUrl::new(redirect.into())?), keys))
    }

    /// The address to send the browser to. With `fresh_for`, the person must sign in anew, and that is the nonce.
    pub fn begin(&self, redirect: String, fresh_for: Option<String>) -> Result<(String, Attempt), Problem> {
        let (client, (challenge, verifier)) =
            (self.client(&redirect).map_err(down)?.0, PkceCodeChallenge::new_random_sha256());
        let nonce = Nonce::new(fresh_for.clone().unwrap_or(random().map_err(down)?.to_string()));
        let mut request = client
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, || nonce)
            .add_scopes(self.scopes.iter().filter(|scope| *scope != "openid").cloned().map(Scope::new))
            .set_pkce_challenge(challenge);
        if fresh_for.is_some() {
            request = request.set_max_age(Duration::ZERO).add_prompt(CoreAuthPrompt::Login);
        }
        let (url, state, nonce) = request.url();
        let (issuer, nonce, verifier) = (self.issuer.clone(), nonce.secret().clone(), verifier.into_secret());
        Ok((url.into(), Attempt { issuer, state: state.into_secret(), nonce, verifier, redirect }))
    }

    pub fn finish(&self, attempt: &Attempt, code: &str) -> Result<Authenticated, Problem> {
        let (client, keys) = self.client(&attempt.redirect).map_err(down)?;
        let request = client.exchange_code(AuthorizationCode::new(code.into())).map_err(down)?;
        let tokens = match request.set_pkce_verifier(PkceCodeVerifier::new(attempt.verifier.clone())).request(&fetch) {
            Err(openidconnect::RequestTokenError::ServerResponse(why)) => {
                let why = why.error();
                return Err(Problem::Forbidden(format!("the provider refused this sign-in ({why}); start again")));
            }
            tokens => tokens.map_err(down)?,
        };
        let token = tokens.id_token().ok_or_else(|| down(anyhow!("it sent no ID token")))?;
        let checked =
            token.claims(&client.id_token_verifier().set_allowed_algs(ALGORITHMS), &Nonce::new(attempt.nonce.clone()));
        checked.map_err(|why| Problem::Forbidden(format!("the provider's token is not valid ({why}); start again")))?;
        self.read(&token.to_string(), keys).map_err(|why| Problem::Forbidden(why.to_string()))
    }

    /// Reads a token whose signature, issuer, audience, expiry and nonce are checked.
    fn read(&self, token: &str, keys: Vec<ProviderKey>) -> Result<Authenticated> {
        let claims: Value = serde_json::from_slice(&BASE64.decode(token.split('.').nth(1).unwrap_or_default())?)?;
        let email = claims["email"]
            .as_str()
            .context("the provider's ID token has no e-mail address; ask its operator to add the claim")?;
        let email = tickmark_emitter::email(email)?;
        ensure!(
            vouches_for_address(&claims).unwrap_or(self.assume_email_verified),
            "the provider has not confirmed that {email} is yours; confirm it there, or ask the portal's operator"
        );
        let domain = email.rsplit('@').next().unwrap_or_default();
        let (name, is_ours) = (&self.name, self.domains.iter().any(|it| it.eq_ignore_ascii_case(domain)));
        ensure!(is_ours, "{name} may not vouch for addresses at {domain}; sign in through your own organization");
        let claim = claims
            .get(&self.roles_claim)
            .unwrap_or_else(|| self.roles_claim.split('.').fold(&claims, |value, name| &value[name]));
        let values =
            claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice).iter().filter_map(Value::as_str);
        let mut roles: Vec<_> = values.chain(["*"]).filter_map(|value| self.roles.get(value).copied()).collect();
        roles.sort();
        roles.dedup();
        let subject = claims["sub"].as_str().context("the provider's ID token names no account")?.into();
        let binding = Binding { email, issuer: self.issuer.clone(), subject };
        let key = keys.into_iter().find(|key| key.signed(token));
        Ok(Authenticated { binding, roles, id_token: token.into(), key })
    }
}
