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
