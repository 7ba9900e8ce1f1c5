//! Signing in, signing and `doctor`, with each service as `services.js` plays it and as its recipe sets it up.

use std::process::Command;

use serde_json::{Value, json};

use super::{PACK, company, pack, sign, verifiers::verify_bundle};
use crate::{
    routes::caller::{Answer, Caller, Server},
    support::{Home, edit, items, text},
};

const PUBLIC: &str = "http://127.0.0.1:1";
const GROUPS: &str = "roles = { owners = 'owner', admins = 'admin' }";
/// A loopback issuer gives no service away, so two of them name their kind.
const RECIPES: [(&str, &str); 5] = [
    ("entra", "kind = 'entra'\nroles = { owners = 'owner' }"),
    ("okta", GROUPS),
    ("google", "kind = 'google'\nroles = { 'Owner@example.org' = 'owner' }"),
    ("auth0", "scopes = ['email', 'profile']\nroles_claim = 'https://example.org/roles'\nroles = { owners = 'owner' }"),
    ("keycloak", GROUPS),
];

struct Company {
    home: Home,
    service: Server,
    portal: Server,
}

fn with_cookies(caller: &Caller, answers: &[&Answer]) -> Caller {
    let set = answers.iter().flat_map(|it| it.headers.get_all("set-cookie"));
    let pairs: Vec<_> = set.map(|it| it.to_str().unwrap().split(';').next().unwrap()).collect();
    caller.with("cookie", &pairs.join("; "))
}

impl Company {
    fn new(name: &str, settings: &str) -> Self {
        let (home, mut node) = (company(), Command::new("node"));
        node.args([
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sign_off/services.js"),
            name,
            &format!("{PUBLIC}/callback"),
        ]);
        let service = Server::of(node);
        home.configure(&format!("public_url = '{PUBLIC}'"));
        home.configure(&format!(
            "[[oidc]]\nname = 'Staff'\nissuer = '{}'\nclient_id = 'portal'\nclient_secret = 'secret'\n\
             domains = ['example.org', 'gmail.com']\n{settings}",
            service.url
        ));
        Self { portal: Server::start(&home, &[]), home, service }
    }

    fn by_recipe(name: &str, more: &str) -> Self {
        Self::new(name, &format!("{more}\n{}", RECIPES.iter().find(|it| it.0 == name).unwrap().1))
    }

    /// Goes to the provider and back, with the cookies of `before`.
    fn trip(&self, url: &str, test: &Value, before: &[&Answer]) -> Answer {
        let test = serde_urlencoded::to_string([("test", test.to_string())]).unwrap();
        let back = Caller::new(String::new()).get(&format!("{url}&{test}")).is(302);
        with_cookies(&self.portal.stranger(), before).get(back.header("location").strip_prefix(PUBLIC).unwrap())
    }

    fn sign_in(&self, test: Value) -> Answer {
        let begun = self.portal.stranger().get("/sign-on/0").is(303);
        self.trip(begun.header("location"), &test, &[&begun])
    }

    #[track_caller]
    fn refuses(&self, test: Value, words: &str) -> Answer {
        self.sign_in(test).is(403).says(words)
    }

    /// Gives the answer to the signing, and the pack's page after it.
    fn sign(&self, test: Value) -> (Answer, Answer) {
        let session = self.sign_in(json!({})).is(303);
        let owner = with_cookies(&self.portal.stranger(), &[&session]);
        let left = sign(&owner, &pack(&owner), "not_effective", "").is(200);
        (self.trip(left.header("refresh").strip_prefix("0; url=").unwrap(), &test, &[&session, &left]), owner.get(PACK))
    }

    /// Each check of the provider that is not fine, with all that it says.
    fn doctor(&self) -> Vec<String> {
        let report = self.home.run(&["doctor", "--json"]).json();
        let ours: Vec<_> = items(&report["checks"]).iter().filter(|it| text(&it["name"]).starts_with("oidc")).collect();
        assert!(!ours.is_empty(), "{report}");
        let line = |it: &Value| ["name", "outcome", "detail", "fix"].map(|name| text(&it[name])).join(": ");
        ours.into_iter().filter(|it| it["outcome"] != "ok").map(line).collect()
    }

    #[track_caller]
    fn doctor_finds(&self, (from, to): (&str, &str), check: &str, words: &str) {
        let settings = std::fs::read(self.home.path("tickmark.toml")).unwrap();
        edit(self.home.path("tickmark.toml"), from, to);
        let found = self.doctor();
        assert!(found.iter().any(|it| it.starts_with(&format!("oidc 1 {check}")) && it.contains(words)), "{found:#?}");
        self.home.write("tickmark.toml", settings);
    }
}

#[test]
fn with_each_service_an_owner_signs_and_the_sign_off_says_what_it_proves() {
    for (name, recipe) in RECIPES {
        let (it, is_fresh) = (Company::new(name, recipe), name != "google");
        let (signed, page) = it.sign(json!({}));
        signed.is(303);
        page.says(if is_fresh { "Fresh single sign-on" } else { "Single sign-on, with no fresh sign-in" });
        let host: Vec<_> = it.service.url.split('/').take(3).collect();
        it.home.write("jwks.json", Caller::new(host.join("/")).get("/keys").bytes);
        let found = verify_bundle(&it.home, &["--provider-key", "jwks.json"])["sign_offs"][0].take();
        assert_eq!(found["state"], if is_fresh { "verified" } else { "not_fresh" }, "{name}");
        // Okta vouches for the address only in userinfo.
        assert_eq!(found["address_confirmed"], name != "okta", "{name}");
        let verified = it.home.ok(&["verify"]);
        if !is_fresh {
            verified.says("no fresh sign-in");
            it.home.ok(&["access", "report", "--period", "2026-Q1", "--json"]).says("\"not_fresh\": true");
        }
    }
}

