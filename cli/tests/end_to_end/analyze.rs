use serde_json::json;

use crate::exact::assert_signals;
use crate::harness::{END, JA4, Scratch, command, gzip, lines, run, traffic, whorl};

#[test]
fn files_of_every_packing_add_up_to_the_exact_signals() {
    let scratch = Scratch::new();
    let requests = traffic(1);
    let parts: Vec<_> = requests.chunks(10_000).map(lines).collect();
    let plain = scratch.write("a.jsonl", &parts[0]);
    let gzipped = scratch.write("b.1", gzip(&parts[1]));
    let zstd = scratch.write("c.zst", zstd::encode_all(&parts[2][..], 1).unwrap());
    let empty = scratch.write("rotated", "");
    let snapshot = scratch.path("out.whorl");

    let args = ["analyze", &plain, &gzipped, &empty, &zstd, "-", "--format", "json", "--snapshot", &snapshot];
    let rows = run(command(&args), &parts[3]).rows();
    assert_signals(&rows, &requests, requests.iter().map(|request| request.ts).max().unwrap());
    assert_eq!(whorl(&["snapshot", "dump", &snapshot]).rows(), rows);
    assert_eq!(whorl(&["snapshot", "get", &snapshot, rows[7]["ja4"].as_str().unwrap()]).rows(), rows[7..8]);
    assert_eq!(whorl(&["snapshot", "info", &snapshot]).rows()[0]["fingerprints"], rows.len());
    whorl(&["snapshot", "get", &snapshot, JA4]).assert_fails_with("not in the");
}

#[test]
fn at_moves_the_window() {
    let requests = traffic(2);
    let at =
        |time: i64| run(command(&["analyze", "-", "--format", "json", "--at", &time.to_string()]), &lines(&requests));
    assert_signals(&at(END - 1830).rows(), &requests, END - 1830);
    at(END - 86_400).assert_fails_with("the events run from 2026-01-01T00:00:00Z to 2026-01-01T01:20:00Z");
}

#[test]
fn the_table_and_the_csv_show_unknown_as_unknown() {
    let input =
        format!("{}\n{}", json!({"ja4": JA4, "status": 404}), json!({"ja4": JA4, "status": 200, "weight": 1999}));
    let table = run(command(&["analyze", "-"]), input.as_bytes()).stdout;
    let cells: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(cells[1], ["1", JA4, "2,000", "-", "-", "-", "-", "-", "-", "-", "-", "<1%"]);
    let csv = run(command(&["analyze", "-", "--format", "csv"]), input.as_bytes()).stdout;
    assert!(
        csv.starts_with("ja4,reqs_1h,ips_1h,") && csv.ends_with(&format!("\n{JA4},2000,,,,,,,,,0.0005,1,,,,0,\n")),
        "{csv}"
    );
}

#[test]
fn bad_lines_are_reported_and_the_rest_counts() {
    let good = json!({"ja4": JA4, "ts": END});
    let input = format!("{good}\nnonsense\n{}\n{good}\n", json!({"ja4": JA4, "ts": "9000-01-01T00:00:00Z"}));
    let ran = run(command(&["analyze", "-", "--format", "json"]), input.as_bytes());
    assert_eq!(ran.rows()[0]["reqs_1h"], 2);
    for expected in
        ["line 2: malformed", "line 3: in_the_future", "skipped 2 of 4 records: 1 malformed, 1 in_the_future"]
    {
        assert!(ran.stderr.contains(expected), "{}", ran.stderr);
    }
}

#[test]
fn an_input_that_cannot_be_used_is_an_error_that_names_the_cause() {
    let scratch = Scratch::new();
    for (path, cause) in [
        (scratch.path("missing"), "missing: No such file"),
        (scratch.path(""), "is a folder"),
        (scratch.write("empty", "\n"), "holds no records"),
        (scratch.write("other", "{\"a\":1}\n{\"a\":2}\n"), "no JA4"),
    ] {
        let ran = whorl(&["analyze", &path]);
        ran.assert_fails_with(cause);
        assert_eq!(ran.stdout, "");
    }
}

#[test]
fn a_cut_archive_gives_what_it_holds_an_error_and_no_snapshot() {
    let scratch = Scratch::new();
    let whole = gzip(&lines(&traffic(3)));
    let snapshot = scratch.path("out.whorl");
    let ran = whorl(&["analyze", &scratch.write("cut.gz", &whole[..whole.len() / 2]), "--snapshot", &snapshot]);
    ran.assert_fails_with("cut.gz is cut off or damaged after");
    assert!(ran.stdout.lines().count() > 10 && !std::path::Path::new(&snapshot).exists());
}

