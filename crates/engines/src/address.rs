//! Addresses and connection strings. Each driver has its own names for secrets, so what is not known to be safe goes.

use std::{net::Ipv4Addr, sync::LazyLock};

use regex_lite::{Captures, Regex};

use crate::{clean::REMOVED, message::QUOTES, secrets::pattern};

/// How much of an address stays.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    /// In a message: the scheme and the host.
    Host,
    /// In a name, a pointer or a rule: what says which data is meant.
    Place,
}

/// Parameters that pick a version of the data, or a job's run.
const HARMLESS: &str = "asof at branch dagid dagrunid database databasename date db executiondate format generation \
    partition ref rev revision runid schema snapshot snapshotid table tag taskid timestamp timestampasof v version \
    versionasof versionid warehouse";

/// Schemes in which `a@b` is a container and its account, or a table and its version.
const WITHOUT_USERS: &str = "abfs abfss delta hudi iceberg lakefs nessie oci wasb wasbs";

/// How far past a space or a quotation mark the `@` that ends a password is looked for.
const MAX_PASSWORD_BYTES: usize = 256;

/// `jdbc:oracle:thin:` has no slashes, and `jdbc:bigquery://https://` has them twice.
static START: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\b[jo]dbc:(?:(?:[a-z][\w+.-]*:)+//(?:https?://)?|oracle:(?:thin|oci8?|kprb):|sybase:tds:|[\w-]+:)",
        r"|[a-z][a-z0-9+._-]*://",
    ))
});

static PROPERTY: LazyLock<Regex> = LazyLock::new(|| pattern(r"[?;&,(/:][\w.-]+="));
static HOST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:\[[\da-fA-F:.]+\]|[\w.-]*)"));
static HOSTS_WITH_PORTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:\[[^\]]*\]|[^:@]*)(?::(?:\d*|\$?\{[^}]*\}+|%s?)(?:[,:\\][^@]*)?)?$"));

/// `user:password@host` and Oracle's `user/password@host`, as drivers take them without a scheme.
static LOGIN: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        pattern(r"[\w.$#-]+[:/]\S*@(?:tcp\(|//)?([\w.-]*)\S*"),
        pattern(concat!(
            r"(^|[\s'\x22=(])[\w.$#-]+(?::[^\s/']\S*|/[^\s/]+)",
            r"(@(?:tcp\(|unix\(|//|\(|[\w.-]+:\d+(?:[/:]|$)|[a-zA-Z][\w-]*(?:\.[\w-]+)+/))",
        )),
        // A host of one word, which elsewhere is a branch or a digest.
        pattern(r"^()[\w$#.-]+(?::[^\s/]\S*(@[\w.-]+/\S*)|/[^\s/]+(@[A-Z][A-Z\d_.]+))$"),
    ]
});

