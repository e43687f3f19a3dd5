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
