use whorl_rules::{Facts, Rules};
use whorl_schemas::{Action, Level, PageGroup, Pass, ProtectMode};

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

#[test]
fn a_challenge_is_passed_over_for_a_pass_of_its_level_and_within_its_lifetime() {
    let light = parse(&rule("a", "true", "challenge", "level = ' Check'\nlifetime = '5m'"));
    let usual = parse(&rule("a", "true", "challenge", ""));
    for (level, seconds, actions) in [
        (Level::Check, 299, [Action::Allow, Action::Challenge]),
        (Level::Proof, 300, [Action::Challenge, Action::Allow]),
        (Level::Proof, 3600, [Action::Challenge, Action::Challenge]),
    ] {
        let mut facts = visitor();
        facts.request.pass = Some(Pass::new(level, at(0)));
        assert_eq!(
            [&light, &usual].map(|rules| rules.decide(&facts, at(1000 * seconds)).action),
            actions,
            "{level:?} {seconds}"
        );
    }
    assert_eq!(light.decide(&visitor(), at(0)).challenge.unwrap().level, Level::Check);
}

#[test]
fn the_first_protect_rule_sets_the_mode_by_the_pass_and_the_evidence() {
    let evidence = r#"whorl.group.shape eq "/c/*" and whorl.group.level eq "proof" and whorl.group.newcomers gt 9
        and whorl.group.follow_ratio lt 0.5 and whorl.group.origin_suffers and not whorl.group.spared"#;
    let file = [
        rule(
            "known",
            r#"whorl.pass eq "check" and whorl.pass.age ge 60 and whorl.pass.pages eq 0"#,
            "protect",
            "mode = 'off'",
        ),
        rule("raided", &evidence.replace('\n', " "), "protect", "mode = 'always'"),
        rule("others", r#"whorl.pass eq "none" and whorl.group.level eq "none""#, "protect", ""),
    ];
    let rules = parse(&file.concat());
    let mut facts = visitor();
    assert_eq!(rules.decide(&facts, at(60_000)).protect, Some(ProtectMode::Auto));
    let mut group = PageGroup::default();
    group.shape = "/c/*";
    group.level = Some(Level::Proof);
    group.newcomers = 10;
    group.follow_ratio = Some(0.1);
    group.origin_suffers = true;
    facts.request.group = Some(group);
    assert_eq!(rules.decide(&facts, at(60_000)).protect, Some(ProtectMode::Always));
    facts.request.ts = Some(at(60_000));
    facts.request.pass = Some(Pass::new(Level::Check, at(0)));
    let decision = rules.decide(&facts, at(60_000));
    assert_eq!((decision.action, decision.protect), (Action::Allow, Some(ProtectMode::Off)));
}
