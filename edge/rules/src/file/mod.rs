//! From a file's bytes to its rules, or to its mistakes.

mod effect;
mod exemptions;
mod limit;
mod lists;
mod reply;
pub(crate) mod setting;
pub(crate) mod syntax;

use std::collections::HashSet;

use toml::de::{DeTable, DeValue};

use self::effect::Effects;
use self::setting::{Setting, Settings};
use crate::expression::{Expression, Lists, RegexBudget};
use crate::mistake::{Mistake, Mistakes};
use crate::rule::Rule;
use crate::rules::Rules;

const MAX_RULES: usize = 1000;
const MAX_NAME_CHARS: usize = 200;
const SHAPE: &str = "start each rule with a line `[[rule]]`, and give it a name, a when and an action";

pub(crate) fn read(file: &[u8]) -> Result<Rules, Mistakes> {
    if file.len() > Rules::MAX_FILE_BYTES {
        let cause = format!("the file has {} bytes, and the limit is {}", file.len(), Rules::MAX_FILE_BYTES);
        return Err(Mistakes::new("", vec![Mistake::new(0, cause, "check that this is the rules file")]));
    }
    let text = syntax::decode(file)?;
    let document = DeTable::parse(&text).map_err(|error| {
        Mistakes::new(&text, vec![syntax::explain(&text, &error, |line| syntax::help_with_rules(&error, line))])
    })?;

    let mut reading = Reading::default();
    if let Some(lists) = document.get_ref().get("lists") {
        reading.lists = lists::read(Setting::new(&text, "lists", lists), &mut reading.mistakes);
    }
    let mut exemptions = Vec::new();
    for (key, value) in document.get_ref() {
        let at = key.span().start;
        match (&**key.get_ref(), value.get_ref()) {
            _ if reading.mistakes.len() >= Mistakes::MAX => break,
            ("lists", _) => {}
            ("exempt", _) => exemptions = exemptions::read(Setting::new(&text, "exempt", value), &mut reading.mistakes),
            ("rule", DeValue::Array(rules)) => {
                reading.rules(rules.iter().map(|rule| Setting::new(&text, "rule", rule)))
            }
            ("rule", _) => reading.mistakes.push(Mistake::new(at, "a rule starts with two brackets", SHAPE)),
            (key @ ("name" | "when" | "action"), _) => {
                reading.mistakes.push(Mistake::new(at, format!("`{key}` is outside of any rule"), SHAPE));
            }
            (key, _) => reading.mistakes.push(Mistake::unknown(at, "key", key, ["rule", "lists", "exempt"], SHAPE)),
        }
    }
    match reading.mistakes.is_empty() {
        true => Ok(Rules {
            rules: reading.rules,
            header_changes: reading.effects.header_changes,
            external_lists: reading.lists.external().cloned().collect(),
            exemptions,
        }),
        false => Err(Mistakes::new(&text, reading.mistakes)),
    }
}

#[derive(Default)]
struct Reading {
    rules: Vec<Rule>,
    names: HashSet<String>,
    lists: Lists,
    effects: Effects,
    regex_budget: RegexBudget,
    mistakes: Vec<Mistake>,
}

impl Reading {
    fn rules<'a>(&mut self, rules: impl ExactSizeIterator<Item = Setting<'a>>) {
        let count = rules.len();
        if count > MAX_RULES {
            let cause = format!("there are {count} rules, and the limit is {MAX_RULES}");
            let mistake = rules.last().map(|last| last.mistake(cause, "join similar rules with `in {…}`"));
            return self.mistakes.extend(mistake);
        }
        for rule in rules {
            if self.mistakes.len() >= Mistakes::MAX {
                break;
            }
            match rule.table() {
                Some(settings) => self.rule(&settings),
                None => self.mistakes.push(rule.mistake("this is not a rule", SHAPE)),
            }
        }
    }

    fn rule(&mut self, settings: &Settings<'_>) {
        let unknown = settings.keys().filter(|(key, _)| !effect::is_key(key)).take(Mistakes::MAX);
        let help = format!("a rule's keys are {}", effect::keys().collect::<Vec<_>>().join(", "));
        let before = self.mistakes.len();
        self.mistakes.extend(unknown.map(|(key, at)| Mistake::unknown(at, "key", key, effect::keys(), &help)));
        // A misspelt key is also a missing one, which would be a second message for one mistake.
        if self.mistakes.len() > before {
            return;
        }
        let name = settings.require("name").and_then(|name| self.name(name));
        let when = settings
            .require("when")
            .and_then(|when| when.parse(|text| Expression::parse(text, &self.lists, &mut self.regex_budget)));
        let expires = settings.get("expires").map(Setting::moment).transpose();
        let log_only = settings.get("log_only").map_or(Ok(false), Setting::flag);
        let effect = self.effects.read(settings, &mut self.regex_budget);
        match (name, when, effect.and_then(|effect| Ok((effect, expires?, log_only?)))) {
            (Ok(name), Ok(when), Ok((effect, expires, log_only))) => {
                self.rules.push(Rule::new(name, when, effect, expires, log_only));
            }
            (name, when, effect) => self.mistakes.extend([name.err(), when.err(), effect.err()].into_iter().flatten()),
        }
    }

    fn name(&mut self, setting: Setting<'_>) -> Result<String, Mistake> {
        let name = setting.text()?;
        let chars = name.chars().count();
        let cause = if name.trim().is_empty() {
            "the name is empty".into()
        } else if chars > MAX_NAME_CHARS {
            format!("the name has {chars} characters, and the limit is {MAX_NAME_CHARS}")
        } else if name.contains(char::is_control) {
            "the name has a control character".into()
        } else if !self.names.insert(name.into()) {
            format!("an earlier rule is also named `{name}`")
        } else {
            return Ok(name.into());
        };
        Err(setting.mistake(cause, "give each rule a short name of its own: logs and metrics show it"))
    }
}
