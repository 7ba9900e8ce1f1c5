//! `completions`, read by a real bash.

use std::process::Command;

use crate::support::{Home, Ran};

/// Calls whichever function the script registers, as bash does at a Tab after the last word.
const TAB: &str = r#"
source ./script
COMP_WORDS=(tickmark "$@") COMP_CWORD=$#
[[ $(complete -p tickmark) =~ -F\ ([^ ]+) ]] || exit 1
"${BASH_REMATCH[1]}" tickmark "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
echo -n "${COMPREPLY[*]}"
"#;

#[test]
fn bash_completes_commands_flags_and_values() {
    let home = Home::empty();
    home.write("script", home.ok(&["completions", "bash"]).stdout);
    for (typed, offered) in [
        ("ver", "verify"),
        ("bundle ver", "verify verifier"),
        ("sample draw --see", "--seed"),
        ("hash-input --ke", "--key"),
        ("--home evidence emit --dry", "--dry-run"),
        ("verify --log-format j", "json"),
        ("nothing", ""),
    ] {
        let mut bash = Command::new("bash");
        bash.args(["--norc", "-c", TAB, "bash"]).args(typed.split(' ')).current_dir(home.path(""));
        assert_eq!(Ran::of(&mut bash).exits(0).stdout, offered, "{typed}");
    }
}

#[test]
fn other_shells_get_a_script_and_an_unknown_one_a_list() {
    let home = Home::empty();
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        home.ok(&["completions", shell]).says("hash-input");
    }
    home.run(&["completions", "csh"]).exits(2).says("bash, elvish, fish, powershell, zsh");
}