/// A host's path, without a scheme or without the host.
static PATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)((?:^|[\s'\x22(=])(?:[a-z\d-]+\.)+[a-z]{2,}|\bur[il]: )(?::\d+)?[/?][^\s'\x22]+"));

/// A property by which ODBC, ADO.NET, libpq, Azure or Kafka say where to connect; then its value's host.
static LOCATOR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\b(?:(server|host|hostname|hostaddr|data source|\w*endpoint|bootstrap\.servers)",
        r"|driver|dsn|provider|accountname|dbname|uid|user id|defaultendpointsprotocol)",
        r" ?= ?['\x22]?(?:tcp:|[a-z]+://)?([\w.-]*)(@?)",
    ))
});
static PAIR: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z][\w.-]*(?: [A-Z]\w*)? ?="));
/// Stricter than in a message, since `host='a' and port=5` may be a rule.
static PAIRS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"[A-Za-z][\w.]*(?: [A-Za-z]+)? ?=(?:\{[^}]*\}|[^;'\x22\n]*); ?[A-Za-z][\w. ]*=|(?:^|['\x22])\w+=[^\s,'\x22]+ \w+=",
    )
});
/// What marks a connection string only between semicolons.
static ACCOUNT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(?:^|; ?)(?:account|authenticator|catalog|port|user|username|warehouse) ?=[^;]*(?:;|$)")
});
static ENCODED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)[^\s'\x22]*%3(?:A%2F%2F|D[^\s'\x22]*%3B)[^\s'\x22]*"));

pub fn clean(text: &str, keep: Keep) -> String {
    text.split('\n').map(|line| clean_line(line, keep)).collect::<Vec<_>>().join("\n")
}

fn clean_line(line: &str, keep: Keep) -> String {
    let (mut cleaned, mut rest) = (String::new(), line);
    let may_hold_one = line.contains("://") || line.contains("dbc:") || line.contains("DBC:");
    while let Some(start) = may_hold_one.then(|| START.find(rest)).flatten() {
        let (before, after) = (&rest[..start.start()], &rest[start.end()..]);
        let (address, length) = Address::at(start.as_str(), after, before.chars().next_back());
        cleaned += &without_logins(before, keep);
        cleaned += &if keep == Keep::Host { address.host_alone() } else { address.place() };
        rest = &after[length..];
    }
    without_properties(cleaned + &without_logins(rest, keep), keep)
}

fn without_logins(text: &str, keep: Keep) -> String {
    let mut text = text.to_owned();
    if text.contains("%3") {
        text = ENCODED.replace_all(&text, REMOVED).into_owned();
    }
    if text.contains('@') {
        text = match keep {
            Keep::Host => LOGIN[0].replace_all(&text, format!("{REMOVED}@$1")).into_owned(),
            Keep::Place => LOGIN[1..]
                .iter()
                .fold(text, |text, it| it.replace_all(&text, format!("${{1}}{REMOVED}$2$3")).into_owned()),
        };
    }
    if keep == Keep::Host && text.contains(['/', '?']) {
        text = PATH.replace_all(&text, format!("${{1}}/{REMOVED}")).into_owned();
    }
    text
}

/// A value may hold spaces and any mark, so such a string ends only with its line, or with the quotes around it.
fn without_properties(line: String, keep: Keep) -> String {
    if line.matches('=').nth(1).is_none() {
        return line;
    }
    let pairs = if keep == Keep::Host { &PAIR } else { &PAIRS };
    let start = pairs.find(&line).map(|first| first.start() + usize::from(first.as_str().starts_with(QUOTES)));
    let Some(start) = start else { return line };
    let quote = line[..start].chars().next_back().filter(|c| keep == Keep::Place && QUOTES.contains(c));
    let end = quote.and_then(|quote| line.rfind(quote)).filter(|end| *end > start).unwrap_or(line.len());
    let mut locators = LOCATOR.captures_iter(&line[start..end]).peekable();
    if locators.peek().is_none() && !(line[start..end].contains(';') && ACCOUNT.is_match(&line[start..end])) {
        return line;
    }
    let is_host = |it: &Captures| {
        let after = it.get(0).map_or("", |whole| &line[start + whole.end()..]);
        let is_user = after.strip_prefix(':').is_some_and(|port| !port.starts_with(|c: char| c.is_ascii_digit()));
        it.get(1).is_some() && !it[2].is_empty() && it[3].is_empty() && !is_user
    };
    let host = locators.find(is_host).map(|it| format!("{}={} ", &it[1], &it[2])).unwrap_or_default();
    format!("{}{host}{REMOVED}{}", &line[..start], &line[end..])
}

struct Address<'a> {
    /// With the marks that follow it.
    scheme: &'a str,
    login: Option<&'a str>,
    /// From the host on.
    rest: &'a str,
}

fn is_driver(scheme: &str) -> bool {
    scheme.get(1..5).is_some_and(|it| it.eq_ignore_ascii_case("dbc:"))
}

fn authority(text: &str) -> &str {
    text.split(['/', '?', '#', ';']).next().unwrap_or_default()
}

impl<'a> Address<'a> {
    /// The address whose scheme `text` follows, and how much of `text` it takes. `before` precedes the scheme.
    fn at(scheme: &'a str, text: &'a str, before: Option<char>) -> (Self, usize) {
        let quote = before.filter(|c| QUOTES.contains(c));
        let word_end = |from: usize| {
            text[from..].find(|c: char| c.is_whitespace() || Some(c) == quote).map_or(text.len(), |at| from + at)
        };
        let mut end = word_end(0);
        let is_oracle = scheme.to_ascii_lowercase().contains(":oracle:") && !scheme.ends_with('/');
        let word = text[..end].trim_end_matches(['.', ',', ':', ')', '\'', '"', '>']);
        let in_password =
            !word.contains('@') && (is_oracle && word.contains('/') || !HOSTS_WITH_PORTS.is_match(authority(word)));
        if in_password && let Some(at) = text.bytes().skip(end).take(MAX_PASSWORD_BYTES).position(|it| it == b'@') {
            end = word_end(end + at);
        }
        let has_properties = |word: &str| word.contains('=') && (is_driver(scheme) || word.contains([';', '{']));
        let has_spaces = text[end..].starts_with(' ') && text[..end].contains("?odbc_connect=");
        if has_properties(&text[..end]) || has_spaces {
            end = quote.and_then(|quote| text.rfind(quote)).filter(|last| *last >= end).unwrap_or(text.len());
        } else {
            end = text[..end].trim_end_matches(['.', ',', ':', ';', ')', '\'', '"', '>']).len();
        }
        let text = &text[..end];
        let (login, rest) = match login_end(text, is_oracle) {
            Some(at) => (Some(&text[..at]), &text[at + 1..]),
            // Cut short within its password.
            None if in_password && !is_driver(scheme) || is_oracle && !text.is_empty() => (None, REMOVED),
            None => (None, text),
        };
        (Self { scheme, login, rest }, end)
    }

