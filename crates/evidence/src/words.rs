//! Numbers in sentences.

/// `2,208`.
pub fn number(n: u64) -> String {
    let digits = n.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 run`, `2,208 runs`, `3 entries`.
pub fn count(n: u64, noun: &str) -> String {
    match noun.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o'])) {
        _ if n == 1 => format!("1 {noun}"),
        Some(stem) => format!("{} {stem}ies", number(n)),
        None => format!("{} {noun}s", number(n)),
    }
}
