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
    /// An exception before all other rules. One that is there already is renewed.
    LetIn(IpNet),
    Remove(String),
    LogOnly(String, bool),
    /// From now; `None` for never.
    ExpireIn(String, Option<u64>),
}

impl Edit {
    pub(crate) fn apply(self, text: &str) -> Result<String, &'static str> {
        let (header, body) = text.split_at(header_length(text, matches!(self, Self::Remove(_))));
        let mut file: DocumentMut = body.parse().map_err(|_| UNREADABLE)?;
        let slot = file.entry("rule").or_insert(ArrayOfTables::new().into());
        if slot.as_array().is_some_and(Array::is_empty) {
            *slot = ArrayOfTables::new().into();
        }
        let was_inline = slot.is_array();
        let mut rules: Vec<_> =
            std::mem::take(slot).into_array_of_tables().map_err(|_| UNREADABLE)?.into_iter().collect();
        self.apply_to(&mut rules)?;
        let rules: ArrayOfTables = rules.into_iter().collect();
        *slot = if was_inline { value(rules.into_array()) } else { rules.into() };
        let line_break = if header.is_empty() || header.ends_with('\n') { "" } else { "\n" };
        Ok(format!("{header}{line_break}{file}"))
    }

    fn apply_to(self, rules: &mut Vec<Table>) -> Result<(), &'static str> {
        let place = |rules: &[Table], name: &str| {
            let found = rules.iter().position(|it| it.get("name").and_then(Item::as_str) == Some(name));
            found.ok_or("the text no longer has a rule of that name")
        };
        match self {
            Self::Add(snippet) => {
                let (mut rule, wanted) = first_rule(&snippet).ok_or("expected a rule with a name")?;
                let mut names =
                    (1..).map(|number| if number == 1 { wanted.clone() } else { format!("{wanted} ({number})") });
                rule["name"] = value(names.find(|name| place(rules, name).is_err()).unwrap_or_default());
                expire_in(&mut rule, Some(INCIDENT_SECONDS));
                // Exceptions still hold, and no milder rule gets the request first.
                let allows = |it: &Table| matches!(it.get("action").and_then(Item::as_str), Some("allow" | "skip"));
                insert(rules, rules.iter().rposition(allows).map_or(0, |last| last + 1), rule);
            }
            Self::LetIn(network) => {
                let is_one = network.prefix_len() == network.max_prefix_len();
                let visitor = if is_one { network.addr().to_string() } else { network.trunc().to_string() };
                let name = format!("let in {visitor}");
                _ = place(rules, &name).map(|old| rules.remove(old));
                let mut rule = Table::from_iter([
                    ("name", name),
                    ("when", format!("ip.src in {{{visitor}}}")),
                    ("action", "allow".into()),
                ]);
                expire_in(&mut rule, Some(INCIDENT_SECONDS));
                insert(rules, 0, rule);
            }
            Self::Remove(name) => _ = rules.remove(place(rules, &name)?),
            Self::LogOnly(name, is_on) => {
                let index = place(rules, &name)?;
                rules[index]["log_only"] = if is_on { value(true) } else { Item::None };
            }
            Self::ExpireIn(name, seconds) => {
                let index = place(rules, &name)?;
                expire_in(&mut rules[index], seconds);
            }
        }
        Ok(())
    }
}

/// The comment that a file starts with is the file's own up to its last blank line. With none, it may be the first rule's:
/// it then moves with that rule, but `outlives` it.
fn header_length(text: &str, outlives: bool) -> usize {
    let mut length = 0;
    let mut through_blank_line = None;
    for line in text.split_inclusive('\n') {
        let content = line.trim_start_matches('\u{feff}').trim();
        if !content.is_empty() && !content.starts_with('#') {
            return through_blank_line.unwrap_or(if outlives { length } else { 0 });
        }
        length += line.len();
        through_blank_line = content.is_empty().then_some(length).or(through_blank_line);
    }
    length
}

fn first_rule(file: &str) -> Option<(Table, String)> {
    let file = file.parse::<DocumentMut>().ok()?;
    let given = file.get("rule")?.get(0)?.as_table()?;
    let name = given.get("name")?.as_str()?.into();
    Some((given.iter().map(|(key, it)| (key, it.clone())).collect(), name))
}

/// A blank line parts it from the next.
fn insert(rules: &mut Vec<Table>, index: usize, rule: Table) {
    if let Some(next) = rules.get_mut(index) {
        let prefix = next.decor().prefix().and_then(|it| it.as_str()).unwrap_or_default();
        let prefix = format!("\n{}", prefix.trim_start_matches('\n'));
        next.decor_mut().set_prefix(prefix);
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
    fn a_visitor_is_let_in_before_all_else_and_only_once() {
        let let_in = |file: &str| Edit::LetIn("2001:db8::7/64".parse().unwrap()).apply(file).unwrap();
        let edited = let_in(&let_in(&format!("# Ours\n\n{}{}", rule("a", "block"), rule("b", "allow"))));
        assert_eq!(names(&edited), ["let in 2001:db8::/64", "a", "b"]);
        assert!(edited.starts_with("# Ours\n\n[[rule]]"), "{edited}");
    }

    #[test]
    fn the_header_outlives_the_first_rule_and_a_rules_own_comment_does_not() {
        for (above, kept) in [("# Ours\n", "# Ours\n"), ("# Ours\n\n# About a\n", "# Ours\n\n")] {
            let file = format!("{above}{}{}", rule("a", "block"), rule("b", "log"));
            assert_eq!(Edit::Remove("a".into()).apply(&file), Ok(format!("{kept}{}", rule("b", "log"))));
        }
    }
}
