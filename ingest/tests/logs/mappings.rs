//! Formats that users define.

use std::fs;

use serde_json::json;
use whorl_ingest::{ReadOptions, Reading};

use crate::{JA4, read, read_with};

#[test]
fn what_was_not_used_is_named() {
    let warnings = |(_, report): (_, whorl_ingest::Report)| report.warnings().into_iter().flatten().collect::<String>();
    assert!(warnings(read(format!("ja4,count()\n{JA4},50"))).contains("not used: count()"));
    let (_file, options) = with_mapping("ip = 'peeer'\nua = 'who'");
    let record = json!({"ja4": JA4, "peer": "192.0.2.1", "who": "a"}).to_string();
    assert_eq!(warnings(read_with(record, options)), "no record has the mapping's name for ip");
}

fn with_mapping(text: &str) -> (tempfile::NamedTempFile, ReadOptions) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    let options = ReadOptions { mappings: vec![file.path().into()], ..ReadOptions::default() };
    (file, options)
}

#[test]
fn a_mapping_adds_a_format_for_json_tables_and_lines() {
    let (_file, options) = with_mapping(
        "\u{feff}ja4 = 'tls.print'\r\nip = ['peer']\nhost = []\ncacheable = 'cdn'\nlines = ['$peer > ${tls.print}']\n\
         [values.cacheable]\nTCP_HIT = true\n'*' = false\n",
    );
    let event = json!({"ja4": JA4, "ip": "192.0.2.1", "cacheable": true, "status": 200});
    let record = json!({"tls": {"print": JA4}, "peer": "192.0.2.1", "ip": "10.0.0.1", "host": "h", "cdn": "tcp_hit", "status": 200});
    assert_eq!(read_with(record.to_string(), options.clone()).0, std::slice::from_ref(&event));
    let table = format!("tls.print,Peer,CDN,status\n{JA4},192.0.2.1,TCP_HIT,200");
    assert_eq!(read_with(table, options.clone()).0, std::slice::from_ref(&event));
    assert_eq!(read_with(format!("192.0.2.1 > {JA4}"), options.clone()).0, [json!({"ja4": JA4, "ip": "192.0.2.1"})]);
    assert_eq!(read_with(event.to_string(), options).0, [event]);
}

#[test]
fn a_bad_mapping_is_refused_with_its_cause() {
    for (text, cause) in [
        ("fingerprint = 'ja4'", "`fingerprint` is no field of an event"),
        ("ja4 = 4", "`ja4` must be a name"),
        ("\nja4 = fp", "line 2"),
        ("extends = 'squid'", "no format `squid`"),
    ] {
        let (_file, options) = with_mapping(text);
        let refusal = Reading::new(&options).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
