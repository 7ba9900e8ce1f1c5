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

fn tokens(sql: &str) -> Vec<Token> {
    let (mut chars, mut tokens) = (sql.chars().peekable(), Vec::new());
    while let Some(c) = chars.next() {
        let part = match c {
            '-' | '/' if chars.next_if_eq(&c).is_some() => Err(until(&mut chars, "\n")),
            '/' if chars.next_if_eq(&'*').is_some() => Err(until(&mut chars, "*/")),
            '$' if chars.next_if_eq(&'$').is_some() => Ok(Token::Text(until(&mut chars, "$$"))),
            '\'' => Ok(Token::Text(quoted(&mut chars, c))),
            '"' => Ok(Token::Name(vec![quoted(&mut chars, c).to_uppercase()])),
            c if is_word(c) => {
                let word: String =
                    [c].into_iter().chain(std::iter::from_fn(|| chars.next_if(|c| is_word(*c)))).collect();
                Ok(Token::Name(vec![word.to_uppercase()]))
            }
            c if c.is_whitespace() => continue,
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
                let missing = context.iter().copied().take(3_usize.saturating_sub(parts.len()));
                let full: Vec<_> = missing.chain(parts.iter().map(|it| Some(it.as_str()))).collect();
                // A part that the query or the setting leaves open matches any.
                let is_it = |table: &&String| {
                    table.rsplit('.').zip(full.iter().rev()).all(|(a, b)| b.is_none_or(|b| a.eq_ignore_ascii_case(b)))
                };
                match tables.iter().find(is_it) {
                    Some(table) if is_changed(&words) => return Some(Mention { table, write: true }),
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
