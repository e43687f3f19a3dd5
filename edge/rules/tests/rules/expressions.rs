use whorl_rules::Facts;
use whorl_schemas::Signals;

use crate::{JA4, assert_tables, hits, visitor};

const TRUE: &str = r##"
http.host eq "www.example.com"
http.host == "WWW.example.com."
ends_with(http.host, ".Example.com")
upper(http.host) contains "EXAMPLE"
http.request.method in {"GET" "POST"}
http.request.method gt "GET"
http.request.version eq "HTTP/2"
http.request.uri.path eq "/a/B.tar.GZ"
raw.http.request.uri.path eq "/a//%42.tar.GZ"
http.request.uri.path.extension in {"gz", "zip"}
http.request.uri.query eq "q=~%2F"
http.request.uri eq "/a/B.tar.GZ?q=%7e%2f"
raw.http.request.uri eq "/a//%42.tar.GZ?q=%7e%2f"
http.request.full_uri eq "https://www.example.com/a/B.tar.GZ?q=~%2F"
http.request.full_uri wildcard "http*://*.EXAMPLE.com/a/b*"
http.request.uri.path strict wildcard "/a/*.GZ"
http.user_agent eq "Curl/8.5 \"\xc3\251\\*"
http.user_agent contains r#""é\"#
http.user_agent wildcard r"*\\\*"
http.user_agent matches "^Curl/\d\.5 \"é"
lower(http.user_agent) ~ r"^curl"
len(http.request.method) eq 4
len(http.cookie) eq 8
http.cookie eq "a=1; b=2"
http.referer eq ""
http.request.headers["ACCEPT"][1] eq "*/*"
len(http.request.headers["accept"]) eq 2
any(lower(http.request.headers.names[*]) eq "cookie")
any(starts_with(http.request.headers.values[*], "b="))
all(http.request.headers["accept"][*] contains "/")
any(cf.bot_management.detection_ids[*] in {1 5..7})
all(cf.bot_management.detection_ids[*] ne 4)
ip.src eq ::ffff:192.0.2.7
ip.src != 2001:db8::1
ip.src in {2001:db8::/32 192.0.0.0/16 192.0.1.0/24}
ip.src in {192.0.2.1..192.0.2.7}
ip.src in 192.0.2.0/24
ip.src in {::ffff:192.0.2.0/120}
ip.src.asnum eq 64500 and ip.geoip.asnum>=64500
ip.src.country eq "NL" && ip.geoip.country in {"nl"}
cf.bot_management.score<=12
cf.bot_management.ja4 eq "t13d1516h2_8DAAF6152771_e5627efa2ab1"
cf.bot_management.ja4 ne ""
cf.bot_management.ja4 contains "_8daaf"
cf.bot_management.ja3_hash eq "cd08e31494f9531f560d64c695473da9"
cf.client.bot
cf.bot_management.static_resource eq false
cf.verified_bot_category eq "Search Engine Crawler"
whorl.bot_category in {"AI Assistant" "Security"}
whorl.bot_name eq "GPTBot"
reqs_1h gt 99
cf.bot_management.ja4_signals.browser_ratio_1h in {0.1..0.25}
"##;

const FALSE: &str = r#"
http.host eq "example.com"
http.user_agent contains "curl"
http.user_agent wildcard "curl"
http.request.method wildcard "pos*st"
http.request.uri.path strict wildcard "/a/*.gz"
http.request.method in {}
http.request.headers["accept"][2] ne "x"
all(http.request.headers["origin"][*] ne "x")
all(cf.bot_management.detection_ids[*] eq 3)
ip.src in {::/0 192.0.2.8/29}
cf.bot_management.score lt 12
cf.bot_management.static_resource
cf.verified_bot_category in {"AI Crawler" "Security"}
ips_1h ne 1
"#;

#[test]
fn fields_and_operators_give_the_right_answer_without_allocating() {
    let mut signals = Signals::new(JA4.parse().unwrap(), 100);
    signals.browser_ratio_1h = Some(0.25);
    let facts = Facts { signals: Some(&signals), ..visitor() };
    assert_tables(TRUE, FALSE, &facts);
}

#[test]
fn a_comparison_with_an_absent_value_is_false_and_its_negation_true() {
    for when in TRUE.trim().lines().filter(|when| !when.contains("static_resource")) {
        assert!(!hits(when, &Facts::default()), "{when}");
        assert!(hits(&format!("not ({when})"), &Facts::default()), "{when}");
    }
}

#[test]
fn every_signal_is_a_field() {
    let signals = Signals::new(JA4.parse().unwrap(), 100);
    for (name, value) in Signals::NAMES.iter().zip(signals.values()) {
        assert_eq!(hits(&format!("{name} ge 0"), &Facts { signals: Some(&signals), ..visitor() }), value.is_some());
    }
}

#[test]
fn a_path_cannot_be_disguised() {
    let padded = format!("{}/login", "/padding/..".repeat(9000));
    let long = format!("/{}/../login", "x".repeat(70_000));
    let disguises = [
        "/%6cogin",
        "//login",
        "/a/../login",
        "/./login",
        "/../login",
        "/a/%2E%2e/login",
        "/a\\..\\login",
        &padded,
        &long,
    ];
    let others = [
        (r#"eq "/login""#, "/login/", false),
        (r#"eq "/login""#, "/%256cogin", false),
        (r#"eq "/a/""#, "/a/b/..", true),
        (r#"eq "/a/b""#, "/a%2fb", true),
        (r#"eq "/café""#, "/%63af%c3%a9", true),
        (r#"wildcard "/CAFé/*""#, "/caf%C3%A9/x", true),
        (r#"eq "/a/..""#, "/", false),
        (r#"eq "//xmlrpc.php""#, "/xmlrpc.php", false),
        (r#"ne "//xmlrpc.php""#, "//xmlrpc.php", false),
        (r#"contains "/../""#, "/a/../b", true),
        (r#"contains "%2e""#, "/a%2eb", true),
        (r#"contains "%2e""#, "/a.b", false),
        (r#"wildcard "/public/*""#, "/public/../admin", false),
    ];
    for (test, path, expected) in disguises.map(|path| (r#"eq "/login""#, path, true)).into_iter().chain(others) {
        let mut facts = visitor();
        facts.request.path = Some(path);
        assert_eq!(hits(&format!("http.request.uri.path {test}"), &facts), expected, "{test} on {path:.40}");
    }
}
