//! Records that have no JA4.

use serde_json::json;
use whorl_ingest::{Block, Report};
use whorl_schemas::{Event, HeaderOrder, Ja4};

use crate::{JA4, read};

fn events(log: &str) -> Vec<Event<'static>> {
    let mut events = Vec::new();
    // The scanner leaves the last bytes of a block to its plain twin.
    Block::whole(format!("{log}\n{:64}", "").into()).decode(&mut Report::default(), |event| {
        events.push(event.clone().into_owned());
        Ok(())
    });
    events
}

#[test]
fn the_stand_in_is_of_the_final_agent_and_survives_json() {
    let headers = json!([{"name": "Host", "value": "h"}, {"name": "Accept", "value": "*/*"}, {"name": "User-Agent", "value": "a"}]);
    for (record, order) in [
        (json!({"ua": "a"}), ""),
        (json!({"ip": "192.0.2.1"}), ""),
        (json!({"ua": "é".repeat(5000), "ja4": null}), ""),
        (json!({"ua": "a", "ja4": "", "header_order": "Accept, Host, User-Agent"}), "accept,user-agent"),
        (json!({"ua": "a", "path": "/", "header_order": "accept", "extra": 1}), "accept"),
        (json!({"remote_addr": "192.0.2.1", "http_user_agent": "-", "status": "400"}), ""),
        (json!({"httpRequest": {"clientIp": "192.0.2.1", "headers": headers}}), "accept,user-agent"),
        (json!({"request": {"remote_ip": "192.0.2.1", "headers": {"Accept": ["*/*"], "User-Agent": ["a"]}}}), ""),
    ] {
        let found = events(&record.to_string());
        assert_eq!(found.len(), 1, "{record}");
        assert_eq!(found[0].ja4, Ja4::stand_in(found[0].ua.as_deref(), HeaderOrder::from_list(order)), "{record}");
        assert_eq!(events(&json!(found[0]).to_string()), found, "{record}");
    }
}

#[test]
fn what_is_no_request_does_not_count() {
    for log in [
        "{}",
        r#"{"ts":1767268803,"status":"ok"}"#,
        r#"{"path":"/etc/app.conf","size":3}"#,
        r#"{"ip":"192.0.2.1","name":"printer"}"#,
        r#"{"time":"01/02/2026 10:00:00","level":"warn","msg":"bad login","ip":"192.0.2.1","code":401}"#,
        r#"{"level":"error","msg":"upstream timed out","client":"192.0.2.1","request":"GET / HTTP/1.1"}"#,
        r#"{"level":"info","msg":"fetched","method":"GET","url":"https://api.test/a","status":200}"#,
        r#"{"ts":1767268803.0,"uid":"C1","id.orig_h":"192.0.2.1","server_name":"site.test"}"#,
        r#"{"event_type":"tls","src_ip":"192.0.2.1","flow_id":1,"tls":{"sni":"site.test"}}"#,
        "host,ip,status\nprinter,192.0.2.1,active",
        "date,path,code\n2026-01-01,/etc/hosts,0",
    ] {
        let (events, report) = read(log);
        assert_eq!((events, json!(report.skipped)), (vec![], json!({"no_ja4": 1})), "{log}");
    }
}

#[test]
fn an_access_entry_counts_beside_its_message_and_its_logger() {
    let entry = json!({"logger": "access", "message": "done", "remote_addr": "192.0.2.1", "path": "/a", "status": 200});
    assert_eq!(read(entry.to_string()).0, [json!({"ip": "192.0.2.1", "path": "/a", "status": 200})]);
}

#[test]
fn a_log_is_not_warned_of_for_its_plain_requests() {
    let plain = json!({"ua": "a"});
    assert!(read(plain.to_string()).1.ja4_warning().unwrap().contains("tell a script from the browser"));
    assert_eq!(read(format!("{plain}\n{}", json!({"ja4": JA4}))).1.ja4_warning(), None);
}

#[test]
fn a_log_that_yields_no_agent_path_or_status_is_warned_of_unless_it_is_of_connections() {
    let common = r#"192.0.2.1 - - [01/Jan/2026:12:00:03 +0000] "GET / HTTP/1.1" 200 5"#;
    for (log, warning) in [
        (common.into(), "it has no user agent\n"),
        (format!(r#"{common} "-" "-" 1 "web" "-" 3ms"#), "Traefik drops User-Agent"),
        (json!({"ja4": JA4, "Browser": "a"}).to_string(), "no user agent and no path and no status"),
        (json!({"ua": "a", "status": 200}).to_string(), "it has no path\n"),
        (format!("{common}\n{common} \"-\" \"a\""), ""),
        (json!({"ja4": JA4, "ip": "192.0.2.1", "host": "h"}).to_string(), ""),
        (json!({"ja4": JA4, "id.orig_h": "192.0.2.1", "cipher": "c"}).to_string(), ""),
    ] {
        let found = read(format!("{log}\n{:64}", "")).1.gap_warning().unwrap_or_default();
        assert!(found.contains(warning) && found.is_empty() == warning.is_empty(), "{log}: {found}");
    }
}

#[test]
fn joined_tables_each_keep_their_own_header() {
    let (events, _) = read("ip,path,status\n192.0.2.1,/a,200\nstatus,ip,path\n200,192.0.2.1,/a\n");
    assert_eq!(events, vec![json!({"ip": "192.0.2.1", "path": "/a", "status": 200}); 2]);
}

#[test]
fn a_client_cannot_leave_caddys_log_by_sending_a_malformed_ja4() {
    let request =
        json!({"remote_ip": "192.0.2.1", "uri": "/", "headers": {"User-Agent": ["a"], "X-Ja4": ["nonsense"]}});
    let (events, report) = read(json!({"msg": "handled request", "request": request, "status": 200}).to_string());
    assert_eq!(events, [json!({"ip": "192.0.2.1", "ua": "a", "path": "/", "referer": "", "status": 200})]);
    assert!(report.warnings().iter().flatten().any(|warning| warning.contains("`nonsense` as `ja4`")));
}
