//! The changes that the page's buttons make to the text of a rules file. Comments and layout stay as they were.

use ipnet::IpNet;
use serde::Deserialize;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, value};
use whorl_schemas::Timestamp;

/// An incident's rule should not outlive the memory of why it is there.
const INCIDENT_SECONDS: u64 = 86_400;
const MAX_SECONDS: u64 = 366 * 86_400;
const UNREADABLE: &str = "mend the rules' text first";

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Edit {
    /// A suggested rule, as a file of its own.
    Add(String),
    /// An exception before all other rules.
    LetIn(IpNet),
    Remove(String),
    LogOnly(String, bool),
    /// From now; `None` for never.
    ExpireIn(String, Option<u64>),
}

impl Edit {
    pub(crate) fn apply(self, text: &str) -> Result<String, &'static str> {
        let (header, body) = text.split_at(header_length(text));
        let mut file: DocumentMut = body.parse().map_err(|_| UNREADABLE)?;
        let slot = file.entry("rule").or_insert(ArrayOfTables::new().into());
        if slot.as_array().is_some_and(Array::is_empty) {
            *slot = ArrayOfTables::new().into();
        }
        let was_inline = slot.is_array();
        let mut rules: Vec<_> =
            std::mem::take(slot).into_array_of_tables().map_err(|_| UNREADABLE)?.into_iter().collect();
        let left_over = self.apply_to(&mut rules)?;
        let rules: ArrayOfTables = rules.into_iter().collect();
        *slot = if was_inline { value(rules.into_array()) } else { rules.into() };
        file.set_trailing(left_over + file.trailing().as_str().unwrap_or_default());
        let line_break = if header.is_empty() || header.ends_with('\n') { "" } else { "\n" };
        Ok(format!("{header}{line_break}{file}"))
    }

    /// Returns the comments that no rule is left to carry.
    fn apply_to(self, rules: &mut Vec<Table>) -> Result<String, &'static str> {
        let existing =
            |rules: &[Table], name: &str| place(rules, name).ok_or("the text no longer has a rule of that name");
        match self {
            Self::Add(snippet) => {
                let (rule, name) = first_rule(&snippet).ok_or("expected a rule with a name")?;
                // Exceptions still hold, and no later rule gets the request first.
                let allows = |it: &Table| matches!(it.get("action").and_then(Item::as_str), Some("allow" | "skip"));
                insert(rules, rules.iter().rposition(allows).map_or(0, |last| last + 1), rule, &name);
            }
            Self::LetIn(network) => {
                let is_one = network.prefix_len() == network.max_prefix_len();
                let visitor = if is_one { network.addr().to_string() } else { network.trunc().to_string() };
                let rule = Table::from_iter([
                    ("name", ""),
                    ("when", &format!("ip.src in {{{visitor}}}")),
                    ("action", "allow"),
                ]);
                insert(rules, 0, rule, &format!("let in {visitor}"));
            }
            Self::Remove(name) => {
                let index = existing(rules, &name)?;
                let removed = rules.remove(index);
                // Only the comment right above a rule is its own.
                let above = text_above(&removed);
                let others = Some(&above[..through_last_blank_line(above).unwrap_or(0)]).filter(|it| it.contains('#'));
                let Some(next) = rules.get_mut(index) else { return Ok(others.unwrap_or_default().into()) };
                let above_next = format!("{}{}", others.unwrap_or_default(), text_above(next));
                next.decor_mut().set_prefix(above_next);
            }
            Self::LogOnly(name, is_on) => {
                let index = existing(rules, &name)?;
                rules[index]["log_only"] = if is_on { value(true) } else { Item::None };
            }
            Self::ExpireIn(name, seconds) => {
                let index = existing(rules, &name)?;
                expire_in(&mut rules[index], seconds);
            }
        }
        Ok(String::new())
    }
}

/// The comment that a file starts with is the file's own: up to its last blank line, or else all of it.
fn header_length(text: &str) -> usize {
    let is_comment = |line: &&str| matches!(line.trim_start_matches('\u{feff}').trim().as_bytes(), [] | [b'#', ..]);
    let length = text.split_inclusive('\n').take_while(is_comment).map(str::len).sum();
    through_last_blank_line(&text[..length]).filter(|_| length < text.len()).unwrap_or(length)
}

fn through_last_blank_line(text: &str) -> Option<usize> {
    let ends = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((*end, line))
    });
    ends.filter(|(_, line)| line.trim().is_empty() && line.ends_with('\n')).map(|(end, _)| end).last()
}

