//! `hangpoint schema`, `completions` and `man`: what hangpoint generates from its own definitions.

use std::io::Write;

use anyhow::Result;
use clap::{Args, CommandFactory, ValueEnum};
use schemars::generate::SchemaSettings;

use super::options::print;
use super::{Cli, Exit};
use crate::contract::Verdict;
use crate::contract::check::Check;
use crate::contract::stats::Stats;
use crate::contract::timeline::Timeline;
use crate::privacy::report::Report;

#[derive(Args, Debug)]
pub struct Schema {
    /// Which output to describe
    #[arg(default_value = "verdict")]
    of: Output,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Output {
    /// Of `hangpoint`, `scan`, `ps`, `watch` and `run --result`
    Verdict,
    Timeline,
    Stats,
    Report,
    Check,
}

impl Schema {
    pub fn run(self) -> Result<Exit> {
        let generator = SchemaSettings::draft2020_12()
            .for_serialize()
            .into_generator();
        let schema = match self.of {
            Output::Verdict => generator.into_root_schema_for::<Verdict>(),
            Output::Timeline => generator.into_root_schema_for::<Timeline>(),
            Output::Stats => generator.into_root_schema_for::<Stats>(),
            Output::Report => generator.into_root_schema_for::<Report>(),
            Output::Check => generator.into_root_schema_for::<Check>(),
        };
        print(|out| writeln!(out, "{:#}", schema.as_value()))?;
        Ok(Exit::Fine)
    }
}

pub fn completions(shell: clap_complete::Shell) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "hangpoint", &mut script);
    print(|out| out.write_all(&script))?;
    Ok(Exit::Fine)
}

/// One page: the program's own, and then each command's synopsis and options.
pub fn man() -> Result<Exit> {
    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    print(|out| {
        let page = clap_mangen::Man::new(program.clone());
        page.render_title(out)?;
        page.render_name_section(out)?;
        page.render_synopsis_section(out)?;
        page.render_description_section(out)?;
        page.render_options_section(out)?;
        page.render_extra_section(out)?;
        for command in program.get_subcommands() {
            let (page, mut body) = (clap_mangen::Man::new(command.clone()), Vec::new());
            page.render_synopsis_section(&mut body)?;
            page.render_description_section(&mut body)?;
            page.render_options_section(&mut body)?;
            writeln!(
                out,
                ".SH \"HANGPOINT {}\"",
                command.get_name().to_uppercase()
            )?;
            out.write_all(
                String::from_utf8_lossy(&body)
                    .replace(".SH ", ".SS ")
                    .as_bytes(),
            )?;
        }
        Ok(())
    })?;
    Ok(Exit::Fine)
}
