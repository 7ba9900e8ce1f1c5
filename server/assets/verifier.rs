//! `verify.html`: the browser's verifier as one file that needs no server.
//!
//! A page opened from disk may import nothing, so each embedded module becomes a function that returns its exports.

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use tickmark_evidence::Digest;

use super::{PUBLIC, stylesheet};

const ENTRY: &str = "offline/main.js";
/// The page starts its workers from the text of its own script, in which they run only this.
const WORKER: &str = "workbench/prover.js";

/// The path that `import … from "target"` means in the module `from`.
fn resolve(from: &str, target: &str) -> String {
    let mut parts: Vec<_> = from.split('/').collect();
    parts.pop();
    for part in target.split('/').filter(|part| *part != ".") {
        if part == ".." { parts.truncate(parts.len().saturating_sub(1)) } else { parts.push(part) }
    }
    parts.join("/")
}

/// Appends the module after those that it imports. It knows named imports, and exports of declarations.
fn join(path: &str, joined: &mut Vec<String>, script: &mut String) {
    let Some((_, source)) = PUBLIC.iter().find(|(name, _)| *name == path && !joined.iter().any(|it| it == path)) else {
        return;
    };
    joined.push(path.into());
    let (mut body, mut exports, mut lines) = (String::new(), Vec::new(), source.lines());
    while let Some(line) = lines.next() {
        if let Some(start) = line.strip_prefix("import ") {
            let mut import = start.to_owned();
            while !import.ends_with("\";") {
                import += lines.next().unwrap_or("\";");
            }
            let (names, target) = import.trim_end_matches("\";").split_once(" from \"").unwrap_or_default();
            let target = resolve(path, target);
            join(&target, joined, script);
            body += &format!("const {} = modules[{target:?}];\n", names.replace(" as ", ": "));
            continue;
        }
        let declaration = line.strip_prefix("export ");
        let words = declaration.unwrap_or_default().split(|c: char| !c.is_alphanumeric() && c != '_');
        exports.extend(words.into_iter().find(|word| !["", "async", "function", "const", "class"].contains(word)));
        body.extend([declaration.unwrap_or(line), "\n"]);
    }
    *script += &format!("\nmodules[{path:?}] = (() => {{\n{body}return {{ {} }};\n}})();\n", exports.join(", "));
}

/// A shell's redirection may change the encoding, and the policy's hashes must outlast that.
fn in_ascii(text: &str, escape: impl Fn(char) -> String) -> String {
    let mut ascii = String::with_capacity(text.len());
    text.chars().for_each(|c| if c.is_ascii() { ascii.push(c) } else { ascii += &escape(c) });
    ascii
}

pub fn verify_html() -> String {
    let (mut script, mut joined) = ("\n\"use strict\";\nconst modules = {};\n".to_owned(), Vec::new());
    join(WORKER, &mut joined, &mut script);
    script += "\nif (typeof document !== \"undefined\") {\n";
    join(ENTRY, &mut joined, &mut script);
    script += "}\n";
    let script = in_ascii(&script, |c| c.encode_utf16(&mut [0; 2]).iter().map(|it| format!("\\u{it:04x}")).collect());
    // Browsers hash what they parse, and parse every line end as a line feed.
    let style = in_ascii(&stylesheet().replace('\r', ""), |c| format!("\\{:x} ", u32::from(c)));
    let [script_hash, style_hash] = [&script, &style].map(|text| BASE64.encode(Digest::of(text).0));
    let policy = format!(
        "default-src 'none'; script-src 'sha256-{script_hash}'; style-src 'sha256-{style_hash}'; \
         img-src data:; worker-src blob:; form-action 'none'; base-uri 'none'"
    );
    let page = include_str!("verify.html").replace("{policy}", &policy).replace("{version}", env!("CARGO_PKG_VERSION"));
    page.replace("{style}", &style).replace("{script}", &script)
}
