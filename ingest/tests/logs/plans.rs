//! The quick path gives what the plain reader gives: the same events, skips and warnings.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use whorl_ingest::{Blocks, Detail, Pace, ReadOptions, Reading, Report};

use crate::JA4;

/// Values that some rule of some format treats specially.
#[rustfmt::skip]
const VALUES: &[&str] = &[
    "", "-", " - ", "0", "000", "-1", "1.0", "499", "200", "99", "1000", "1e2", "1e999", "01", "18446744073709551616",
    "null", "true", "false", "{}", "[]", "HIT", "dynamic", "xx", "nl", "é", "AS13335", "tests", "block", "beacon",
    "https", "HTTP/9", "h2", "http://a.test:80?b", "/a?b#c", "*", "GET", "GET /a b HTTP/1.1", "GET  HTTP/1.1", "unix:",
    "10.0.0.1", "192.0.2.9:443", "::ffff:192.0.2.1", "2001:db8::1", "192.0.2.1, 10.0.0.2", "fe80::1%a, 10.0.0.2", JA4,
    "t13d1516h2_8daaf6152771_e5627efa2abX", "1767268803", "1767268803.25", "12:00:03", "2026-01-01 12:00:03",
    "2026-02-30T12:00:03Z", "1972-01-01T00:00:00Z", "01/Jan/2026:12:00:03", "01/02/2026 12:00", "a\\\"b", "a\\\\",
    "\\u0026", "\\/é\\u00e9", "é\\/é", "\\ud800", "\\x22", "] \\\"", " [", "\" \"",
];
#[rustfmt::skip]
const NAMES: &[&str] = &[
    "ts", "time", "date", "ja4", "X-JA4", "ip", "client", "ClientIP", "remote_ip", "xff", "ua", "User-Agent", "path",
    "url", "request", "protocol", "method", "status", "code", "country", "asn", "weight", "verdict", "header_order",
    "query", "headers", "grease", "message", "msg", "action", "captured_request_headers", "_", "other",
];

/// The fixtures of every built-in format, and lines that they lack.
fn logs() -> Vec<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/logs/fixtures");
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_none_or(|end| end != "expected"));
    paths.sort();
    let combined = r#"192.0.2.1 - - [01/Jan/2026:12:00:03 -0130] "GET /a?b HTTP/1.1" 200 5 "-" "curl/8.5.0""#;
    let tails = [String::new(), r#" "-""#.into(), format!(r#" "10.0.0.9" {JA4}"#), format!(r#" - ja4="{JA4}" -"#)];
    let own = format!(r#"{{"ts":1767268803,"ja4":"{JA4}","ip":"10.0.0.1","ua":"a","path":"/","status":200}}"#);
    let more = [tails.map(|tail| format!("{combined}{tail}\n")).concat(), own];
    paths.iter().map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()).chain(more).collect()
}

fn mutate(line: &mut String, random: &mut Rng) {
    let marks = line.match_indices(['"', ' ', ',', '\t', '{', '}', '[', ']']).map(|(at, _)| at);
    let marks: Vec<_> = marks.collect();
    if marks.len() < 3 {
        return;
    }
    let mark = random.usize(..marks.len() - 2);
    let value = VALUES[random.usize(..VALUES.len())];
    let name = NAMES[random.usize(..NAMES.len())];
    let quotes: Vec<_> = line.match_indices('"').map(|(at, _)| at).collect();
    let members: Vec<_> = line.match_indices(",\"").chain(line.match_indices('}')).map(|(at, _)| at).collect();
    match random.u8(..10) {
        0 | 1 => line.replace_range(marks[mark] + 1..marks[mark + 1], value),
        2..=4 if let Some([open, close]) = random.choice(quotes.as_chunks().0) => {
            line.replace_range(open + 1..*close, if line[*close..].starts_with("\":") { name } else { value });
        }
        5..=7 if let Some(at) = random.choice(members) => {
            let [open, close] =
                [["\"", "\""], ["\"", "\""], ["", ""], ["[\"a\", \"", "\"]"], ["{\"a\":", "}"]][random.usize(..5)];
            line.insert_str(at, &format!(",\"{name}\":{open}{value}{close}"));
        }
        5 | 6 => line
            .push_str(&[format!(" {value}"), format!(" \"{value}\""), format!(" {name}={value}")][random.usize(..3)]),
        8 => line.replace_range(marks[mark]..marks[mark + random.usize(1..3)], ""),
        _ => {
            let at = line.floor_char_boundary(random.usize(..=line.len()));
            line.insert(at, random.choice("{}[]\",:\\ \n\r\t\x0009.e-é<#".chars().collect::<Vec<_>>()).unwrap());
        }
    }
}

