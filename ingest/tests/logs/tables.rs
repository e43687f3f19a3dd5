//! CSV and TSV, as spreadsheets and query tools save them.

use serde_json::{Value, json};
use whorl_ingest::{DateOrder, ReadOptions};

use crate::{JA4, read, read_with};

fn table(text: &str) -> String {
    text.replace('@', JA4)
}

#[test]
fn every_way_of_saving_a_table_gives_the_same_events() {
    let events = [json!({"ja4": JA4, "ua": "a, b", "status": 200}), json!({"ja4": JA4, "ua": "c", "status": 404})];
    for text in [
        "ja4,ua,status\n@,\"a, b\",200\n@,c,404\n",
        "sep=;\nJA4;User Agent;Status\n@;a, b;200\n@;c;404\n",
        "ja4\tua\tstatus\n@\ta, b\t200\n@\tc\t404\n",
        "ja4, ua, status\n@, \"a, b\", 200\n@, c , 404.0\n",
        "\"ua\",\"status\",\"tls_ja4\",\n\"a, b\",\"200\",\"@\",\n,,,\n\"c\",\"4.04E+02\",\"@\",\n",
        "JA4\nExported,2026-01-01\n\nrequest,,host\nja4,ua,status\n@,\"a, b\",200\n@,c,404\n",
        "ja4,ua,status\n@,\"a, b\",200\n\u{feff}status,ua,ja4\n404,c,@\n",
        "ja4,note,ua,status\n@,\"two\r\nlines\",\"a, b\",200\n@,5\" wide,c,404\n",
    ] {
        let (found, report) = read(table(text));
        assert!(found == events && report.skipped.total() == 0, "{text}\n{found:?} {:?}", report.findings());
    }
}

#[test]
fn a_bad_row_is_named_and_costs_no_other() {
    for (bad, finding) in [
        ("@,\"open,200", "a quote is not closed"),
        ("@,a, b,200", "the header's 3 cells"),
        ("@,a", "the header's 3 cells"),
        ("@,a,#N/A", "`status`"),
        ("@,a,1.000", "`status`"),
    ] {
        let (events, report) = read(table(&format!("title\nja4,ua,status\n{bad}\n@,\"b\",200\n{bad}\n@,c,200")));
        let findings = report.findings();
        assert_eq!((events.len(), report.skipped.total()), (2, 2), "{findings:?}");
        assert!(findings[0].starts_with("line 3") && findings[0].contains(finding), "{findings:?}");
    }
    assert!(read(table("@,a,200\n")).1.findings()[0].contains("a header row"));
}

#[test]
fn a_long_table_with_line_breaks_in_cells_is_cut_between_its_rows() {
    let rows: String = (0..9000).map(|number| format!("\"a\n{number}\",{JA4}\n")).collect();
    let (events, report) = read(format!("ua,ja4\n{rows}"));
    assert_eq!((events.len(), report.skipped.total()), (9000, 0));
    assert!(events.iter().enumerate().all(|(number, event)| event["ua"] == format!("a\n{number}")));
}

fn time(text: &str, date_order: Option<DateOrder>, zone: Option<&str>) -> Result<Value, String> {
    let options = ReadOptions { date_order, time_zone: zone.map(Into::into), ..ReadOptions::default() };
    let (events, report) = read_with(format!("time;ja4\n{text};{JA4}"), options);
    events.first().map(|event| event["ts"].clone()).ok_or_else(|| report.findings().concat())
}

#[test]
fn a_time_is_read_if_it_can_mean_only_one_thing() {
    let expected = Ok(json!("2026-02-13T15:04:00Z"));
    for text in [
        "2026-02-13 15:04:00",
        "2026-02-13T15:04",
        "2026/02/13 16:04:00 +01:00",
        "2026-02-13 15:04:00.000 UTC",
        "2026-02-13 16:04:00+01",
        "13/02/2026 15:04",
        "2/13/26 3:04 PM",
        "13.02.2026 15:04:00",
        "Feb 13, 2026 @ 15:04:00.000",
        "Fri, 13 Feb 2026 15:04:00 GMT",
        "1770995040",
    ] {
        assert_eq!(time(text, None, None), expected, "{text}");
    }
    assert_eq!(time("2026-02-13 16:04", None, Some("Europe/Paris")), expected);
    assert_eq!(time("01/02/2026 12:00", Some(DateOrder::DayFirst), None), Ok(json!("2026-02-01T12:00:00Z")));
    assert_eq!(time("01/02/2026 12:00", Some(DateOrder::MonthFirst), None), Ok(json!("2026-01-02T12:00:00Z")));
    for (text, zone, cause) in [
        ("01/02/2026 12:00", None, "ambiguous: is the day or the month first? Give --date-order"),
        ("2026-10-25 02:30:00", Some("Europe/Paris"), "ambiguous: a change of daylight saving"),
        ("2026-02-13 15:04:00 CST", None, "expected a date"),
        ("2026-02-13", None, "time of day"),
        ("46066.63", None, "spreadsheet"),
        ("1.77E+09", None, "rounded"),
    ] {
        let refusal = time(text, None, zone).unwrap_err();
        assert!(refusal.contains(cause), "{text}: {refusal}");
    }
    assert!(read(table("time,ja4\n2026-02-13 15:04,@")).1.warnings()[1].as_ref().unwrap().contains("read as UTC"));
}
