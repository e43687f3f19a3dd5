//! The targets for what an operator writes or fetches.

use std::hint::black_box;
use std::str::FromStr;
use std::sync::LazyLock;

use serde_json::json;
use whorl_bot_auth::{DirectoryUrl, KeySet, UnusableKeys};
use whorl_ingest::{ReadOptions, Reading};
use whorl_networks::{Database, Locator, Slot, TrustedProxies, TrustedProxy};
use whorl_proxy::{HostPattern, Upstream};
use whorl_rules::ListItems;
use whorl_schemas::{Event, HeaderOrder, Ja4, Timestamp};
use whorl_scorer::internal::{Browsers, networks_in};
use whorl_scorer::{Options, Scorer};

use crate::requests::{rule_seeds, signed_examples, with_request};
use crate::stored::log_with;
use crate::{Parser, files, scratch_file, seeds, text};

const TEMPLATE: &str = "mailto:a@a.example?b\n<base target=a><!-- {{ title }} --><style>a{{}}</style>\
    <a href='{{contact_url}}'>{{contact}}</a>{{logo}}<body>{{challenge}}</body>";
const LISTS: [&str; 5] = [
    "# a\r\nip,note\r\n192.0.2.1,a\r\n\"2001:db8::/32\" ; b\n198.51.100.1-198.51.100.9\n198.51.100.1..198.51.100.9\n",
    "\u{feff}AS64500\n1..5\n-2.5\n",
    "/a\n\"b c\"\n",
    r#"{"prefixes": [{"ipv4Prefix": "192.0.2.0/24"}, {"ipv6Prefix": "2001:db8::/32"}]}"#,
    "name = 'a'",
];
const VALUES: [&str; 11] = [
    "t13d1516h2_8daaf6152771_e5627efa2ab1",
    "2026-01-01T12:00:03.5+01:00",
    "*.shop.example",
    "h2c+unix:/a.sock",
    "https://a.example:1/b/../%41*?fuzz",
    "Request id: 0123456789abcdef.",
    "[2001:db8::1]:80",
    "192.0.2.0/24",
    "AS64500",
    "/#*.html",
    "a.example/123-fuzz'.html",
];
const LAYOUTS: [&str; 4] = [
    "# a\n\nrule = [ # b\n\n{ name = 'a', when = 'true', action = 'allow' }, # c\n] # d",
    "\u{feff}# a\r\n[[rule]] # b\r\nname = 'a'\r\nwhen = 'true'\r\naction = 'block'\r\nlog_only = true # c",
    "lists.a = ['b']\n# c\n\n# d\n[[rule]]\nname = 'a'\nwhen = 'http.host in $a'\naction = 'allow'\n# e",
    "rule = []\n[lists]\na = [1]",
];
const LOG_FORMATS: [&str; 3] = [
    "$time_iso8601 ${remote_addr} \"$request\" $status $ja4\0\
     2026-01-01T12:00:03Z 192.0.2.1 \"GET /\\x41 HTTP/1.1\" 200 t13d1516h2_8daaf6152771_e5627efa2ab1\n",
    "log_format main escape=json '$msec|' # a\n \"$http_user_agent\";\x001767230399.5|curl\n1767230399.6|a\\\"\n",
    "LogFormat \"%h %t \\\"%r\\\" %>s %{User-Agent}i %{%s}t %%\" a\0\
     192.0.2.1 [01/Jan/2026:12:00:03 +0000] \"GET / HTTP/1.0\" 200 curl 1767230399 %\n",
];
const LOCAL_TIMES: &str = "ts,ip,x-forwarded-for,ua\n02/01/2026 12:00:03,10.0.0.1,\"192.0.2.1, 10.0.0.2\",curl\n";

fn list(bytes: &[u8]) {
    match ListItems::parse(bytes) {
        Ok(items) => _ = black_box(items.len()),
        Err(error) => assert!(!error.to_string().contains(|char: char| char.is_control() && char != '\n')),
    }
    black_box(networks_in(&text(bytes)).ok());
}

fn database(bytes: &[u8]) {
    let locator = Locator::default();
    locator.set(Slot::Own(0), Database::new(bytes.to_vec().into()).ok());
    black_box(locator.databases().locate([192, 0, 2, 1].into()));
}

fn keys(bytes: &[u8]) {
    if let Ok(keys) = KeySet::from_json(&text(bytes), UnusableKeys::Skip) {
        let stored = serde_json::to_vec(&keys).expect("its keys are strings");
        assert_eq!(serde_json::from_slice::<KeySet>(&stored).ok(), Some(keys));
    }
}

fn browsers(bytes: &[u8]) {
    black_box(Browsers::parse(bytes).ok());
}

fn bots(bytes: &[u8]) {
    // Such a key would have it read whichever file the input names.
    if text(bytes).contains("_file") {
        return;
    }
    let mut options = Options::default();
    options.bots = Some(scratch_file("bots.toml", bytes));
    if let Ok(mut scorer) = Scorer::open(options) {
        with_request(b"GET /\nuser-agent: Acme/1", |request| _ = black_box(scorer.score(request).bot_name()));
    }
}

