//! Finding a table's name in Snowflake SQL. Names are compared without case, quoted or not.

use std::{iter::Peekable, str::Chars};

/// How deep SQL within a string within SQL is followed.
const MAX_DEPTH: usize = 4;

#[derive(Debug, PartialEq)]
enum Token {
    /// A keyword, or a name's parts, in upper case.
    Name(Vec<String>),
    Text(String),
    Mark(char),
}

pub(super) struct Mention<'a> {
    pub table: &'a str,
    pub write: bool,
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// Up to the closing quote, or the end of a text that was cut.
fn quoted(chars: &mut Peekable<Chars>, quote: char) -> String {
    let mut text = String::new();
    while let Some(c) = chars.next() {
        match c {
            '\\' if quote == '\'' => text.extend(chars.next().map(|c| if "nrt".contains(c) { ' ' } else { c })),
            c if c == quote && chars.next_if_eq(&quote).is_none() => break,
            c => text.push(c),
        }
    }
    text
}

fn until(chars: &mut Peekable<Chars>, end: &str) -> String {
    let mut text = String::new();
    for c in chars {
        text.push(c);
        if let Some(whole) = text.strip_suffix(end) {
            return whole.into();
        }
    }
    text
}

fn path(chars: &mut Peekable<Chars>) -> String {
    std::iter::from_fn(|| chars.next_if(|c| !c.is_whitespace() && !"();'".contains(*c))).collect()
}

/// `@name`, `@%table` or `@~`.
fn is_after_stage(tokens: &[Token]) -> bool {
    matches!(tokens, [.., Token::Mark('@' | '%'), Token::Name(_)] | [.., Token::Mark('@'), Token::Mark('~')])
}

fn tokens(sql: &str) -> Vec<Token> {
    let (mut chars, mut tokens) = (sql.chars().peekable(), Vec::new());
    // Whether no space has come since the last `@`.
    let mut is_attached = false;
    while let Some(c) = chars.next() {
        is_attached |= c == '@';
        let part = match c {
            // A location needs no quotes, and its `//`, `/*` or `--` starts no comment.
            ':' if matches!(tokens.last(), Some(Token::Name(_))) && chars.clone().take(2).eq("//".chars()) => {
                tokens.pop();
                Err(path(&mut chars))
            }
            '/' if is_attached && is_after_stage(&tokens) => Err(path(&mut chars)),
            '-' | '/' if chars.next_if_eq(&c).is_some() => {
                Err(std::iter::from_fn(|| chars.next_if(|c| !"\r\n".contains(*c))).collect())
            }
            '/' if chars.next_if_eq(&'*').is_some() => Err(until(&mut chars, "*/")),
            '$' if chars.next_if_eq(&'$').is_some() => Ok(Token::Text(until(&mut chars, "$$"))),
            '\'' => Ok(Token::Text(quoted(&mut chars, c))),
            '"' => Ok(Token::Name(vec![quoted(&mut chars, c).to_uppercase()])),
            c if is_word(c) => {
                let word: String =
                    [c].into_iter().chain(std::iter::from_fn(|| chars.next_if(|c| is_word(*c)))).collect();
                Ok(Token::Name(vec![word.to_uppercase()]))
            }
            c if c.is_whitespace() => {
                is_attached = false;
                continue;
            }
            c => Ok(Token::Mark(c)),
        };
        let Ok(token) = part else { continue };
        match (token, &mut tokens[..]) {
            (Token::Name(next), [.., Token::Name(parts), Token::Mark('.')]) => {
                parts.extend(next);
                tokens.pop();
            }
            // `database..table` is in the schema PUBLIC.
            (Token::Mark('.'), [.., Token::Name(parts), Token::Mark('.')]) => parts.push("PUBLIC".into()),
            (token, _) => tokens.push(token),
        }
    }
    tokens
}

/// A table's name as it is compared, if `text` is one.
pub(super) fn name(text: &str) -> Option<String> {
    match &tokens(text)[..] {
        [Token::Name(parts)] if parts.len() <= 3 && !parts.iter().any(|it| it.contains('.')) => Some(parts.join(".")),
        _ => None,
    }
}

/// The first word, such as `SELECT`.
pub(super) fn verb(sql: &str) -> Option<String> {
    tokens(sql).iter().find_map(word).filter(|it| it.bytes().all(|c| c.is_ascii_uppercase())).map(Into::into)
}

fn word(token: &Token) -> Option<&str> {
    match token {
        Token::Name(parts) if parts.len() == 1 => Some(&parts[0]),
        _ => None,
    }
}

