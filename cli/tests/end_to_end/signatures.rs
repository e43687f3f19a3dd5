//! Web Bot Auth, with requests that another implementation has signed.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use whorl_testbed::wait_for;

use crate::edge::{Edge, program};
use crate::harness::{PATIENCE, Scratch, Service, whorl};
use crate::score::score;
use crate::web::Web;

const DIRECTORY: &str = "/.well-known/http-message-signatures-directory";
const CHROME: &str = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/138.0.0.0 Safari/537.36";

type Headers = BTreeMap<String, String>;

/// It has a key, and a web server for its directory.
struct Bot {
    key: Value,
    web: Web,
}

impl Bot {
    fn start() -> Self {
        let bot = Self { key: signer(&[]), web: Web::start() };
        bot.web.serve(DIRECTORY, 200, bot.directory());
        bot
    }

    fn directory(&self) -> String {
        json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "x": self.key["x"]}]}).to_string()
    }

    /// `changes` are to the request that `signer.mjs` is given.
    fn sign(&self, url: &str, mut changes: Value) -> Headers {
        let request = changes.as_object_mut().unwrap();
        request.entry("url").or_insert(url.into());
        request.entry("agent").or_insert(self.web.url.clone().into());
        serde_json::from_value(signer(&[&self.key.to_string(), &changes.to_string()])).unwrap()
    }

    fn is_verified_by(&self, edge: &Edge) -> bool {
        is_verified(edge, "/", &self.sign(&edge.url("/"), json!({})), &[])
    }

    #[track_caller]
    fn assert_directory_was_never_fetched(&self) {
        program("curl", &["-q", "-s", "--noproxy", "*", &format!("{}/first", self.web.url)]);
        assert_eq!(self.web.wait_for("/"), "/first");
    }
}

fn signer(args: &[&str]) -> Value {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/end_to_end/signer.mjs");
    program("node", &[&[script], args].concat()).rows().remove(0)
}

fn is_verified(edge: &Edge, target: &str, headers: &Headers, more: &[&str]) -> bool {
    let lines: Vec<_> = headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    let options: Vec<_> = lines.iter().flat_map(|line| ["-H", line]).collect();
    edge.curl(target, &[&options, more, &["-A", CHROME]].concat()).echo()["headers"]["cf-verified-bot"] == "true"
}

fn start_hub(scratch: &Scratch, directories: &str) -> Service {
    let args = ["up", "--data", &scratch.path("data"), "--refresh-bot-directories", "100ms"];
    Service::start_with(&args, &[("WHORL_BOT_DIRECTORY", directories)])
}

#[test]
fn an_edge_verifies_a_listed_bots_fresh_signature_and_no_other() {
    let scratch = Scratch::new();
    let bot = Bot::start();
    let neighbour = Bot::start();
    let stranger = Bot::start();
    let hub = start_hub(&scratch, &format!("Acme:monitoring={},{}", bot.web.url, neighbour.web.url));
    let edge = Edge::start(&["--hub", &hub.url]);
    wait_for("the keys", PATIENCE, || (bot.is_verified_by(&edge) && neighbour.is_verified_by(&edge)).then_some(()));

    let url = edge.url("/a?b=c");
    let components = ["@method", "@target-uri", "@path", "@query", "signature-agent"];
    for (method, options) in [("GET", &["--http1.1"][..]), ("GET", &["--http2"]), ("POST", &["-d", "with=a+body"])] {
        let headers = bot.sign(&url, json!({"method": method, "components": components}));
        assert!(!is_verified(&edge, "/a?b=d", &headers, options), "{options:?} for another target");
        assert!(is_verified(&edge, "/a?b=c", &headers, options), "{options:?}");
        assert!(!is_verified(&edge, "/a?b=c", &headers, options), "{options:?} again");
    }
    for (by, changes) in [
        (&bot, json!({"age": 601})),
        (&bot, json!({"age": -3600})),
        (&bot, json!({"url": "https://elsewhere.example/a?b=c"})),
        (&bot, json!({"components": ["@path", "signature-agent"]})),
        (&bot, json!({"agent": neighbour.web.url})),
        (&stranger, json!({"agent": bot.web.url})),
        (&stranger, json!({})),
    ] {
        assert!(!is_verified(&edge, "/a?b=c", &by.sign(&url, changes.clone()), &[]), "{changes}");
    }
    // Once this has reached the edge, the hub has gone through its list again.
    bot.web.serve(DIRECTORY, 200, "{\"keys\": []}");
    wait_for("the withdrawal", PATIENCE, || (!bot.is_verified_by(&edge)).then_some(()));
    stranger.assert_directory_was_never_fetched();
}