fn analyze_text(input: &str, flags: &[&str]) -> crate::harness::Ran {
    run(command(&[&["analyze", "-"], flags].concat()), input.as_bytes())
}

#[test]
fn each_key_has_one_spelling() {
    let first = json!({"ip": "2001:DB8:1:2:0::1", "ua": "a", "path": "/p", "host": "Shop.Example:8443", "asn": 64500, "country": "de"});
    let second = json!({"ip": "::ffff:192.0.2.9", "ua": "", "path": "/p?q", "host": "shop.example", "weight": 2});
    for (by, expected) in [
        ("agent", json!([["", 2], ["a", 1]])),
        ("address", json!([["192.0.2.9", 2], ["2001:db8:1:2::1", 1]])),
        ("network", json!([["192.0.2.0/24", 2], ["2001:db8:1::/48", 1]])),
        ("asn", json!([["64500", 1]])),
        ("country", json!([["DE", 1]])),
        ("host", json!([["shop.example", 3]])),
        ("path", json!([["/p", 3]])),
    ] {
        let ran = analyze_text(&format!("{first}\n{second}\n"), &["--by", by, "--format", "json"]);
        let rows: Vec<_> = ran.rows().iter().map(|row| json!([row["key"], row["reqs_1h"]])).collect();
        assert_eq!(json!(rows), expected, "{by}");
        assert_eq!(ran.stderr.contains("1 request had no"), matches!(by, "asn" | "country"), "{}", ran.stderr);
    }
}

#[test]
fn the_default_key_is_the_ja4_if_any_request_has_one_and_else_the_agent() {
    let plain = format!("{}\n", json!({"ua": "curl/8", "ip": "192.0.2.1", "path": "/"})).repeat(3);
    assert_eq!(analyze_text(&plain, &["--format", "json"]).rows()[0]["key"], "curl/8");
    analyze_text(&plain, &["--by", "ja4"]).assert_fails_with("no request has a JA4\n  help: --by agent");
    analyze_text(&plain, &["--by", "asn"]).assert_fails_with("--mmdb");

    let mixed = format!("{plain}{}\n", json!({"ja4": JA4}));
    let ran = analyze_text(&mixed, &["--format", "json"]);
    assert_eq!(ran.rows(), [json!({"ja4": JA4, "reqs_1h": 1, "reqs_rank_1h": 1, "reqs_quantile_1h": 0.0})]);
    assert!(ran.stderr.contains("3 requests had no JA4; --by agent shows them"), "{}", ran.stderr);
    let rows = analyze_text(&mixed, &["--format", "json", "--by", "ja4"]).rows();
    assert_eq!([&rows[0]["key"], &rows[0]["ja4"]], [JA4, JA4]);
}

#[test]
fn a_key_cannot_drive_a_terminal_or_a_spreadsheet() {
    let agent = "=cmd|\"a\",\u{1b}[2J\n\u{9b}\u{202e}";
    let input = json!({"ua": agent, "ip": "192.0.2.1", "path": "/"}).to_string();
    for format in ["table", "json", "csv"] {
        let printed = analyze_text(&input, &["--format", format]).stdout;
        assert!(printed.contains("=cmd") && printed.is_ascii() && !printed.contains('\u{1b}'), "{printed}");
    }
    assert_eq!(analyze_text(&input, &["--format", "json"]).rows()[0]["key"], agent);
    let csv = analyze_text(&input, &["--format", "csv"]).stdout;
    assert!(csv.starts_with("key,reqs_1h,"), "{csv}");
    assert!(csv.lines().nth(1).unwrap().starts_with(r#""'=cmd|""a"",\u{1b}[2J\n\u{9b}\u{202e}",1,1,"#), "{csv}");
}

#[test]
fn a_database_names_the_networks_in_every_format_and_in_the_report() {
    let scratch = Scratch::new();
    let record = json!({"autonomous_system_number": 64500, "autonomous_system_organization": "Example Hosting"});
    let database = scratch.write("asn.mmdb", whorl_testbed::mmdb(&[("192.0.2.0/24", record)]));
    let page = scratch.path("report.html");
    let input = json!({"ip": "192.0.2.1", "ua": "curl/8", "path": "/"}).to_string();
    for (format, ending) in [
        ("table", "64500 Example Hosting (hosting)"),
        ("json", r#","network_name":"Example Hosting","is_hosting":true}"#),
        ("csv", r#","Example Hosting",true"#),
    ] {
        let ran = analyze_text(&input, &["--by", "asn", "--mmdb", &database, "--format", format, "--report", &page]);
        assert!(ran.stdout.trim_end().ends_with(ending), "{}{}", ran.stdout, ran.stderr);
    }
    assert!(std::fs::read_to_string(page).unwrap().contains("AS64500 Example Hosting (hosting)"));
}
