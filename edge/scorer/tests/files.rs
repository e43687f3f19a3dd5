//! Bots' addresses, and files that change under a running scorer.

use std::fs;
use std::process::Command;
use std::time::Duration;

use whorl_scorer::{Action, Dns, Options, Request, Scorer};
use whorl_testbed::{Process, free_dns_port, wait_for};

const PATIENCE: Duration = Duration::from_secs(60);

fn from<'a>(ua: &'a str, ip: &str) -> Request<'a> {
    let mut request = Request::default();
    request.ua = Some(ua);
    request.ip = ip.parse().ok();
    request
}

/// `None` if it is neither verified nor an impostor.
fn is_real(scorer: &mut Scorer, request: &Request<'_>) -> Option<bool> {
    let verdict = scorer.score(request);
    verdict.is_verified_bot().then_some(true).or(verdict.detections().any(|id| id == 4).then_some(false))
}

#[test]
fn a_bot_is_verified_only_by_a_name_that_leads_back_to_its_address() {
    let port = free_dns_port();
    let mut dnsmasq = Command::new("/usr/sbin/dnsmasq");
    dnsmasq.args(
        "--no-daemon --conf-file=/dev/null --no-resolv --no-hosts --bind-interfaces --listen-address=127.0.0.1"
            .split(' '),
    );
    // It has no other server to ask, and so refuses what is outside these zones.
    dnsmasq.args([&format!("--port={port}"), "--local=/com/2.0.192.in-addr.arpa/"]);
    dnsmasq.args(
        ["a.googlebot.com,192.0.2.1,2001:db8::1", "a.evilgooglebot.com,192.0.2.3"]
            .map(|it| format!("--host-record={it}")),
    );
    dnsmasq.arg("--ptr-record=2.2.0.192.in-addr.arpa,a.googlebot.com");
    let server = Process::spawn("dnsmasq", dnsmasq);
    wait_for("dnsmasq", PATIENCE, || server.log().contains("started").then_some(()));

    let mut options = Options::default();
    options.dns = Dns::Server(([127, 0, 0, 1], port).into());
    let mut scorer = Scorer::open(options).unwrap();
    for (ip, expected) in [
        ("192.0.2.1", Some(true)),
        ("2001:db8::1", Some(true)),
        ("192.0.2.2", Some(false)),
        ("192.0.2.3", Some(false)),
        ("192.0.2.4", Some(false)),
        ("198.51.100.1", None),
        ("10.0.0.1", None),
    ] {
        let request = from("Googlebot/2.1", ip);
        assert_eq!(is_real(&mut scorer, &request), None, "{ip} was waited for");
        scorer.wait_for_dns(&request);
        assert_eq!(is_real(&mut scorer, &request), expected, "{ip}");
    }
    assert_eq!(is_real(&mut scorer, &from("bingbot/2.0", "::ffff:192.0.2.1")), Some(false));
}

#[test]
fn an_operator_adds_bots_and_addresses_and_a_bad_list_leaves_the_old_one() {
    let folder = tempfile::tempdir().unwrap();
    let bots = folder.path().join("bots.toml");
    let list = folder.path().join("list.json");
    fs::write(&list, r#"{"creationTime": "2026-01-01T10:00:00.1", "prefixes": [{"ipv4Prefix": "192.0.2.0\/28"}]}"#)
        .unwrap();
    let own = "[[bot]]\nname = 'Ours'\ncategory = 'monitoring'\naddresses = ['10.0.0.1', '2001:db8::/64']";
    fs::write(&bots, format!("\u{feff}[[bot]]\r\nname = 'gptbot'\naddresses_file = 'list.json'\n{own}")).unwrap();
    let mut options = Options::default();
    options.bots = Some(bots);
    let mut scorer = Scorer::open(options).unwrap();
    for (ua, ip, expected) in [
        ("GPTBot/1", "192.0.2.15", Some(true)),
        ("GPTBot/1", "192.0.2.16", Some(false)),
        ("GPTBot/1", "", None),
        ("Ours/1", "10.0.0.1", Some(true)),
        ("Ours/1", "2001:db8::5", Some(true)),
        ("Hours/1", "10.0.0.1", None),
        ("Googlebot/2.1", "192.0.2.1", None),
    ] {
        assert_eq!(is_real(&mut scorer, &from(ua, ip)), expected, "{ua} {ip}");
    }
    assert_eq!(scorer.score(&from("GPTBot/1", "192.0.2.15")).bot_category(), Some("ai_crawler"));

    fs::write(&list, "<h1>Not found</h1>").unwrap();
    wait_for("a refusal", PATIENCE, || scorer.refusals().pop());
    assert_eq!(is_real(&mut scorer, &from("GPTBot/1", "192.0.2.15")), Some(true));
    fs::write(&list, "192.0.2.16 # not 192.0.2.15\n").unwrap();
    wait_for("the new list", PATIENCE, || is_real(&mut scorer, &from("GPTBot/1", "192.0.2.16")).filter(|is| *is));
    assert_eq!((is_real(&mut scorer, &from("GPTBot/1", "192.0.2.15")), scorer.refusals().len()), (Some(false), 0));
}

#[test]
fn rules_and_models_are_read_again_and_bad_ones_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let rules = folder.path().join("rules");
    let model = folder.path().join("model");
    let rule =
        |action: &str| format!("[[rule]]\nname = 'a'\nwhen = 'cf.bot_management.score eq 1'\naction = '{action}'");
    let starter = &include_bytes!("../data/starter.cbm")[..];
    fs::write(&rules, rule("block")).and_then(|()| fs::write(&model, starter)).unwrap();
    let mut options = Options::default();
    options.rules = Some(rules.clone());
    options.model = Some(model.clone());
    let mut scorer = Scorer::open(options.clone()).unwrap().clone();
    let curl = from("curl/8", "");
    assert_eq!(scorer.score(&curl).action(), Action::Block);

    let mut renamed = starter.to_vec();
    memchr::memmem::find_iter(starter, b"ip_pages").for_each(|at| renamed[at + 3..at + 8].copy_from_slice(b"whats"));
    fs::write(&rules, rule("explode")).and_then(|()| fs::write(&model, renamed)).unwrap();
    let refusals = wait_for("two refusals", PATIENCE, || Some(scorer.refusals()).filter(|it| it.len() == 2));
    assert!(
        refusals[0].to_string().contains("line 4") && refusals[1].to_string().contains("\"ip_whats\""),
        "{refusals:?}"
    );
    assert_eq!(scorer.score(&curl).action(), Action::Block);
    assert!(Scorer::open(options).is_err());

    fs::write(&rules, rule("challenge")).and_then(|()| fs::write(&model, starter)).unwrap();
    wait_for("the mended files", PATIENCE, || scorer.refusals().is_empty().then_some(()));
    assert_eq!(scorer.score(&curl).action(), Action::Challenge);
}
