//! Credentials within what is kept of an engine's output, known by a member's name or by their form in text.

use std::{borrow::Cow, sync::LazyLock};

use regex_lite::Regex;
use serde_json::Value;

use crate::{
    address::{self, Keep},
    clean::{REMOVED, Removed},
};

/// How the name of a secret member ends, in lower case and without separators.
const ENDINGS: &str = "accesskeyid apikey auth authorization connectargs connectionstring connstr cookie credential \
    credentials credentialsinfo credentialsjson dsn encryptionkey hmackey jaasconfig jwt keyfilejson licensekey \
    passcode passphrase passwd password pvtkey pwd routingkey secret signingkey storageoptions subscriptionkey token \
    webhook webhookurl";

/// Hadoop's and connectors' names go on after these, as in `fs.azure.account.key.NAME`.
const PARTS: [&str; 6] = ["accesskey", "accountkey", "azuresas", "clientsecret", "privatekey", "secretkey"];

/// One step can uncover what another looks for, and a server, which cleans again, must find nothing left.
const MAX_PASSES: usize = 8;

#[expect(clippy::expect_used, reason = "patterns are constants, and the tests use each")]
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// In each pattern, group 1 is what precedes the secret. Each leaves `[removed]` as it is.
static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)((?:password|passwd|pwd|secret|(?:api|access|account|secret)_?key|(?:access|auth|session|refresh)_?token",
        r"|[?&;][\w.-]*(?:token|signature|sig|credential|key))=)",
        r"(?:\[removed\]|'(?:[^'\\]|''|\\.)*'|\x22(?:[^\x22\\]|\x22\x22|\\.)*\x22|\{(?:[^}]|\}\})*\}",
        r"|[^;'\x22\n]+;|[^\s'\x22]+)",
    ))
});

/// Keys and tokens whose issuers mark them.
static ISSUED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----)(?:[^-]|-[^-])+",
        r"|\b(?:(?:AKIA|ASIA)[A-Z\d]{16}\b|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}",
        r"|dapi[a-f\d]{32}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
    ))
});
const SHORTEST_ISSUED: usize = 20;
const ISSUERS: &str = "PRIVATE KEY,AKIA,ASIA,ghp_,gho_,ghr_,ghs_,ghu_,github_pat_,glpat-,xox,dapi,eyJ";

/// Too eager for a rule's SQL, where `token = ''` is a condition. Nothing tells where a password ends.
static IN_MESSAGES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [
        pattern(r"((?:[Bb]earer|Authorization: Basic) +)\S+"),
        pattern(concat!(
            r"(?i)((?:password|passwd|pwd|passphrase|passcode|secret|token|credentials?|authorization|cookie|signature",
            r"|(?:api|access|account|secret|private|pvt)[_ -]?key(?:[._][\w.]*)?)\\?['\x22]?[ \t]*[:=][ \t]*",
            r"|--(?:password|token|secret|api-key) +|identified by +)\S.*",
        )),
    ]
});

/// Removes secret members at any depth, and secrets within strings. `name` is the member that holds `value`.
pub fn remove(value: &mut Value, name: &str, removed: &mut Removed) {
    removed.retain(value, |name, value| !is_secret(name, value));
    match value {
        Value::Object(members) => {
            members.iter_mut().for_each(|(name, value)| remove(value, name, removed));
            if members.keys().any(|name| may_hold_one(name) && without_credentials(name) != *name) {
                removed.note(name);
                let renamed = |(n, (name, value)): (usize, (String, Value))| match without_credentials(&name) {
                    masked if masked == name => (name, value),
                    // Two that differ only in a secret must stay two.
                    masked => (format!("{n} {masked}"), value),
                };
                *members = std::mem::take(members).into_iter().enumerate().map(renamed).collect();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| remove(item, name, removed)),
        Value::String(text) if may_hold_one(text) => {
            let masked = without_credentials(text);
            if masked != *text {
                removed.note(name);
                *text = masked;
            }
        }
        _ => {}
    }
}

/// A name, a pointer or a rule without credentials.
pub fn without_credentials(text: &str) -> String {
    settled(text, |text| match may_hold_one(text) {
        true => mask(&mask(&address::clean(text, Keep::Place), &ASSIGNED), &ISSUED),
        false => text.to_owned(),
    })
}

/// A message or a log line without its secrets, and with only the scheme and the host of each address.
pub fn mask_message(text: &str) -> String {
    let words =
        ["pass", "pwd", "secret", "token", "key", "bearer", "auth", "cred", "cookie", "signature", "identified"];
    settled(text, |text| {
        let text = address::clean(text, Keep::Host);
        let lower = text.to_ascii_lowercase();
        let patterns = IN_MESSAGES.iter().filter(|_| words.iter().any(|word| lower.contains(word)));
        without_credentials(&patterns.fold(text, |text, pattern| mask(&text, pattern)))
    })
}

/// Cleans until nothing changes.
pub fn settled(text: &str, clean: impl Fn(&str) -> String) -> String {
    let mut text = text.to_owned();
    for _ in 0..MAX_PASSES {
        let cleaned = clean(&text);
        if cleaned == text {
            return cleaned;
        }
        text = cleaned;
    }
    REMOVED.into()
}

/// Spares most strings the patterns, which are slow.
fn may_hold_one(text: &str) -> bool {
    let has_form = || {
        text.split('=').rev().skip(1).any(|before| before.ends_with(char::is_alphabetic))
            || text.contains(';') && text.contains('=')
            || ["@", "://", "dbc:", "%3"].iter().any(|mark| text.contains(mark))
    };
    text.bytes().any(|byte| b"=@:%".contains(&byte)) && has_form() || may_be_issued(text)
}

pub fn may_be_issued(text: &str) -> bool {
    text.len() >= SHORTEST_ISSUED && ISSUERS.split(',').any(|mark| text.contains(mark))
}

pub fn holds_issued(text: &str) -> bool {
    may_be_issued(text) && ISSUED.is_match(text)
}

fn mask(text: &str, pattern: &Regex) -> String {
    let hide = |found: &regex_lite::Captures| {
        let end = if found[0].ends_with(';') { ";" } else { "" };
        format!("{}{REMOVED}{end}", found.get(1).map_or("", |it| it.as_str()))
    };
    Cow::into_owned(pattern.replace_all(text, hide))
}

pub fn is_secret(name: &str, value: &Value) -> bool {
    // Engines also key results by ids such as `ValidationResultIdentifier::suite/…/vault-token`.
    if name.contains([':', '/']) || !matches!(value, Value::String(_) | Value::Array(_) | Value::Object(_)) {
        return value.is_number() && name.eq_ignore_ascii_case("password");
    }
    // A list under such a name is more likely a file's columns than a request's.
    is_secret_name(name) || value.is_object() && name.to_ascii_lowercase().ends_with("headers")
}

pub fn is_secret_name(name: &str) -> bool {
    let name: String = name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    static LIST: LazyLock<Vec<&str>> = LazyLock::new(|| ENDINGS.split_whitespace().collect());
    LIST.iter().any(|ending| name.ends_with(ending)) || PARTS.iter().any(|part| name.contains(part))
}
