//! An OpenID Connect provider: its settings, and the code flow with PKCE, state and nonce.

mod person;

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use openidconnect::{
    AccessToken, AdditionalClaims, AuthorizationCode, ClientId, ClientSecret, CsrfToken, DiscoveryError,
    EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RequestTokenError, Scope, SubjectIdentifier, TokenResponse,
    UserInfoClaims, UserInfoError,
    core::{
        CoreAuthPrompt, CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreJwsSigningAlgorithm as Algorithm,
        CoreProviderMetadata,
    },
    url::{Host, Url},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tickmark_app::http::{Attempt, Authenticated, Problem};
use tickmark_archive::random;
use tickmark_emitter::Emitter;
use tickmark_evidence::{
    access::Role,
    engagement::Binding,
    id_token::{GOOGLE, ProviderKey},
    sign_off::MAX_TRIP,
};

const TIMEOUT: Duration = Duration::from_secs(15);
/// Those that WebCrypto has too. None rests on a secret that we share with the provider.
pub const ALGORITHMS: [Algorithm; 3] =
    [Algorithm::RsaSsaPkcs1V15Sha256, Algorithm::RsaSsaPssSha256, Algorithm::EcdsaP256Sha256];

pub type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    /// On its button.
    pub name: String,
    pub issuer: String,
    /// For one that its issuer does not give away.
    kind: Option<Kind>,
    pub client_id: String,
    client_secret: Option<String>,
    /// The environment variable that holds the secret.
    client_secret_env: Option<String>,
    /// The e-mail domains that it may vouch for, so that an outside firm's provider cannot name the company's people.
    domains: Vec<String>,
    scopes: Option<Vec<String>>,
    /// A claim's name, or a path to it with dots.
    roles_claim: Option<String>,
    /// From that claim's values; `*` stands for everyone.
    roles: BTreeMap<String, Role>,
    /// For a provider that does not say whether it vouches for an address, and lets nobody choose their own address.
    #[serde(default)]
    pub assume_email_verified: bool,
    reauthenticates: Option<bool>,
}

/// The services that need more than the standard.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Entra,
    Google,
    Keycloak,
    Other,
}

impl Kind {
    fn of(issuer: &str) -> Self {
        const ENTRA: [&str; 4] = [
            "login.microsoftonline.com",
            "login.microsoftonline.us",
            "login.partner.microsoftonline.cn",
            "sts.windows.net",
        ];
        match () {
            () if issuer == GOOGLE => Self::Google,
            () if issuer.split('/').nth(2).is_some_and(|host| ENTRA.contains(&host)) => Self::Entra,
            () if issuer.contains("/realms/") => Self::Keycloak,
            () => Self::Other,
        }
    }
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

pub fn fetch(request: HttpRequest) -> Result<HttpResponse, ureq::Error> {
    if !is_private(&request.uri().to_string()) {
        return Err(ureq::Error::RequireHttpsOnly(request.uri().to_string()));
    }
    let agent = tickmark_archive::http::agent(tickmark_archive::deadline::allow(TIMEOUT));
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

    pub fn kind(&self) -> Kind {
        self.kind.unwrap_or_else(|| Kind::of(&self.issuer))
    }

    /// Asked for each time, with its keys, so that their rotation is followed.
    pub fn discover(&self) -> Result<CoreProviderMetadata, DiscoveryError<ureq::Error>> {
        let issuer = IssuerUrl::new(self.issuer.clone()).map_err(DiscoveryError::UrlParse)?;
        CoreProviderMetadata::discover(&issuer, &fetch)
    }

    pub fn secret(&self) -> Result<Option<ClientSecret>> {
        let from_env = |name: &String| std::env::var(name).with_context(|| format!("{name} is not set"));
        let secret = self.client_secret_env.as_ref().map(from_env).transpose()?.or_else(|| self.client_secret.clone());
        Ok(secret.map(ClientSecret::new))
    }

    pub fn client(&self, metadata: &CoreProviderMetadata, secret: Option<ClientSecret>, to: &str) -> Result<Client> {
        let client =
            CoreClient::from_provider_metadata(metadata.clone(), ClientId::new(self.client_id.clone()), secret);
        Ok(client.set_redirect_uri(RedirectUrl::new(to.into())?))
    }

    fn connect(&self, redirect: &str) -> Result<(Client, CoreProviderMetadata), Problem> {
        let unready = |cause: anyhow::Error| {
            let what = "single sign-on is not set up right, which `tickmark doctor` explains";
            Problem::unavailable(what, format!("{cause:#}"))
        };
        let metadata = match self.discover() {
            Err(cause @ DiscoveryError::Validation(_)) => return Err(unready(cause.into())),
            metadata => metadata.map_err(down)?,
        };
        let client = self.secret().and_then(|secret| self.client(&metadata, secret, redirect));
        Ok((client.map_err(unready)?, metadata))
    }

    /// Beside `openid`. Okta gives groups only to the scope `groups`, which most others refuse.
    pub fn scopes(&self, metadata: &CoreProviderMetadata) -> Vec<Scope> {
        if let Some(scopes) = &self.scopes {
            return scopes.iter().filter(|scope| *scope != "openid").cloned().map(Scope::new).collect();
        }
        // Keycloak lists the scopes of its other clients too.
        let is_of_use =
            self.kind() != Kind::Keycloak && self.names_roles() && self.roles_claims(self.kind()).contains(&"groups");
        let groups = metadata.scopes_supported().into_iter().flatten().find(|it| is_of_use && it.as_str() == "groups");
        [Scope::new("email".into())].into_iter().chain(groups.cloned()).collect()
    }

    /// Whether it can be asked to sign someone in afresh, as far as is known before any token.
    pub fn reauthenticates(&self) -> bool {
        self.reauthenticates.unwrap_or(self.kind() != Kind::Google)
    }

    /// The address to send the browser to. With `fresh_for`, the person must sign in anew, and that is the nonce.
    pub fn begin(&self, redirect: String, fresh_for: Option<String>) -> Result<(String, Attempt), Problem> {
        let ((client, metadata), (challenge, verifier)) =
            (self.connect(&redirect)?, PkceCodeChallenge::new_random_sha256());
        let nonce = Nonce::new(fresh_for.clone().unwrap_or(random().map_err(down)?.to_string()));
        let request = client
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, || nonce)
            .add_scopes(self.scopes(&metadata))
            .set_pkce_challenge(challenge);
        let request = match self.kind() {
            _ if fresh_for.is_none() => request,
            // It knows no `login`. This at least takes a click.
            Kind::Google => request.add_prompt(CoreAuthPrompt::SelectAccount),
            // Its token expires `max_age` after the sign-in, so with 0 it would arrive expired.
            Kind::Entra => {
                request.set_max_age(Duration::from_secs(MAX_TRIP.unsigned_abs())).add_prompt(CoreAuthPrompt::Login)
            }
            _ => request.set_max_age(Duration::ZERO).add_prompt(CoreAuthPrompt::Login),
        };
        let (url, state, nonce) = request.url();
        let (issuer, nonce, verifier) = (self.issuer.clone(), nonce.secret().clone(), verifier.into_secret());
        Ok((url.into(), Attempt { issuer, state: state.into_secret(), nonce, verifier, redirect }))
    }