#[test]
fn keys_outlast_a_bad_directory_and_a_restart_but_not_their_withdrawal() {
    let scratch = Scratch::new();
    let bot = Bot::start();
    let mut hub = start_hub(&scratch, &format!("Acme={}", bot.web.url));
    let edge = Edge::start(&["--hub", &hub.url]);
    let wait_until = |is_verified| {
        wait_for("the edge to follow", PATIENCE, || (bot.is_verified_by(&edge) == is_verified).then_some(()));
    };
    wait_until(true);
    for (status, body, cause) in [
        (500, "{\"keys\": []}".into(), "status: 500"),
        (302, "{\"keys\": []}".into(), "status is 302"),
        (200, "<html>".into(), "not JSON"),
        (200, format!("{{\"keys\": []{}}}", " ".repeat(1 << 20)), "limit"),
    ] {
        bot.web.serve(DIRECTORY, status, body);
        let is_told = || hub.process.log().lines().any(|line| line.contains("old keys") && line.contains(cause));
        wait_for(cause, PATIENCE, || is_told().then_some(()));
        assert!(bot.is_verified_by(&edge));
    }
    hub.restart();
    let bundle = hub.get("/v1/rules/orders", &[]).json();
    assert_eq!(bundle["directories"][0]["keys"][0]["x"], bot.key["x"]);
    assert_eq!(bundle["format"], 1, "released edges must take it");

    bot.web.serve(DIRECTORY, 200, "{\"keys\": []}");
    wait_until(false);
    bot.web.serve(DIRECTORY, 200, bot.directory());
    wait_until(true);
    hub.set("WHORL_BOT_DIRECTORY", &Bot::start().web.url);
    hub.restart();
    wait_until(false);
}

#[test]
fn a_file_of_keys_serves_a_sidecar_and_a_log() {
    let scratch = Scratch::new();
    let bot = Bot::start();
    scratch.write("keys.json", bot.directory());
    let entry =
        format!("name = 'Acme'\ncategory = 'seo'\nsignature_agent = '{}'\nkeys_file = 'keys.json'", bot.web.url);
    let bots = scratch.write("bots.toml", format!("[[bot]]\n{entry}"));
    let components = ["@authority", "@method", "@target-uri", "signature-agent"];
    let signed = bot.sign("https://shop.example/a?b", json!({"components": components}));

    let sidecar = Service::start(&["sidecar", "--bots", &bots, "--data", &scratch.path("data")]);
    let mut headers = vec![
        ("x-forwarded-proto", "https"),
        ("x-forwarded-method", "GET"),
        ("x-forwarded-host", "shop.example"),
        ("x-forwarded-uri", "/a?b"),
    ];
    headers.extend(signed.iter().map(|(name, value)| (&**name, &**value)));
    assert_eq!(sidecar.get("/v1/forward-auth", &headers).headers["cf-verified-bot"], "true");
    assert_eq!(sidecar.get("/v1/forward-auth", &headers).headers["cf-verified-bot"], "false");

    let line =
        json!({"ua": CHROME, "method": "GET", "host": "shop.example", "path": "/a", "query": "b", "headers": signed});
    let verdicts = score(&[line.clone(), line], &["--bots", &bots]);
    assert_eq!(verdicts[0]["verified_bot"], true);
    assert_eq!(verdicts[0]["bot_name"], "Acme");
    assert_eq!(verdicts[0]["bot_category"], "seo");
    assert_eq!(verdicts[1]["verified_bot"], false);
    assert!(verdicts[1]["reasons"].to_string().contains("used before"));
    bot.assert_directory_was_never_fetched();
}

#[test]
fn a_wrong_directory_flag_is_refused() {
    let scratch = Scratch::new();
    for (flag, cause) in [
        ("Acme=keys.json", "not an https URL"),
        ("Acme:robot=http://127.0.0.1:9", "search_engine"),
        ("gptbot:seo=http://127.0.0.1:9", "has a category already"),
        ("A=http://127.0.0.1:9,B=http://127.0.0.1:9/", "twice"),
    ] {
        whorl(&["up", "--data", &scratch.path("data"), "--listen", "127.0.0.1:0", "--bot-directory", flag])
            .assert_fails_with(cause);
    }
}
