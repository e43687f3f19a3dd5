//! The targets for what is inside a request. An input is written as HTTP/1, but nothing in it is refused, since logs and
//! the library's callers can hand over any text.

use std::cell::RefCell;
use std::hint::black_box;
use std::sync::LazyLock;

use serde_json::Value;
use whorl_attack::{Inspector, Model};
use whorl_bot_auth::{KeySet, Signer, UnusableKeys, verify};
use whorl_protect::PageGroups;
use whorl_rules::{Facts, Rules, bare_host, normal_path};
use whorl_schemas::{Request, Timestamp};
use whorl_scorer::{Options, Scorer};

use crate::{NOW, Parser, files, seeds, text};

/// Each field and function that takes apart what a client sent.
const EXPRESSIONS: &str = include_str!("../seeds/expressions.txt");

pub(crate) fn with_request<T>(bytes: &[u8], check: impl FnOnce(&Request<'_>) -> T) -> T {
    let end = bytes.windows(2).position(|pair| pair == b"\n\n").unwrap_or(bytes.len());
    let head = text(&bytes[..end]);
    let mut lines = head.split('\n');
    let (method, target) = lines.next().and_then(|line| line.split_once(' ')).unwrap_or(("GET", "/"));
    let headers: Vec<_> = lines.filter_map(|line| line.split_once(": ")).collect();
    let mut request = Request::default();
    request.ts = Some(Timestamp::from_millis(NOW));
    request.ip = Some([192, 0, 2, 1].into());
    request.method = Some(method);
    request.path = target.split('?').next();
    request.query = target.split_once('?').map(|(_, query)| query);
    request.headers = Some(&headers);
    request.host = request.header("host");
    request.ua = request.header("user-agent");
    request.ja4 = request.header("x-ja4").and_then(|ja4| ja4.parse().ok());
    request.http2 = request.header("x-http2");
    request.quic = request.header("x-quic");
    request.http3 = request.header("x-http3");
    request.body = bytes.get(end + 2..);
    check(&request)
}

fn visitor(bytes: &[u8]) {
    with_request(bytes, |request| {
        whorl_proxy::fuzz::headers(request);
        whorl_proxy::fuzz::challenge(request, Timestamp::from_millis(NOW));
    });
}

/// The User-Agent, and what the heuristics and the model read beside it.
fn agent(bytes: &[u8]) {
    thread_local!(static SCORER: RefCell<Scorer> = Scorer::open(Options::default()).expect("no file").into());
    with_request(bytes, |request| {
        let ua = request.ua.unwrap_or_default();
        black_box((whorl_agents::classify(ua), whorl_agents::app(ua), whorl_agents::name(ua), request.referer()));
        let score = SCORER.with_borrow_mut(|scorer| scorer.score(request).score());
        assert!(score.is_none_or(|score| (1..=99).contains(&score)));
    });
}

/// Says whether it is valid.
fn signature(bytes: &[u8]) -> bool {
    static SIGNERS: LazyLock<[Signer; 1]> = LazyLock::new(|| {
        let keys = KeySet::from_json(&signed_examples().to_string(), UnusableKeys::Refuse).expect("the examples' keys");
        [Signer { name: "a".into(), directory: "https://signature-agent.test".parse().ok(), keys }]
    });
    let signed = Timestamp::from_millis(1_735_689_601_000);
    with_request(bytes, |request| {
        // All the examples are signed for that host.
        let is_valid = verify(request, &*SIGNERS, signed).is_ok_and(|valid| !valid.is_empty());
        assert!(!is_valid || bare_host(request.host.unwrap_or_default()).eq_ignore_ascii_case("example.com"));
        is_valid
    })
}

/// The cache of rated values changes no score.
fn attack(bytes: &[u8]) {
    static MODEL: LazyLock<Model> = LazyLock::new(Model::built_in);
    thread_local!(static INSPECTORS: RefCell<[Inspector; 2]> = [Inspector::default(), Inspector::without_cache()].into());
    with_request(bytes, |request| {
        let [cached, plain] = INSPECTORS.with_borrow_mut(|both| both.each_mut().map(|it| it.inspect(&MODEL, request)));
        assert_eq!(cached, plain);
    });
}

/// What rules read of a request. A normal path has no segment that an origin would resolve.
fn fields(bytes: &[u8]) {
    static RULES: LazyLock<Rules> = LazyLock::new(|| {
        let file: String = EXPRESSIONS.lines().enumerate().map(rule).collect();
        Rules::parse(file.as_bytes()).unwrap_or_else(|mistakes| panic!("{mistakes}"))
    });
    with_request(bytes, |request| {
        let facts = Facts { request: *request, ..Facts::default() };
        RULES.try_out(&facts, Timestamp::from_millis(NOW), |rule| _ = black_box(rule));
        let path = request.path.unwrap_or_default();
        let normal = normal_path(path);
        assert!(!normal.contains("//") && !normal.contains('\\'));
        assert!(normal.split('/').skip(1).all(|segment| !matches!(segment, "." | "..")));
        let mut groups = PageGroups::default();
        groups.learn(path);
        black_box(whorl_protect::has_shape(path, &groups.shape_of(path)));
    });
}

fn rule((number, when): (usize, &str)) -> String {
    format!("[[rule]]\nname = '{number}'\nwhen = '''{when}'''\naction = 'block'\n")
}

/// Those expressions, and the manual's examples.
pub(crate) fn rule_seeds() -> Vec<Vec<u8>> {
    let manual = text(&files("docs", ".md").concat());
    let examples = manual.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next());
    let examples = examples.filter(|example| Rules::parse(example.as_bytes()).is_ok()).map(String::from);
    EXPRESSIONS.lines().enumerate().map(rule).chain(examples).map(Into::into).collect()
}

pub(crate) fn signed_examples() -> Value {
    serde_json::from_slice(&files("edge/bot-auth/tests/signatures", "examples.json")[0]).expect("it is JSON")
}

pub(crate) fn parsers() -> [Parser; 5] {
    let requests =
        |name: &str| seeds(&text(&files("load-tests/fuzz/seeds", name)[0]).split("\n---\n").collect::<Vec<_>>());
    let examples = signed_examples();
    let signed = examples["requests"].as_array().into_iter().flatten().filter_map(Value::as_object).map(|headers| {
        let line = |(name, value): (&String, &Value)| Some(format!("\n{}: {}", name.to_lowercase(), value.as_str()?));
        format!("GET /a?b=c\nhost: example.com{}", headers.iter().filter_map(line).collect::<String>())
    });
    let components =
        r#""@method" "@target-uri" "@scheme" "@path" "@query" "@query-param";name="b" "host";bs "@authority""#;
    let signed: Vec<_> = signed.flat_map(|it| [it.replace("\"@authority\"", components), it]).collect();
    let gzipped = b"POST /\ncontent-encoding: gzip\n\n\x1f\x8b\x08\0\0\0\0\0\0\x03\x01\x03\0\xfc\xffa=<";
    let contents = [requests("contents"), vec![gzipped.into()]].concat();
    [
        ("headers", visitor, requests("visitors")),
        ("headers", |bytes| _ = signature(bytes), seeds(&signed)),
        ("headers", agent, requests("agents")),
        ("contents", attack, contents.clone()),
        ("contents", fields, contents),
    ]
}

#[cfg(test)]
mod tests {
    #[test]
    fn some_seeds_have_valid_signatures() {
        assert!(super::parsers()[1].2.iter().any(|seed| super::signature(seed)));
    }
}