    fn host(&self) -> &'a str {
        let rest = if self.login.is_some() { self.rest.trim_start_matches('/') } else { self.rest };
        let host = HOST.find(rest).map_or("", |it| it.as_str());
        // The name of a property, or a piece of a password.
        if rest[host.len()..].starts_with(['=', '@']) { "" } else { host }
    }

    fn host_alone(&self) -> String {
        let (scheme, host) = (self.scheme, self.host());
        match host {
            _ if self.login.is_none() && self.rest == host => format!("{scheme}{host}"),
            "" => format!("{scheme}{REMOVED}"),
            // There a slash would start a password.
            _ if !scheme.ends_with('/') => format!("{scheme}@{host}"),
            _ => format!("{scheme}{host}/{REMOVED}"),
        }
    }

    fn place(&self) -> String {
        let (scheme, rest) = (self.scheme.to_ascii_lowercase(), self.rest);
        let is_version = rest.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
            && self.host().parse::<Ipv4Addr>().is_err()
            && !scheme.starts_with("http");
        let has_no_users = is_version || WITHOUT_USERS.split(' ').any(|it| scheme.strip_suffix("://") == Some(it));
        let login = match self.login {
            None => String::new(),
            Some(login) if login.is_empty() || has_no_users && !login.contains([':', '/']) => format!("{login}@"),
            Some(_) => format!("{REMOVED}@"),
        };
        let first_value = rest.find('=').filter(|_| is_driver(&scheme));
        let first_property =
            first_value.map(|at| rest[..at].rfind(['?', ';', ':', '/', '(', ',']).map_or(0, |mark| mark + 1));
        let starts = |(at, mark): &(usize, &str)| *mark == "?" || rest[*at..].contains('=');
        let first_parameter = rest.match_indices(['?', ';', '#']).take(3).find(starts).map(|(at, _)| at + 1);
        let (path, parameters) =
            rest.split_at(first_property.into_iter().chain(first_parameter).min().unwrap_or(rest.len()));
        let lower = path.to_ascii_lowercase();
        // The path of a webhook is its credential.
        if scheme.starts_with("http")
            && ["hooks.", "hook.", "webhook", "/hooks/", "api.telegram.org"].iter().any(|it| lower.contains(it))
        {
            return format!("{}{login}{}/{REMOVED}", self.scheme, self.host());
        }
        format!("{}{login}{path}{}", self.scheme, harmless(parameters, path.ends_with(['?', '#'])))
    }
}

/// The `@` that ends a user and a password, either of which may hold any mark.
fn login_end(text: &str, is_oracle: bool) -> Option<usize> {
    let (first, start) = (text.find('@')?, authority(text));
    let is_host = first > start.len() && !is_oracle && HOSTS_WITH_PORTS.is_match(start);
    // `a:1/b@c` is a host and its path, or a user whose password starts with a digit.
    let is_login = !is_host || start.contains(':') && !PROPERTY.is_match(&text[start.len()..first]);
    let end = PROPERTY.find_at(text, first).map_or(text.len(), |it| it.start());
    let has_password = is_oracle || text[..first].contains(':');
    let end = if has_password { end } else { first + authority(&text[first..]).len() };
    let end = if text[first..end].contains(['.', ':', '/']) { end } else { text.len() };
    text[..end].rfind('@').filter(|_| is_login)
}

/// Between `;` a value may hold `;` itself, so nothing after the first unknown property is safe.
fn harmless(parameters: &str, is_query: bool) -> String {
    let is_harmless = |pair: &&str| {
        pair.split_once('=').is_some_and(|(name, value)| {
            let name = name.to_ascii_lowercase().replace(['_', '-'], "");
            HARMLESS.split(' ').any(|it| it == name) && !value.contains(['=', ';', '{', '@', ' '])
        })
    };
    let (mark, all) = if is_query { ("&", parameters.split('&')) } else { (";", parameters.split(';')) };
    let all: Vec<_> = all.filter(|pair| !pair.is_empty()).collect();
    let mut kept: Vec<_> = match is_query {
        true => all.iter().copied().filter(is_harmless).collect(),
        false => all.iter().copied().take_while(is_harmless).collect(),
    };
    if kept.len() == all.len() {
        return parameters.into();
    }
    kept.push(REMOVED);
    kept.join(mark)
}

/// Whether a word of a cleaned message is a scheme and a host.
pub fn is_host_alone(word: &str) -> bool {
    word.contains(':') && START.find(word).is_some_and(|it| it.start() == 0) && clean(word, Keep::Host) == word
}
