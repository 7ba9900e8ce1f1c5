//! Credentials that any engine's output may hold, known by a member's name or by their form in text.

use std::{borrow::Cow, sync::LazyLock};

use regex_lite::Regex;
use serde_json::Value;

use crate::clean::{REMOVED, Removed};

/// How the name of a secret member ends, in lower case and without separators.
const ENDINGS: &str = "accesskey accesskeyid accountkey apikey authorization connectionstring connstr credential \
    credentials credentialsinfo dsn passphrase passwd password privatekey pwd secret secretkey storageoptions token \
    webhook webhookurl";

#[expect(clippy::expect_used, reason = "patterns are constants, and the tests use each")]
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// In each pattern, group 1 is what precedes the secret and group 2 what follows it. Each leaves `[removed]` as it is.
static IN_ANY_TEXT: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        pattern(r"(://)[^\s/@:]*:[^\s/]*(@)"),
        pattern(r"(?i)([?&][\w-]*(?:token|signature|sig|credential|key)=)[^\s&'\x22]+()"),
        pattern(concat!(
            r"(?i)((?:password|passwd|pwd|secret|(?:api|access|account|secret)_?key|(?:access|auth|session)_?token)=)",
            r"(?:\[removed\]|'[^']*'|\x22[^\x22]*\x22|\{[^}]*\}|[^\s;&'\x22]+)()",
        )),
    ]
});

/// Too eager for a rule's SQL, where `token = ''` is a condition.
static IN_MESSAGES: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        pattern(r"(-----BEGIN [A-Z ]*PRIVATE KEY-----)[^-]+()"),
        pattern(r"((?:Bearer|Authorization: Basic) )\S+()"),
        pattern(concat!(
            r"(?i)((?:password|passwd|pwd|passphrase|secret|token|(?:api|access|account|secret|private)[_ -]?key)",
            r"['\x22]?[ \t]*[:=][ \t]*)(?:\[removed\]|'[^']*'|\x22[^\x22]*\x22|\S+)()",
        )),
    ]
});

/// Removes secret members at any depth, and secrets within strings. `name` is the member that holds `value`.
pub fn remove(value: &mut Value, name: &str, removed: &mut Removed) {
    removed.retain(value, |name, value| !is_secret(name, value));
    match value {
        Value::Object(members) => members.iter_mut().for_each(|(name, value)| remove(value, name, removed)),
        Value::Array(items) => items.iter_mut().for_each(|item| remove(item, name, removed)),
        Value::String(text) if may_hold_one(text) => {
            let masked = mask(text, &*IN_ANY_TEXT);
            if masked != *text {
                removed.note(name);
                *text = masked;
            }
        }
        _ => {}
    }
}

/// Text without credentials in URLs and in `password=…`.
pub fn without_credentials(text: &str) -> String {
    mask(text, &*IN_ANY_TEXT)
}

/// A message or a log line without its secrets.
pub fn mask_message(text: &str) -> String {
    let lower = text.to_ascii_lowercase();
    match ["pass", "pwd", "secret", "token", "key", "bearer", "basic"].iter().any(|word| lower.contains(word)) {
        true => mask(text, &*IN_MESSAGES),
        false => text.to_owned(),
    }
}

/// Spares most strings the patterns, which are slow.
fn may_hold_one(text: &str) -> bool {
    text.contains("://") || text.split('=').rev().skip(1).any(|before| before.ends_with(char::is_alphabetic))
}

fn mask(text: &str, patterns: &[Regex]) -> String {
    let replacement = format!("${{1}}{REMOVED}${{2}}");
    patterns.iter().fold(text.to_owned(), |text, pattern| match pattern.replace_all(&text, replacement.as_str()) {
        Cow::Owned(masked) => masked,
        Cow::Borrowed(_) => text,
    })
}

pub fn is_secret(name: &str, value: &Value) -> bool {
    // Engines also key results by ids such as `ValidationResultIdentifier::suite/…/vault-token`.
    if name.contains([':', '/']) || !matches!(value, Value::String(_) | Value::Array(_) | Value::Object(_)) {
        return value.is_number() && name.eq_ignore_ascii_case("password");
    }
    let name: String = name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    static LIST: LazyLock<Vec<&str>> = LazyLock::new(|| ENDINGS.split_whitespace().collect());
    LIST.iter().any(|ending| name.ends_with(ending))
}