    pub fn finish(&self, attempt: &Attempt, code: &str) -> Result<Authenticated, Problem> {
        let (client, metadata) = self.connect(&attempt.redirect)?;
        let request = client.exchange_code(AuthorizationCode::new(code.into())).map_err(down)?;
        let tokens = match request.set_pkce_verifier(PkceCodeVerifier::new(attempt.verifier.clone())).request(&fetch) {
            Err(RequestTokenError::ServerResponse(why)) => {
                let description = why.error_description().map(String::as_str);
                return Err(Problem::refused_by_provider(why.error().as_ref(), description));
            }
            tokens => tokens.map_err(down)?,
        };
        let token = tokens.id_token().ok_or_else(|| down(anyhow!("it sent no ID token")))?;
        let checked =
            token.claims(&client.id_token_verifier().set_allowed_algs(ALGORITHMS), &Nonce::new(attempt.nonce.clone()));
        let invalid = |why| Problem::Forbidden(format!("the provider's token is not valid ({why}); start again"));
        let (subject, id_token) = (checked.map_err(invalid)?.subject().clone(), token.to_string());
        let payload = BASE64.decode(id_token.split('.').nth(1).unwrap_or_default()).map_err(down)?;
        let claims: Value = serde_json::from_slice(&payload).map_err(down)?;
        let more =
            if self.is_thin(&claims) { user_info(&client, tokens.access_token(), &subject)? } else { Value::Null };
        let (email, roles) = self.person(&claims, &more).map_err(|why| Problem::Forbidden(why.to_string()))?;
        let keys = ProviderKey::all_in(&serde_json::to_value(metadata.jwks()).map_err(down)?);
        // One whose own list of claims lacks `auth_time` can never show that a sign-in was fresh.
        let lacks_time = metadata.claims_supported().is_some_and(|all| all.iter().all(|it| it.as_str() != "auth_time"));
        let never_says = lacks_time && claims["auth_time"].is_null() && self.reauthenticates.is_none();
        Ok(Authenticated {
            binding: Binding { email, issuer: self.issuer.clone(), subject: subject.as_str().into() },
            roles,
            key: keys.into_iter().find(|key| key.signed(&id_token)),
            id_token,
            reauthenticates: self.reauthenticates() && !never_says,
        })
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    all: Map<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

/// `null` if the provider has no such endpoint. Any other failure lets nobody in, as the answer might have been a no.
fn user_info(client: &Client, token: &AccessToken, subject: &SubjectIdentifier) -> Result<Value, Problem> {
    let Ok(request) = client.user_info(token.clone(), Some(subject.clone())) else { return Ok(Value::Null) };
    let claims: Result<UserInfoClaims<OtherClaims, CoreGenderClaim>, _> = request.request(&fetch);
    let why = match claims {
        Err(UserInfoError::ClaimsVerification(why)) => format!("is not valid for this account ({why})"),
        Err(UserInfoError::Response(status, ..)) => format!("could not be read (status {})", status.as_u16()),
        claims => return serde_json::to_value(claims.map_err(down)?).map_err(down),
    };
    Err(Problem::Forbidden(format!("the provider's userinfo {why}; start again, or tell the portal's operator")))
}

#[cfg(test)]
mod tests {
    use super::Kind;

    #[test]
    fn a_service_is_known_by_its_issuer() {
        for (issuer, kind) in [
            ("https://accounts.google.com", Kind::Google),
            ("https://login.microsoftonline.com/TENANT/v2.0", Kind::Entra),
            ("https://login.microsoftonline.us/TENANT/v2.0", Kind::Entra),
            ("https://sts.windows.net/TENANT/", Kind::Entra),
            ("https://id.example.com/auth/realms/staff", Kind::Keycloak),
            ("https://accounts.google.com.example.com", Kind::Other),
            ("https://example.okta.com", Kind::Other),
        ] {
            assert_eq!(Kind::of(issuer), kind, "{issuer}");
        }
    }
}