/// Each event, each request that would be scored, what the signals need of each event, and the reports on all three.
fn outcome(log: &str, reading: &Reading) -> (Vec<String>, [Report; 3]) {
    let mut found = Vec::new();
    let mut reports = <[Report; 3]>::default();
    for block in Blocks::new(log.as_bytes(), Pace::Full, reading).map(Result::unwrap) {
        block.decode(&mut reports[0], |event| {
            found.push(format!("{event:?}"));
            Ok(())
        });
        block.decode_requests(&mut reports[1], |event, extras| found.push(format!("{event:?} {extras:?}")));
        block.decode_in_detail(Detail::Signals, &mut reports[2], |event| {
            let counted = (event.ts, event.ja4.real(), event.ip, &event.ua, &event.path, event.weight, &event.edge);
            let facts = (event.protocol, &event.method, event.status, event.cacheable, event.heuristic);
            found.push(format!("{counted:?} {facts:?}"));
            Ok(())
        });
    }
    (found, reports)
}

fn readings(scratch: &Path) -> Vec<Reading> {
    let mapping = scratch.join("mine.toml");
    let text = "marks = ['other']\nua = ['url', 'ua']\nlines = ['$remote_addr $_ $_ [$time] \"$url\" $code $_rest']\n\
                [values]\nstatus = { '200' = 204, '1.0' = 500, true = 200, null = 404 }";
    fs::write(&mapping, text).unwrap();
    let log_format = r#"$remote_addr - $remote_user [$time_local] "$method $request_uri $protocol" $status $_"#;
    let forced = |name: &str| ReadOptions { input_format: Some(name.into()), ..ReadOptions::default() };
    let options = [
        ReadOptions::default(),
        ReadOptions { mappings: vec![mapping], ..ReadOptions::default() },
        ReadOptions { log_format: Some(log_format.into()), ..ReadOptions::default() },
        ReadOptions { time_zone: Some("+02:00".into()), ..ReadOptions::default() },
        forced("whorl"),
        forced("nginx"),
    ];
    options.iter().map(|options| Reading::new(options).unwrap()).collect()
}

#[test]
fn plans_agree_with_the_plain_reader_on_valid_mutated_and_mixed_records() {
    let rounds = std::env::var("WHORL_TEST_ROUNDS").map_or(3000, |rounds| rounds.parse().unwrap());
    let scratch = tempfile::tempdir().unwrap();
    let readings = readings(scratch.path());
    let logs = logs();
    let all_lines: Vec<_> = logs.iter().flat_map(|log| log.lines()).collect();
    let mut random = Rng::with_seed(1);
    let mut accepted = 0;
    let mut skipped = 0;
    for round in 0..rounds {
        let pass = round / logs.len();
        let mut lines: Vec<_> = logs[round % logs.len()].lines().map(String::from).collect();
        if pass >= readings.len() {
            for _ in 0..random.usize(..3) {
                lines.insert(random.usize(..=lines.len()), all_lines[random.usize(..all_lines.len())].into());
            }
            // A table's header mostly stays whole.
            for line in lines.iter_mut().filter(|line| !line.starts_with('#') || pass.is_multiple_of(7)) {
                (0..random.usize(..3)).for_each(|_| mutate(line, &mut random));
            }
        }
        let log = lines.join("\n");
        let reading = &readings[if pass < readings.len() || random.bool() { pass % readings.len() } else { 0 }];
        let (found, reports) = outcome(&log, reading);
        let (expected, expected_reports) = outcome(&log, &reading.without_plans());
        found.iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found, expected, "round {round}:\n{log}"));
        assert_eq!(reports, expected_reports, "round {round}:\n{log}");
        accepted += reports[0].accepted;
        skipped += reports[0].skipped.total();
    }
    assert!(accepted.min(skipped) > rounds as u64, "{accepted} accepted, {skipped} skipped");
}