fn text_above(rule: &Table) -> &str {
    rule.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default()
}

fn place(rules: &[Table], name: &str) -> Option<usize> {
    rules.iter().position(|it| it.get("name").and_then(Item::as_str) == Some(name))
}

fn first_rule(file: &str) -> Option<(Table, String)> {
    let file = file.parse::<DocumentMut>().ok()?;
    let given = file.get("rule")?.get(0)?.as_table()?;
    let name = given.get("name")?.as_str()?.into();
    Some((given.iter().map(|(key, it)| (key, it.clone())).collect(), name))
}

/// For an incident, and under a name that no other rule has. A blank line parts it from the next.
fn insert(rules: &mut Vec<Table>, index: usize, mut rule: Table, wanted: &str) {
    let mut names = (1..).map(|number| if number == 1 { wanted.into() } else { format!("{wanted} ({number})") });
    rule["name"] = value(names.find(|name| place(rules, name).is_none()).unwrap_or_default());
    expire_in(&mut rule, Some(INCIDENT_SECONDS));
    if let Some(next) = rules.get_mut(index) {
        let above = format!("\n{}", text_above(next).trim_start_matches('\n'));
        next.decor_mut().set_prefix(above);
    }
    rules.insert(index, rule);
}

fn expire_in(rule: &mut Table, seconds: Option<u64>) {
    let moment =
        |seconds: u64| Timestamp::from_millis((Timestamp::now().as_millis() / 1000 + seconds.min(MAX_SECONDS)) * 1000);
    rule["expires"] = seconds.map_or(Item::None, |seconds| value(moment(seconds).to_string()));
}

#[cfg(test)]
mod tests {
    use whorl_rules::Rules;

    use super::*;

    fn rule(name: &str, action: &str) -> String {
        format!("[[rule]]\nname = '{name}'\nwhen = 'true'\naction = '{action}'\n")
    }

    fn names(file: &str) -> Vec<String> {
        Rules::parse(file.as_bytes()).expect(file).names().map(Into::into).collect()
    }

    #[test]
    fn a_suggested_rule_goes_after_the_exceptions_under_a_name_of_its_own() {
        let inline = "rule = [{ name = 'a', when = 'true', action = 'log' }]";
        for (file, expected) in [
            (format!("[lists]\n# Ours\n{}{}", rule("a", "allow"), rule("b", "challenge")), &["a", "a (2)", "b"][..]),
            (rule("b", "challenge"), &["a", "b"]),
            (inline.into(), &["a (2)", "a"]),
            ("# Ours".into(), &["a"]),
        ] {
            let edited = Edit::Add(rule("a", "block")).apply(&file).unwrap();
            assert_eq!(names(&edited), expected, "{edited}");
            assert_eq!(edited.contains("# Ours"), file.contains("# Ours"));
        }
    }

    #[test]
    fn a_visitor_is_let_in_before_all_else_and_no_rule_is_replaced() {
        let let_in = |file: &str| Edit::LetIn("2001:db8::7/64".parse().unwrap()).apply(file).unwrap();
        let edited = let_in(&let_in(&format!("# Ours\n{}{}", rule("a", "block"), rule("b", "allow"))));
        assert_eq!(names(&edited), ["let in 2001:db8::/64 (2)", "let in 2001:db8::/64", "a", "b"]);
        assert!(edited.starts_with("# Ours\n[[rule]]"), "{edited}");
    }

    #[test]
    fn the_header_outlives_the_first_rule_and_a_rules_own_comment_does_not() {
        for (above, kept) in [("# Ours\n", "# Ours\n"), ("# Ours\n\n# About a\n", "# Ours\n\n")] {
            let file = format!("{above}{}{}", rule("a", "block"), rule("b", "log"));
            assert_eq!(Edit::Remove("a".into()).apply(&file), Ok(format!("{kept}{}", rule("b", "log"))));
        }
    }

    #[test]
    fn a_comment_that_stands_apart_outlives_the_rule_below_it() {
        let [first, last] = [rule("a", "log"), rule("c", "log")];
        for rest in ["", &last] {
            let file = format!("{first}\n# Not for now\n\n# About b\n{}{rest}", rule("b", "log"));
            assert_eq!(Edit::Remove("b".into()).apply(&file), Ok(format!("{first}\n# Not for now\n\n{rest}")));
        }
    }
}
