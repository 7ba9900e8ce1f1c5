//! The README's commands, as they are written.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
};

use crate::support::{Home, Ran, copy_new, files_in, sample};

const README: &str = include_str!("../README.md");

fn commands() -> impl Iterator<Item = &'static str> {
    README.split("```sh\n").skip(1).flat_map(|block| block.split("```").next().unwrap().lines())
}

#[test]
fn its_commands_seal_dbt_results_and_serve_them() {
    let project = Home::empty();
    let manifest = files_in(sample("dbt")).into_iter().find(|path| path.ends_with("manifest.json")).unwrap();
    copy_new(manifest.parent().unwrap(), &project.path("target"));
    let binaries = Path::new(env!("CARGO_BIN_EXE_tickmark")).parent().unwrap();
    let (mut said, mut served) = (String::new(), 0);
    for line in commands().filter(|line| *line != commands().nth(1).unwrap()) {
        // The binary is built already, and the usual port may be taken.
        let line = line.split(" #").next().unwrap().replace("cargo run --", "tickmark");
        let serves = line.starts_with("tickmark serve") || line.starts_with("tickmark demo");
        let mut shell = Command::new("/bin/sh");
        shell.current_dir(project.path("")).env_clear().env("PATH", binaries).env("TMPDIR", project.path(""));
        if !serves {
            said += &Ran::of(shell.args(["-c", &line])).exits(0).stdout;
            continue;
        }
        let mut child =
            shell.args(["-c", &format!("exec {line} --listen 127.0.0.1:0")]).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let url = lines.find_map(|line| line.strip_prefix("Listening on ").map(String::from));
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let answered = url.map(|url| agent.get(format!("{url}/sign-in")).call().is_ok());
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(answered, Some(true), "{line}");
        served += 1;
    }
    assert_eq!(served, 2);
    assert!(said.contains("Sealed ") && !said.contains("unregistered") && said.contains("/sign-in/tml_"), "{said}");
    assert!(commands().nth(1).unwrap().starts_with("scripts/test "));
}

/// Whether a heading of the page has this anchor.
fn has_part(page: &Path, anchor: &str) -> bool {
    let text = std::fs::read_to_string(page).unwrap().to_lowercase();
    let mut headings = text.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' '));
    headings
        .any(|(_, it)| it.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "") == anchor)
}

/// The binary lists a table's settings when it refuses an unknown one.
#[test]
fn the_manual_names_every_setting() {
    let (home, manual) = (Home::empty(), include_str!("../docs/configuration.md"));
    let tables = "archive snowflake [oidc] sinks sinks.openlineage sinks.kafka sinks.kafka.sasl sinks.slack \
                  sinks.pagerduty limits health doctor stamps access existing [existing.keys]";
    for header in tables.split(' ').map(|table| format!("[{table}]")).chain([String::new()]) {
        let kind = if header.contains("sasl") { "mechanism = \"PLAIN\"" } else { "" };
        home.write("tickmark.toml", format!("{header}\nunheard_of = 1\n{kind}"));
        let refusal = home.run(&["verify"]).exits(2).says("unknown field `unheard_of`, expected").stderr;
        for name in refusal.split_once(", expected").unwrap().1.split('`').skip(1).step_by(2) {
            let spellings = [format!("`{name}`"), format!(".{name}`"), format!("`{name}."), format!("{name}]")];
            assert!(spellings.iter().any(|it| manual.contains(it)), "{header} {name}");
        }
    }
}

#[test]
fn every_link_of_the_manual_leads_to_a_file() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = files_in(root.join("docs")).into_iter().filter(|path| path.extension().is_some_and(|it| it == "md"));
    for page in pages.chain([root.join("README.md")]) {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, part) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists() && (part.is_empty() || has_part(&target, part)), "{}: {link}", page.display());
        }
    }
}
