//! `leaseq completions`.

use std::io::{self, Write};

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;

/// Print a script that completes commands and flags in your shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(leaseq completions bash)
  leaseq completions zsh > ~/.zfunc/_leaseq
  leaseq completions fish > ~/.config/fish/completions/leaseq.fish")]
pub struct Args {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(Args { shell }: Args) -> Result<()> {
    // Into memory, since the generator panics if its reader goes.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "leaseq", &mut script);
    match io::stdout().write_all(&script) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}
