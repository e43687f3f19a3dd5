//! Turns the keys at the top of the file into arguments, so that they mean exactly what the flags do.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clap::builder::Resettable;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use toml::de::DeValue;
use whorl_rules::toml_file::{Mistake, Setting};

use super::{path_in, site_keys};

const MAX_VALUES: usize = 10_000;
const RELATIVE_PATHS: &str = "a relative path counts from the folder of this file";

pub(super) struct FlagKeys<'a> {
    command: &'a Command,
    /// The command line and the variables.
    given: &'a ArgMatches,
    folder: &'a Path,
    /// With the arguments that each stands for.
    read: Vec<(&'a Arg, Vec<OsString>)>,
}

impl<'a> FlagKeys<'a> {
    pub(super) fn new(command: &'a Command, given: &'a ArgMatches, folder: &'a Path) -> Self {
        Self { command, given, folder, read: Vec::new() }
    }

    /// `at` is where the key stands.
    pub(super) fn add(&mut self, key: &str, at: usize, setting: Setting<'_>) -> Result<(), Mistake> {
        let flag = self.flag(key).ok_or_else(|| self.unknown(key, at))?;
        if self.read.iter().any(|(other, _)| other.get_id() == flag.get_id()) {
            return Err(Mistake::new(at, format!("`{key}` is given twice, in two spellings"), "keep one of them"));
        }
        let values = setting.list(MAX_VALUES)?;
        if values.len() != 1 && !matches!(flag.get_action(), ArgAction::Append) {
            let help =
                if key == "upstream" { "give a [[site]] a list of `upstreams`" } else { "leave the brackets out" };
            return Err(setting.mistake(format!("`{key}` takes one value"), help));
        }
        let arguments = values.into_iter().filter_map(|value| self.argument(flag, key, value).transpose());
        let arguments: Vec<_> = arguments.collect::<Result<_, _>>()?;
        let is_rival = |(other, its): &&(&Arg, Vec<_>)| !its.is_empty() && self.are_rivals(flag, other);
        if let Some((other, _)) = self.read.iter().find(is_rival).filter(|_| !arguments.is_empty()) {
            return Err(Mistake::new(at, format!("`{key}` does not go with `{}`", key_of(other)), "keep one of them"));
        }
        self.read.push((flag, arguments));
        Ok(())
    }

