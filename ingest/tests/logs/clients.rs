//! The client's address, network and country.

use serde_json::json;
use whorl_ingest::ReadOptions;
use whorl_networks::{Database, Locator, Slot, TrustedProxies};
use whorl_testbed::mmdb;

use crate::{JA4, read, read_with};

#[test]
fn forwarded_for_is_believed_as_far_as_trusted_proxies_wrote_it() {
    for (trusted, peer, header, client) in [
        ("", "10.0.0.1", "192.0.2.1", "10.0.0.1"),
        ("10.0.0.0/8", "10.0.0.1", "203.0.113.7, 192.0.2.1, 10.0.0.2", "192.0.2.1"),
        ("10.0.0.0/8", "198.51.100.1", "192.0.2.1", "198.51.100.1"),
        ("private 198.51.100.1", "::ffff:172.16.0.1", "[2001:db8::1]:443,198.51.100.1", "2001:db8::1"),
        ("private", "10.0.0.1", "192.0.2.1, unknown", "10.0.0.1"),
        ("private", "10.0.0.1", "-", "10.0.0.1"),
        ("private", "10.0.0.1", "10.0.0.3, 10.0.0.2", "10.0.0.3"),
    ] {
        let trusted_proxies = TrustedProxies(trusted.split_whitespace().map(|proxy| proxy.parse().unwrap()).collect());
        let options = ReadOptions { trusted_proxies, ..ReadOptions::default() };
        let hops: Vec<_> = header.split(',').collect();
        let log = [
            format!(r#"{peer} - - [01/Jan/2026:12:00:03 +0000] "GET / HTTP/1.1" 200 5 "-" "-" "{header}" "{JA4}""#),
            json!({"remote_addr": peer, "http_x_forwarded_for": header, "ja4": JA4}).to_string(),
            json!({"request": {"remote_ip": peer, "headers": {"X-Forwarded-For": hops}}, "ja4": JA4}).to_string(),
        ];
        let clients: Vec<_> = read_with(log.join("\n"), options).0.iter().map(|event| event["ip"].clone()).collect();
        assert_eq!(clients, [client; 3], "{header}");
    }
}

#[test]
fn a_log_of_a_few_private_addresses_is_doubted() {
    let warning_of = |ip: fn(usize) -> String| {
        let log: String = (0..200).map(|number| json!({"ja4": JA4, "ip": ip(number)}).to_string()).collect();
        read(log).1.warnings()[0].clone()
    };
    let warning = warning_of(|number| if number < 10 { "192.0.2.1".into() } else { format!("10.0.0.{}", number % 2) });
    assert!(warning.unwrap().starts_with("95% of the requests come from 2 private addresses, such as 10.0.0.0"));
    assert_eq!(warning_of(|number| format!("10.0.0.{number}")), None);
    assert_eq!(warning_of(|_| "192.0.2.1".into()), None);
}

#[test]
fn databases_fill_in_what_the_log_lacks() {
    let locator = Locator::default();
    let record = json!({"autonomous_system_number": {"uint16": 64496}, "country": {"iso_code": "NL"}});
    locator.set(Slot::Own(0), Database::new(mmdb(&[("192.0.2.0/24", record)]).into()).ok());
    let options = ReadOptions { locator: Some(locator), ..Default::default() };
    let log = format!("ja4,ip,country\n{JA4},192.0.2.1,\n{JA4},192.0.2.1,fr\n{JA4},10.0.0.1,\n{JA4},2001:db8::1,");
    let found: Vec<_> = read_with(log, options).0.iter().map(|it| json!([it["asn"], it["country"]])).collect();
    assert_eq!(json!(found), json!([[64496, "NL"], [64496, "FR"], [null, null], [null, null]]));
}