#[test]
fn a_provider_that_can_sign_someone_in_afresh_must() {
    let (stale, silent) =
        (json!({ "token": { "auth_time": 1_770_000_000 } }), json!({ "token": { "auth_time": null } }));
    for name in ["entra", "okta"] {
        let it = Company::by_recipe(name, "");
        it.sign(stale.clone()).0.is(422).says("was not a fresh one");
        let (refused, page) = it.sign(silent.clone());
        refused.is(422).says("did not say when");
        page.says("Not signed.");
    }
    Company::by_recipe("okta", "reauthenticates = false").sign(stale.clone()).1.says("with no fresh sign-in");
    Company::by_recipe("google", "").sign(stale).1.says("with no fresh sign-in");
}

#[test]
fn entra_id_vouches_only_by_xms_edov_and_may_leave_the_groups_out() {
    let overage = json!({ "roles": null, "_claim_names": { "groups": "src1" } });
    let it = Company::new("entra", "roles = { owners = 'owner', '*' = 'committee' }");
    it.refuses(json!({ "token": { "xms_edov": null } }), "optional claim xms_edov");
    it.refuses(json!({ "token": { "xms_edov": false } }), "has not confirmed");
    it.refuses(json!({ "token": overage }), "too many groups");
    it.sign_in(json!({ "token": { "_claim_names": { "groups": "src1" } } })).is(303);
    let it = Company::by_recipe("entra", "assume_email_verified = true");
    it.refuses(json!({ "token": { "xms_edov": false } }), "has not confirmed");
    it.sign_in(json!({ "token": { "roles": null, "groups": ["owners"] } })).is(303);
}

#[test]
fn userinfo_counts_only_for_the_same_account_and_address_and_its_no_stands() {
    let it = Company::by_recipe("okta", "assume_email_verified = true");
    it.refuses(json!({ "info": { "sub": "2" } }), "not valid for this account");
    it.refuses(json!({ "info": { "email": "other@example.org" } }), "two addresses");
    it.refuses(json!({ "info": { "email_verified": false } }), "has not confirmed");
    it.refuses(json!({ "token": { "email_verified": false } }), "has not confirmed");
    it.refuses(json!({ "token": { "groups": ["Everyone"] } }), "has no role here");
    it.refuses(json!({ "status": 401 }), "could not be read (status 401)");
    it.sign_in(json!({ "status": 503 })).is(503);
    assert_eq!(it.home.json(&["people", "list"])["people"], json!([]));
    it.sign_in(json!({ "token": { "email": null }, "info": { "updated_at": "2026-01-02T03:04:05Z" } })).is(303);
}

#[test]
fn google_vouches_only_for_the_companys_workspace_and_for_gmail() {
    let it = Company::new("google", "kind = 'google'\nassume_email_verified = true\nroles = { '*' = 'committee' }");
    it.refuses(json!({ "token": { "hd": null } }), "private Google account");
    it.refuses(json!({ "token": { "hd": "other.example" } }), "belongs to the Google Workspace");
    it.sign_in(json!({ "token": { "hd": null, "email": "member@gmail.com", "sub": "2" } })).is(303);
    it.sign_in(json!({})).is(303);
}

#[test]
fn a_providers_error_reaches_the_person_as_text() {
    let it = Company::by_recipe("keycloak", "");
    let refuse =
        json!({ "refuse": { "error": "access_denied", "error_description": "<b>Not assigned</b>\r\nTrace: 7" } });
    it.refuses(refuse.clone(), "access_denied: &lt;b&gt;Not assigned&lt;/b&gt; Trace: 7");
    it.sign(refuse).0.is(422).says("Not assigned").hides("<b>Not");
    it.refuses(json!({ "token": { "groups": ["/team/owners"] } }), "has no role here");
    Company::by_recipe("entra", "scopes = ['email', 'groups']").refuses(json!({}), "invalid_scope: There is no scope");

    edit(it.home.path("tickmark.toml"), "'secret'", "'old'");
    let it = Company { portal: Server::start(&it.home, &[]), ..it };
    it.refuses(json!({}), "invalid_client: That is not the secret.");
}

#[test]
fn doctor_finds_what_would_stop_a_sign_in() {
    for (name, recipe) in RECIPES {
        let it = Company::new(name, recipe);
        let found = it.doctor();
        assert!(
            found.len() == usize::from(name == "google") && found.iter().all(|it| it.contains("afresh")),
            "{found:?}"
        );
        it.doctor_finds(("'secret'", "'old'"), "secret: problem", "That is not the secret.");
        it.doctor_finds((PUBLIC, "http://127.0.0.1:2"), "request: problem", "register http://127.0.0.1:2/callback");
        let with = |line: &str, check, words| {
            it.doctor_finds(("name = 'Staff'", &format!("{line}\nname = 'Staff'")), check, words)
        };
        match name {
            "entra" => {
                with("scopes = ['email', 'groups']", "request: problem", "no scope groups");
                with("assume_email_verified = true", "addresses: warning", "xms_edov");
            }
            "okta" => with("scopes = ['email']", "roles: warning", "add groups"),
            "google" => it.doctor_finds(("'Owner@example.org'", "owners"), "roles: problem", "no groups"),
            "auth0" => it.doctor_finds(("/'\nclient_id", "'\nclient_id"), "issuer: problem", "with any last /"),
            _ => {
                with("scopes = ['email', 'groups']", "request: problem", "There is no scope 'groups'");
                with("client_secret_env = 'UNSET'", "secret: unchecked", "UNSET is not set");
            }
        }
    }
}
