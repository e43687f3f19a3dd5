use whorl_rules::{Facts, Rules};
use whorl_schemas::Action;

use crate::{at, parse, rule, visitor};

#[test]
fn the_first_rule_that_ends_a_request_wins() {
    for (actions, expected) in [
        (&[][..], (Action::Allow, None)),
        (&["log", "log"], (Action::Log, Some(0))),
        (&["log", "block", "allow"], (Action::Block, Some(1))),
        (&["log", "skip", "block"], (Action::Allow, Some(1))),
        (&["Managed Challenge"], (Action::Challenge, Some(0))),
        (&["js_challenge"], (Action::Challenge, Some(0))),
    ] {
        let file: String =
            actions.iter().zip(["a", "b", "c"]).map(|(action, name)| rule(name, "true", action, "")).collect();
        let rules = parse(&file);
        let decision = rules.decide(&visitor(), at(0));
        assert_eq!((decision.action, decision.rule), expected, "{actions:?}");
        assert_eq!(rules.names().collect::<Vec<_>>(), ["a", "b", "c"][..rules.len()]);
    }
}

#[test]
fn header_rules_add_up_until_a_rule_ends_the_request() {
    let file = [
        rule("a", "true", "remove_header", "header = 'X-Bot'"),
        rule("b", "cf.client.bot", "set_header", "header = 'X-Bot'\nvalue = 'good'"),
        rule("c", "cf.client.bot", "allow", ""),
        rule("d", "true", "set_header", "header = 'X-Late'\nvalue = ''"),
    ];
    let rules = parse(&file.concat());
    let changes = |facts| rules.header_changes(&rules.decide(&facts, at(0))).collect::<Vec<_>>();
    assert_eq!(changes(visitor()), [("X-Bot", None), ("X-Bot", Some("good"))]);
    assert_eq!(changes(Facts::default()), [("X-Bot", None), ("X-Late", Some(""))]);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let file = "[[rule]]\nname = 'é'\nwhen = '''\ncf.client.bot\nand\u{a0}true'''\naction = 'block'\n";
    let windows = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    for bytes in
        [file.into(), windows.clone().into_bytes(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        let rules = Rules::parse(&bytes).unwrap();
        assert_eq!(rules.decide(&visitor(), at(0)).rule.map(|rule| rules.name(rule)), Some("é"));
    }
}