/// What flags, keys and the dashboard's search take.
fn value(bytes: &[u8]) {
    fn reads_back<T: FromStr + ToString>(text: &str) {
        let shown = |text: &str| text.parse::<T>().ok().map(|value| value.to_string());
        if let Some(once) = shown(text) {
            assert_eq!(shown(&once), Some(once));
        }
    }
    let text = &text(bytes);
    reads_back::<Ja4>(text);
    reads_back::<Timestamp>(text);
    reads_back::<HostPattern>(text);
    reads_back::<Upstream>(text);
    reads_back::<DirectoryUrl>(text);
    black_box((text.parse::<TrustedProxy>().ok(), Ja4::parse_or_stand_in(text).ok(), HeaderOrder::from_list(text)));
    let mut event = Event::new(Ja4::stand_in(Some(text), HeaderOrder::default()));
    event.path = Some(text.into());
    event.host = Some("a.example".into());
    whorl_dashboard::fuzz::search_term(text, &event);
}

/// A format, and after a zero byte a log to read with it.
fn format_and_log(bytes: &[u8], options: impl FnOnce(&[u8]) -> ReadOptions) {
    let mut parts = bytes.splitn(2, |byte| *byte == 0);
    if let Ok(reading) = Reading::new(&options(parts.next().unwrap_or_default())) {
        log_with(&reading, parts.next().unwrap_or_default());
    }
}

fn log_format(bytes: &[u8]) {
    format_and_log(bytes, |format| ReadOptions { log_format: Some(text(format)), ..ReadOptions::default() });
}

fn mapping(bytes: &[u8]) {
    format_and_log(bytes, |file| ReadOptions {
        mappings: vec![scratch_file("a.toml", file)],
        ..ReadOptions::default()
    });
}

/// The options under which more of a record is read.
fn log_with_options(bytes: &[u8]) {
    static READING: LazyLock<Reading> = LazyLock::new(|| {
        let options = ReadOptions {
            captures: vec!["user-agent".into(), "x-forwarded-for".into()],
            time_zone: Some("+01:00".into()),
            date_order: "dmy".parse().ok(),
            trusted_proxies: TrustedProxies(vec![TrustedProxy::Private]),
            ..ReadOptions::default()
        };
        Reading::new(&options).expect("these options")
    });
    log_with(&READING, bytes);
}

pub(crate) fn parsers() -> [Parser; 11] {
    let place = json!({"country": {"iso_code": "DE"}, "city": {"names": {"en": "A"}}, "location": {"latitude": 1.5},
        "subdivisions": [{"iso_code": "B"}], "autonomous_system_number": 1, "is_hosting_provider": true});
    let flat = json!({"asn": "AS64500", "as_name": "A", "country_code": "fr"});
    let mmdb = whorl_testbed::mmdb(&[("192.0.0.0/4", place), ("128.0.0.0/2", flat)]);
    let bot = "[[bot]]\nname = 'Acme'\ncategory = 'ai_crawler'\nagents = ['Acme']\ndns = ['a.example']\naddresses = ['192.0.2.0/24']";
    let mappings = ["nginx", "caddy", "cloudflare", "haproxy", "aws-alb", "zeek"].map(|name| {
        let logs = files("ingest/tests/logs/fixtures", name).pop().unwrap_or_default();
        [files("ingest/formats", &format!("{name}.toml")).concat(), vec![0], logs].concat()
    });
    let rules = [files("deploy", "rules.toml"), rule_seeds(), seeds(&LAYOUTS)];
    [
        ("lists", list, seeds(&LISTS)),
        ("lists", database, vec![mmdb]),
        ("lists", keys, seeds(&[json!({"keys": signed_examples()["keys"]}).to_string()])),
        ("lists", browsers, files("edge/scorer/data", "browsers.toml")),
        ("lists", bots, seeds(&[bot])),
        ("typed", value, seeds(&VALUES)),
        ("typed", |bytes| whorl_proxy::fuzz::template(&text(bytes)), seeds(&[TEMPLATE, "{{file:../a.png}}"])),
        ("typed", |bytes| whorl_dashboard::fuzz::edits(&text(bytes)), rules.concat()),
        ("formats", log_format, seeds(&LOG_FORMATS)),
        ("formats", mapping, mappings.into()),
        ("formats", log_with_options, [files("ingest/tests/logs/fixtures", "haproxy"), seeds(&[LOCAL_TIMES])].concat()),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_seeds_are_sound() {
        let [_, databases, _, _, bots, ..] = parsers().map(|parser| parser.2);
        Database::new(databases[0].clone().into()).unwrap();
        let mut options = Options::default();
        options.bots = Some(scratch_file("bots.toml", &bots[0]));
        Scorer::open(options).unwrap();
        for seed in LOG_FORMATS {
            Reading::new(&ReadOptions { log_format: seed.split('\0').next().map(Into::into), ..Default::default() })
                .unwrap();
        }
    }
}
