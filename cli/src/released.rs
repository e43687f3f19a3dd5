//! Holds the command line to `released/command-line.txt`.

use std::collections::BTreeSet;
use std::{env, fs};

use clap::{Command, CommandFactory};

use crate::Cli;

const LIST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../released/command-line.txt");

/// A line for each command, and for each spelling, variable and named value of its arguments.
fn describe(command: &Command, name: &str, lines: &mut BTreeSet<String>) {
    lines.insert(name.to_owned());
    for argument in command.get_arguments() {
        let position = argument.get_index().map(|index| format!("ARGUMENT-{index}"));
        let longs = argument.get_long().into_iter().chain(argument.get_all_aliases().unwrap_or_default());
        let short = argument.get_short().map(|short| format!("-{short}"));
        let spellings: Vec<_> =
            position.into_iter().chain(longs.map(|long| format!("--{long}"))).chain(short).collect();
        let own = &spellings[0];
        lines.extend(spellings.iter().map(|spelling| format!("{name} {spelling}")));
        lines.extend(argument.get_env().map(|variable| format!("{name} {own} ${}", variable.display())));
        lines.extend(argument.get_possible_values().iter().map(|value| format!("{name} {own} {}", value.get_name())));
    }
    for subcommand in command.get_subcommands().filter(|it| it.get_name() != "help") {
        for spelling in [subcommand.get_name()].into_iter().chain(subcommand.get_all_aliases()) {
            describe(subcommand, &format!("{name} {spelling}"), lines);
        }
    }
}

#[test]
fn every_released_command_flag_and_variable_is_still_there() {
    let mut command = Cli::command();
    command.build();
    let mut present = BTreeSet::new();
    describe(&command, "whorl", &mut present);
    let mut listed: BTreeSet<String> = fs::read_to_string(LIST).unwrap().lines().map(Into::into).collect();
    if env::var_os("WHORL_RECORD_RELEASE").is_some() {
        listed.extend(present.clone());
        fs::write(LIST, listed.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
    }
    let gone: Vec<_> = listed.difference(&present).collect();
    assert!(gone.is_empty(), "these were released, and are gone: {gone:#?}\n  help: keep each, as an alias if need be");
    let unlisted: Vec<_> = present.difference(&listed).collect();
    assert!(unlisted.is_empty(), "these are new: {unlisted:#?}\n  help: scripts/record-release lists them");
}
