//! `completions`.

use std::io::Write;

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::{Status, cli::Cli};

#[derive(Args)]
#[command(after_help = "To load it, add a line to the shell's start-up file:
  bash        source <(tickmark completions bash)
  zsh         source <(tickmark completions zsh)       (after compinit)
  fish        tickmark completions fish | source
  powershell  tickmark completions powershell | Out-String | Invoke-Expression
  elvish      eval (tickmark completions elvish | slurp)")]
pub struct Completions {
    /// The shell that will read the script
    shell: Shell,
}

impl Completions {
    pub fn run(&self) -> Status {
        // By way of memory, as the generator panics on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "tickmark", &mut script);
        let _ = std::io::stdout().write_all(&script);
        Status::Done
    }
}
