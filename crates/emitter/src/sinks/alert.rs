//! An alert, and its form for Slack and for PagerDuty.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// How many checks, slots or findings an alert names.
pub const LISTED: usize = 8;
/// With `LISTED` and a few more lines, this stays within the 3,000 characters of a Slack section.
const LINE_LENGTH: usize = 240;
const SUMMARY_LENGTH: usize = 1024;
const KEY_LENGTH: usize = 255;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Warning,
    Error,
    Critical,
}

#[derive(Serialize, Deserialize)]
pub struct Alert {
    /// The same whenever the same thing is reported.
    pub key: String,
    pub title: String,
    pub severity: Severity,
    /// These hold users' text.
    pub lines: Vec<String>,
    pub link: Option<String>,
}

/// The first of `total` items.
pub fn listing(items: impl IntoIterator<Item = String>, total: u64) -> Vec<String> {
    let mut lines: Vec<_> = items.into_iter().take(LISTED).map(|item| format!("• {item}")).collect();
    let more = total.saturating_sub(lines.len() as u64);
    lines.extend((more > 0 && !lines.is_empty()).then(|| format!("and {more} more")));
    lines
}

/// One line of at most `limit` bytes, cut between characters and never within an escape.
fn line(text: &str, limit: usize, escape: fn(char) -> String) -> String {
    let mut line = String::new();
    // Line separators, and the marks that reorder the text around them.
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    for piece in text.chars().map(|c| escape(if is_unsafe(c) { ' ' } else { c })) {
        if line.len() + piece.len() + '…'.len_utf8() > limit {
            return line + "…";
        }
        line += &piece;
    }
    line
}

/// These three make Slack's links and mentions.
fn for_slack(c: char) -> String {
    match c {
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        c => c.into(),
    }
}

impl Alert {
    fn details(&self, escape: fn(char) -> String) -> Vec<String> {
        self.lines.iter().map(|text| line(text, LINE_LENGTH, escape)).collect()
    }

    pub fn for_slack(&self) -> Value {
        let title = line(&self.title, LINE_LENGTH, for_slack);
        let ours =
            |text: String| json!({ "type": "section", "text": { "type": "mrkdwn", "text": text, "verbatim": true } });
        let details = json!({ "type": "plain_text", "text": self.details(for_slack).join("\n"), "emoji": false });
        let mut blocks = vec![ours(format!("*{title}*")), json!({ "type": "section", "text": details })];
        blocks.extend(self.link.iter().map(|link| ours(format!("<{}|Open in Tickmark>", line(link, 2000, for_slack)))));
        json!({ "text": title, "blocks": blocks, "unfurl_links": false })
    }

    pub fn for_pagerduty(&self, routing_key: &str) -> Value {
        let links: Vec<_> = self.link.iter().map(|link| json!({ "href": link, "text": "Open in Tickmark" })).collect();
        json!({
            "routing_key": routing_key,
            "event_action": "trigger",
            "dedup_key": line(&format!("tickmark/{}", self.key), KEY_LENGTH, String::from),
            "payload": {
                "summary": line(&self.title, SUMMARY_LENGTH, String::from),
                "source": "tickmark",
                "severity": self.severity,
                "custom_details": { "details": self.details(String::from) },
            },
            "links": links,
        })
    }
}
