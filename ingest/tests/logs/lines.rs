//! Lines of text in a format that the user gives.

use serde_json::json;
use whorl_ingest::{ReadOptions, Reading};

use crate::{JA4, read, read_with};

fn in_format(format: &str) -> ReadOptions {
    ReadOptions { log_format: Some(format.into()), ..ReadOptions::default() }
}

#[test]
fn a_format_is_taken_as_it_stands_in_a_configuration() {
    let event = json!({"ts": "2026-01-01T12:00:03Z", "ja4": JA4, "ip": "2001:db8::1:5", "path": "/a", "ua": "a \"b\""});
    let spaced = r#"[01/Jan/2026:12:00:03 +0000] JA4 2001:db8::1:5 /a?b "a \x22b\x22""#;
    for (format, line) in [
        (r#"[$time_local] $http_ssl_ja4 $remote_addr $request_uri "$http_user_agent""#, spaced),
        (
            "log_format x '[$time_local] ${ja4} '\n  '$remote_addr $uri$is_args$args \"$http_user_agent\"';",
            &format!("<190>Jan  1 12:00:03 web nginx: {spaced}"),
        ),
        (r#"LogFormat "%t %{X-JA4}i %a %U%q \"%{User-Agent}i\"" x"#, &spaced.replace("x22", "\"")),
        (
            r"$msec\t$remote_addr:$remote_port\t$scheme$request_uri\t$http_user_agent\t$http_cf_ja4",
            "1767268803.000\t2001:db8::1:5:443\thttps/a\ta \\x22b\\x22\tJA4",
        ),
        (
            r#"$remote_addr $time_local $http_user_agent|$uri|$ja4"#,
            r#"2001:db8::1:5 01/Jan/2026:12:00:03 +0000 a \x22b\x22|/a|JA4"#,
        ),
        (
            r#"log_format x escape=json '{"a":"$remote_addr","b":"$http_user_agent","c":"$ja4","d":$msec,"e":"$uri"}';"#,
            r#"{"a":"2001:db8::1:5","b":"a \"b\"","c":"JA4","d":1767268803.000,"e":"/a"}"#,
        ),
    ] {
        let (events, report) = read_with(format!("{}\r\n\nstray\n", line.replace("JA4", JA4)), in_format(format));
        assert_eq!(events, std::slice::from_ref(&event), "{format}: {:?}", report.findings());
        assert_eq!(report.findings(), ["line 3: malformed: the line does not fit --log-format, found `stray`"]);
    }
}

#[test]
fn a_format_that_cannot_be_read_is_refused() {
    for (format, cause) in [(" - [] ", "single quotes"), ("$status$ja4", "nothing separates"), ("'$ja4", "not closed")]
    {
        let refusal = Reading::new(&in_format(format)).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn nothing_that_a_client_writes_hides_its_request_or_changes_its_ja4() {
    let other = "t13d0101h2_0123456789ab_0123456789ab";
    for (user, agent) in [
        (" [".repeat(3000), "x".into()),
        ("x [01/Jan/2020] \\x22GET".into(), format!("\\x22 \\x22{other}")),
        ("-".into(), format!("}}{{\\\"ja4\\\":\\\"{other}\\\"}}")),
    ] {
        let line =
            format!(r#"192.0.2.1 - {user} [01/Jan/2026:12:00:03 +0000] "GET / HTTP/1.1" 200 5 "-" "{agent}" {JA4}"#);
        let (events, report) = read(line);
        assert_eq!((events.len(), report.skipped.total()), (1, 0), "{:?}", report.findings());
        assert_eq!((&events[0]["ja4"], &events[0]["ts"]), (&json!(JA4), &json!("2026-01-01T12:00:03Z")));
    }
}

#[test]
fn captures_can_be_named() {
    let line = format!(
        r#"192.0.2.1:5 [01/Jan/2026:13:00:03.000] a b/c 0/0/0/0/0 200 5 - - ---- 1/1/0/0/0 0/0 {{h||{JA4}}} "<BADREQ>""#
    );
    let captures = ["Host", "User-Agent", "X-JA4"].map(Into::into).into();
    let options = ReadOptions { captures, time_zone: Some("+01:00".into()), ..ReadOptions::default() };
    let expected =
        json!({"ts": "2026-01-01T12:00:03Z", "ja4": JA4, "ip": "192.0.2.1", "ua": "", "status": 200, "host": "h"});
    assert_eq!(read_with(line, options).0, [expected]);
}

const COMBINED: &str = r#"- - [01/Jan/2026:12:00:03 +0000] "GET / HTTP/1.1" 200 5 "-" "a""#;

#[test]
fn a_chain_of_addresses_is_read_as_forwarded_for() {
    let given = r#"%{X-Forwarded-For}i %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i""#;
    for chain in
        ["192.0.2.1, 10.0.0.3", "unknown,198.51.100.9,192.0.2.1", "198.51.100.9, 192.0.2.1, 10.0.0.3, 10.0.0.4"]
    {
        for (log, options) in [
            (format!("{chain} {COMBINED}"), ReadOptions::default()),
            (format!("Jan  1 12:00:03 web nginx: {chain} {COMBINED}"), ReadOptions::default()),
            (format!("{chain} {COMBINED}"), in_format(given)),
            (json!({"remote_addr": chain, "path": "/"}).to_string(), ReadOptions::default()),
        ] {
            let options = ReadOptions {
                trusted_proxies: whorl_networks::TrustedProxies(vec!["private".parse().unwrap()]),
                ..options
            };
            assert_eq!(read_with(&log, options).0[0]["ip"], "192.0.2.1", "{log}");
        }
    }
    assert_eq!(read(format!("192.0.2.1, 10.0.0.3 {COMBINED}")).0[0]["ip"], "10.0.0.3");
}

#[test]
fn a_retried_upstream_moves_no_later_value() {
    let format = "$remote_addr $upstream_addr $upstream_response_time $ja4 $uri";
    for tries in ["a:80 0.1", "a:80, b:80 0.1, 0.3", "a:80, b:80 : c:80 0.1, - : 0.2"] {
        let events = read_with(format!("192.0.2.1 {tries} {JA4} /a"), in_format(format)).0;
        assert_eq!(events, [json!({"ja4": JA4, "ip": "192.0.2.1", "path": "/a"})], "{tries}");
    }
}

#[test]
fn a_ja4_is_found_after_any_label() {
    for end in
        [r#""ja4: @""#, r#""JA4=@""#, "ja4:@", r#"ja4: "@""#, "[ja4:@]", "[JA4 @]", r#"tls_ja4=@, ua="10.0.0.2:80""#]
    {
        let event = &read(format!("192.0.2.1 {COMBINED} \"-\" {}", end.replace('@', JA4))).0[0];
        assert_eq!((&event["ja4"], &event["ua"]), (&json!(JA4), &json!("a")), "{end}");
    }
}

#[test]
fn a_site_before_the_address_is_the_host() {
    for (prefix, host) in [
        ("shop.example:443", Some("shop.example")),
        ("localhost:80", Some("localhost")),
        ("Jan  1 12:00:03 web httpd: shop.example", Some("shop.example")),
        ("Jan  1 12:00:03 web.example nginx:", None),
        ("2026-01-01T12:00:03.1Z", None),
    ] {
        assert_eq!(read(format!("{prefix} 192.0.2.1 {COMBINED}")).0[0]["host"].as_str(), host, "{prefix}");
    }
}

#[test]
fn a_line_that_was_cut_in_its_agent_counts_and_a_hole_costs_no_whole_line() {
    let line = format!("192.0.2.1 {COMBINED}");
    let event = read(&line).0.remove(0);
    assert_eq!(read(line.trim_end_matches('"')).0, std::slice::from_ref(&event));
    for whole in [line, event.to_string()] {
        let (events, report) = read(format!("{whole}\n\0\0{whole}\n{}\0\0\0{whole}\n", &whole[..30]));
        assert_eq!((events, report.skipped.total()), (vec![event.clone(); 3], 1));
    }
}