    pub(super) fn flag(&self, key: &str) -> Option<&'a Arg> {
        let long = key.replace('_', "-");
        let is_named = |flag: &&Arg| {
            flag.get_long() == Some(&long) || flag.get_all_aliases().unwrap_or_default().contains(&&*long)
        };
        self.flags().find(is_named)
    }

    /// What the file gives for this key, unless that loses to a flag or a variable.
    pub(super) fn in_force(&self, key: &str) -> Option<&[OsString]> {
        let (flag, arguments) = self.read.iter().find(|(flag, _)| key_of(flag) == key)?;
        (!self.is_overridden(flag)).then_some(arguments)
    }

    pub(super) fn into_arguments(self) -> BTreeMap<String, Vec<OsString>> {
        let in_force = self.read.iter().filter(|(flag, arguments)| !arguments.is_empty() && !self.is_overridden(flag));
        in_force.map(|(flag, arguments)| (key_of(flag), arguments.clone())).collect()
    }

    fn flags(&self) -> impl Iterator<Item = &'a Arg> + use<'a> {
        self.command.get_arguments().filter(|flag| !matches!(flag.get_long(), None | Some("help" | "config")))
    }

    /// So `--self-signed` also wins over the file's `cert`.
    fn is_overridden(&self, flag: &Arg) -> bool {
        let is_given = |flag: &Arg| {
            let source = self.given.value_source(flag.get_id().as_str());
            matches!(source, Some(ValueSource::CommandLine | ValueSource::EnvVariable))
        };
        is_given(flag)
            || self.flags().any(|other| is_given(other) && !is_off(other, self.given) && self.are_rivals(flag, other))
    }

    fn are_rivals(&self, one: &Arg, other: &Arg) -> bool {
        let names = |one, other| self.command.get_arg_conflicts_with(one).contains(&other);
        names(one, other) || names(other, one)
    }

    /// `None` for a switch that is off.
    fn argument(&self, flag: &Arg, key: &str, value: Setting<'_>) -> Result<Option<OsString>, Mistake> {
        let mut argument = OsString::from(format!("--{}", flag.get_long().unwrap_or_default()));
        if !flag.get_action().takes_values() {
            return Ok(value.flag()?.then_some(argument));
        }
        let may_be_bare = flag.get_num_args().is_some_and(|count| count.min_values() == 0);
        let text: OsString = match value.value() {
            DeValue::Boolean(true) if may_be_bare => return Ok(Some(argument)),
            DeValue::Boolean(false) if may_be_bare && refusal(flag, "false".as_ref()).is_some() => return Ok(None),
            DeValue::Table(_) | DeValue::Array(_) => {
                return Err(value.mistake(format!("`{key}` takes no table"), format!("write a line {key} = \"…\"")));
            }
            DeValue::Integer(number) if number.radix() == 10 => number.as_str().into(),
            _ if is_path(flag, value.as_written()) => self.path(flag, value)?.into(),
            DeValue::Boolean(_) if !may_be_bare => {
                return Err(value.mistake(format!("`{key}` is no switch"), help_of(flag)));
            }
            _ => value.as_written().into(),
        };
        if let Some(help) = refusal(flag, &text) {
            return Err(value.mistake(format!("`{key}` cannot have this value"), help));
        }
        argument.extend(["=".as_ref(), &*text]);
        Ok(Some(argument))
    }

    /// One that loses to a flag may be missing.
    fn path(&self, flag: &Arg, value: Setting<'_>) -> Result<PathBuf, Mistake> {
        let path = path_in(self.folder, value)?;
        let needed = match &*key_of(flag) {
            "data" => None,
            "access_log" => path.parent().filter(|folder| !folder.as_os_str().is_empty()),
            _ => Some(&*path),
        };
        match needed.filter(|_| !self.is_overridden(flag)).map(|needed| (needed, needed.metadata())) {
            Some((needed, Err(error))) => Err(value.mistake(format!("{}: {error}", needed.display()), RELATIVE_PATHS)),
            _ => Ok(path),
        }
    }

    fn unknown(&self, key: &str, at: usize) -> Mistake {
        let name = self.command.get_name();
        let help = match key {
            "rule" | "lists" | "exempt" => "rules have a file of their own; name it with rules = \"rules.toml\"",
            _ if key.ends_with("token") => "tokens come from variables, such as WHORL_ADMIN_TOKEN_FILE",
            _ if site_keys::KEYS.contains(&key) => "it belongs to a site, so put it below a line `[[site]]`",
            _ => {
                let keys: Vec<_> = self.flags().map(key_of).collect();
                let help = format!("the keys are the flags that `whorl {name} --help` lists, without their dashes");
                return Mistake::unknown(at, "key", key, keys.iter().map(String::as_str).chain(["site"]), &help);
            }
        };
        Mistake::new(at, format!("`whorl {name}` has no flag for `{key}`"), help)
    }
}

/// Whether it is a switch, and not on.
pub(super) fn is_off(flag: &Arg, given: &ArgMatches) -> bool {
    matches!(given.try_get_one(flag.get_id().as_str()), Ok(Some(false)))
}

fn key_of(flag: &Arg) -> String {
    flag.get_long().unwrap_or_default().replace('-', "_")
}

fn help_of(flag: &Arg) -> String {
    flag.get_help().map(ToString::to_string).unwrap_or_default()
}

fn has_value_name(flag: &Arg, name: &str) -> bool {
    flag.get_value_names().is_some_and(|names| names.iter().any(|it| it == name))
}

/// `-` stands for a standard stream.
fn is_path(flag: &Arg, text: &str) -> bool {
    let is_file = has_value_name(flag, "URL|FILE") && !text.contains("://") && !matches!(text, "true" | "false");
    is_file || flag.get_value_parser().type_id() == std::any::TypeId::of::<PathBuf>() && text != "-"
}

/// Why the flag, by itself, does not take the value. It does not repeat the value, which may be a secret.
fn refusal(flag: &Arg, value: &OsStr) -> Option<String> {
    let has_port = || value.to_str().and_then(|it| it.rsplit_once(':')?.1.parse::<u16>().ok()).is_some();
    if has_value_name(flag, "ADDR") && !has_port() {
        return Some("expected an address and a port, such as \"[::]:443\"".into());
    }
    let alone = Arg::new("value").value_parser(flag.get_value_parser().clone()).allow_hyphen_values(true);
    let alone = alone.value_delimiter(flag.get_value_delimiter().map_or(Resettable::Reset, Resettable::Value));
    let alone = alone.ignore_case(flag.is_ignore_case_set());
    let error = Command::new("").arg(alone).try_get_matches_from(["".as_ref(), "--".as_ref(), value]).err()?;
    let choices: Vec<_> = flag.get_possible_values().iter().map(|it| it.get_name().to_owned()).collect();
    Some(match error.source() {
        Some(cause) => cause.to_string(),
        None if choices.is_empty() => help_of(flag),
        None => format!("write one of {}", choices.join(", ")),
    })
}
