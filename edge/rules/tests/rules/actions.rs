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

#[test]
fn a_rule_can_only_log_can_expire_and_can_name_a_list() {
    let lists = "[lists]\noffice = ['192.0.2.0/29']\nnumbers = [64500, '1..5']\nnames = ['GPTBot']\n";
    let when = "ip.src in $office and ip.src.asnum in $numbers and whorl.bot_name in $names";
    let first = rule("a", when, "block", "expires = 2027-01-15T09:00:01+01:00");
    let limit = rule("b", "true", "rate_limit", "limit = 1\nperiod = '1h'\nlog_only = true");
    let rules = parse(&format!("{first}{limit}{lists}"));
    let actions = [999, 1000, 1001].map(|millis| rules.decide(&visitor(), at(millis)).action);
    assert_eq!(actions, [Action::Block, Action::Allow, Action::Log]);

    for (file, cause) in [
        (rule("a", "true", "log", "expires = 2027-01-15T09:00:01"), "a zone"),
        (rule("a", "ip.src in $names", "log", "") + lists, "`GPTBot` in this list"),
        (rule("a", "ip.src in $ofice", "log", "") + lists, "did you mean `office`"),
    ] {
        assert!(Rules::parse(file.as_bytes()).unwrap_err().to_string().contains(cause), "{file}");
    }
}

#[test]
fn a_second_file_runs_after_the_first_with_its_own_headers() {
    let [own, hubs] =
        ["X-A", "X-B"].map(|name| parse(&rule(name, "true", "remove_header", &format!("header = '{name}'"))));
    let both = own.followed_by(&hubs);
    assert_eq!(
        both.header_changes(&both.decide(&visitor(), at(0))).collect::<Vec<_>>(),
        [("X-A", None), ("X-B", None)]
    );
}

#[test]
fn a_path_that_origins_read_differently_is_refused_under_either_reading_and_allowed_only_under_both() {
    let starts = |start: &str| format!("starts_with(http.request.uri.path, \"{start}\")");
    let rules = parse(
        &(rule("a", &starts("/public/"), "allow", "")
            + &rule("b", &format!("{} or {}", starts("/admin/"), starts("/@")), "block", "")),
    );
    for (path, action) in [
        (r"/admin/x\..\..\y/../file", Action::Block),
        (r"/x\..\admin/file", Action::Block),
        ("/admin%2ffile", Action::Block),
        ("/%2Fadmin/file", Action::Block),
        ("/public/..%2Fadmin/file", Action::Block),
        ("/%40name", Action::Block),
        ("/public/a%2Fb", Action::Allow),
    ] {
        let mut facts = visitor();
        facts.request.path = Some(path);
        assert_eq!(rules.decide(&facts, at(0)).action, action, "{path}");
    }
}
