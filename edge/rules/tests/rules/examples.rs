use whorl_rules::Facts;
use whorl_schemas::Action;

use crate::{at, parse, rule, visitor};

const MANUAL: &str =
    concat!(include_str!("../../../../docs/rules.md"), include_str!("../../../../docs/rule-fields.md"));
pub(crate) const DEPLOYED: &str = include_str!("../../../../deploy/rules.toml");

pub(crate) fn in_manual() -> Vec<String> {
    let blocks = MANUAL.split("```").skip(1).step_by(2);
    let files = blocks.clone().filter_map(|block| block.strip_prefix("toml\n")).map(String::from);
    let expressions = blocks.filter_map(|block| block.strip_prefix("wirefilter\n")).flat_map(str::lines);
    files.chain(expressions.map(|when| rule("a", when, "log", ""))).collect()
}

#[test]
fn every_example_in_the_manual_parses() {
    assert_eq!(in_manual().iter().map(|file| parse(file).len()).sum::<usize>(), 25);
}

#[test]
fn the_deployed_rules_do_what_their_names_say() {
    let rules = parse(DEPLOYED);
    let mut unverified = Facts { claimed_category: None, verified_bot: false, score: Some(15), ..visitor() };
    unverified.request.ua = Some("Mozilla/5.0");
    unverified.request.method = Some("GET");
    let mut git = Facts { score: Some(1), ..unverified };
    git.request.ua = Some("git/2.39.5");
    let mut webhook = unverified;
    webhook.request.method = Some("POST");
    for (facts, action) in [
        (visitor(), Action::Block),
        (Facts { claimed_category: Some("search_engine"), ..visitor() }, Action::Allow),
        (unverified, Action::Challenge),
        (git, Action::Allow),
        (webhook, Action::Allow),
        (Facts { score: Some(30), ..unverified }, Action::Allow),
        (Facts { score: None, ..unverified }, Action::Allow),
    ] {
        assert_eq!(rules.decide(&facts, at(0)).action, action, "{facts:?}");
    }
}