/// Which of `tables` the SQL names; one that it changes, if any. `context` is the session's database and schema.
pub(super) fn mention<'a>(sql: &str, context: [Option<&str>; 2], tables: &'a [String]) -> Option<Mention<'a>> {
    let (mut words, mut first) = (Vec::<String>::new(), None);
    for token in flattened(sql, MAX_DEPTH) {
        match &token {
            Token::Mark(';') => words.clear(),
            Token::Name(parts) => {
                let container = container(&words);
                // A database is named by one part, a schema by two and a table by three.
                let depth = container.map_or(3, |(depth, _)| depth);
                let missing = context.iter().copied().take(depth.saturating_sub(parts.len()));
                let full: Vec<_> = missing.chain(parts.iter().map(|it| Some(it.as_str()))).collect();
                // A part that the query or the setting leaves open matches any, but the last must be given.
                let is_it = |table: &&String| {
                    let mut pairs = table.rsplit('.').skip(3 - depth).zip(full.iter().rev()).peekable();
                    pairs.peek().is_some() && pairs.all(|(a, b)| b.is_none_or(|b| a.eq_ignore_ascii_case(b)))
                };
                match tables.iter().find(is_it) {
                    Some(table) if container.map_or_else(|| is_changed(&words), |(_, write)| write) => {
                        return Some(Mention { table, write: true });
                    }
                    Some(table) => first = first.or(Some(Mention { table, write: false })),
                    None => {}
                }
                words.push(word(&token).unwrap_or_default().into());
            }
            _ => {}
        }
    }
    first
}

/// With the strings that are names or SQL read as such. All other strings are values, and are dropped.
fn flattened(sql: &str, depth: usize) -> Vec<Token> {
    let mut flat = Vec::new();
    for token in tokens(sql) {
        let Token::Text(text) = token else {
            flat.push(token);
            continue;
        };
        let is = |token: &Token, words: &[&str]| word(token).is_some_and(|it| words.contains(&it));
        match &flat[..] {
            _ if depth == 0 => continue,
            [.., call, Token::Mark('(')] if is(call, &["IDENTIFIER", "TABLE"]) => flat.truncate(flat.len() - 2),
            [.., last] if is(last, &["IMMEDIATE"]) => flat.push(Token::Mark(';')),
            _ => continue,
        }
        flat.extend(flattened(&text, depth - 1));
    }
    flat
}

/// Whether the table that follows these words is changed. `INSERT INTO mine SELECT … FROM it` only reads it.
fn is_changed(words: &[String]) -> bool {
    let back = |n: usize| words.len().checked_sub(n).map_or("", |at| words[at].as_str());
    let verb = words.first().map_or("", String::as_str);
    match back(1) {
        "INTO" | "UPDATE" | "TRUNCATE" => true,
        "FROM" => back(2) == "DELETE",
        "WITH" => back(2) == "SWAP",
        "TO" => back(2) == "RENAME",
        "ON" => ["GRANT", "REVOKE"].contains(&verb),
        "TABLE" | "VIEW" | "EXISTS" => {
            !["DESC", "DESCRIBE", "SHOW", "SELECT", "WITH"].contains(&verb) && back(2) != "FROM"
        }
        _ => false,
    }
}

/// If a database (1) or a schema (2) follows these words, in a statement that reaches its tables: which of the two,
/// and whether they are changed.
fn container(words: &[String]) -> Option<(usize, bool)> {
    /// `CREATE OR REPLACE TRANSIENT SCHEMA IF NOT EXISTS x CLONE` is the longest.
    const REACH: usize = 10;
    let last = &words[words.len().saturating_sub(REACH)..];
    let is_modifier = |word: &&str| ["EXISTS", "IF", "NOT", "OR", "REPLACE", "TRANSIENT"].contains(word);
    let plain: Vec<_> = last.iter().map(String::as_str).filter(|word| !is_modifier(word)).collect();
    let grants = || words.iter().any(|word| ["COMMENT", "GRANT", "REVOKE"].contains(&word.as_str()));
    let (kind, write) = match plain[..] {
        [.., "CREATE", _] if last.ends_with(&["NOT", "EXISTS"].map(String::from)) => return None,
        [.., "ALTER" | "CREATE" | "DROP" | "UNDROP", kind] => (kind, true),
        [.., "CREATE", kind, _, "CLONE"] => (kind, false),
        [.., "CREATE", kind, _, "AS", "REPLICA", "OF"] => (kind, false),
        [.., "ALTER", kind, _, "SWAP", "WITH"] | [.., "ALTER", kind, _, "RENAME", "TO"] => (kind, true),
        [.., "ON", kind @ ("DATABASE" | "SCHEMA")] if grants() => (kind, true),
        [.., "SCHEMAS" | "TABLES" | "VIEWS", "IN", kind @ ("DATABASE" | "SCHEMA")] if grants() => (kind, true),
        [.., "ALLOWED_DATABASES"] => ("DATABASE", false),
        _ => return None,
    };
    ["DATABASE", "SCHEMA"].iter().position(|it| *it == kind).map(|at| (at + 1, write))
}
