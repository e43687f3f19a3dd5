//! Files of browsers: what a visit adds to one, and how one reaches a scorer.

use std::fs;
use std::time::Duration;

use whorl_scorer::internal::{Browsers, PolicyBundle, Visit, renew};
use whorl_scorer::{Options, Request, Scorer};
use whorl_testbed::wait_for;

const CHROME: &str =
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/150.0.0.0 Safari/537.36";
const FIREFOX: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:999.0) Gecko/20100101 Firefox/999.0";
const CHROMIUM: &str = "t13d1517h2_8daaf6152771_cb7bf5808d99";
/// The third part is the hash of [`LISTS`].
const NEW: &str = "t13d1412h2_0123456789ab_eca864cca44a";
const LISTS: &str =
    "0005,000a,000b,000d,0015,0017,0023,002b,002d,0033,ff01_0403,0804,0401,0503,0805,0501,0806,0601,0201";

fn visit(ua: &str, ja4: &str) -> Visit {
    Visit {
        ua: ua.into(),
        ja4: ja4.parse().unwrap(),
        raw_ja4: format!("{}_1301_{LISTS}", &ja4[..10]),
        has_grease: false,
        http2: "1:65536|00|0|s,p,a,m".into(),
        has_client_hints: true,
    }
}

fn detections(scorer: &mut Scorer, visit: &Visit) -> Vec<u32> {
    let mut request = Request::default();
    request.ua = Some(&visit.ua);
    request.ja4 = Some(visit.ja4);
    request.grease = Some(visit.has_grease);
    request.http2 = Some(&visit.http2);
    request.headers = Some(&[("sec-ch-ua", "x")]);
    scorer.score(&request).detections().collect()
}

fn bundle(browsers: Option<&str>) -> Vec<u8> {
    serde_json::to_vec(&PolicyBundle { format: 1, browsers: browsers.map(Into::into), ..Default::default() }).unwrap()
}

#[test]
fn a_renewed_file_is_reloaded_and_a_bad_one_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut options = Options::default();
    options.browsers = Some(file.path().into());
    let mut scorer = Scorer::open(options).unwrap();
    let visit = visit(CHROME, NEW);
    assert_eq!(detections(&mut scorer, &visit), [6, 7]);

    fs::write(&file, renew("", &visit).unwrap().0).unwrap();
    wait_for("the new file", Duration::from_secs(60), || detections(&mut scorer, &visit).is_empty().then_some(()));
    fs::write(&file, "[chromium]\nciphers = ['nonsense']").unwrap();
    let refusal = wait_for("the refusal", Duration::from_secs(60), || scorer.refusals().pop());
    assert!(refusal.to_string().contains("line 2"), "{refusal}");
    assert!(detections(&mut scorer, &visit).is_empty());
}

#[test]
fn renewing_keeps_every_comment_and_hash_and_learns_a_visit_once() {
    let visit = visit(CHROME, NEW);
    let (text, news) = renew(Browsers::BUILT_IN_FILE, &visit).unwrap();
    assert!(news.contains(&"the ciphers 0123456789ab".into()), "{news:?}");
    for line in Browsers::BUILT_IN_FILE.lines().filter(|line| !line.starts_with("min_extensions")) {
        assert!(text.contains(line.trim_end_matches(']')), "{line}");
    }
    assert_eq!(renew(&text, &visit).unwrap(), (text.clone(), Vec::new()));
}

#[test]
fn ciphers_that_another_engine_has_are_learnt_with_their_extensions_only() {
    let firefox = visit(FIREFOX, "t13d1513h2_8daaf6152771_eca864cca44a");
    for file in ["", "gecko = { exact = [] }", Browsers::BUILT_IN_FILE] {
        let mut scorer = Scorer::open(Options::default()).unwrap();
        assert_eq!(detections(&mut scorer, &firefox), [5, 6]);
        scorer.apply_bundle(&bundle(Some(&renew(file, &firefox).unwrap().0))).unwrap();
        assert!(detections(&mut scorer, &firefox).is_empty());
        assert_eq!(detections(&mut scorer, &visit(FIREFOX, CHROMIUM)), [7]);

        scorer.apply_bundle(&bundle(None)).unwrap();
        assert_eq!(detections(&mut scorer, &firefox), [5, 6]);
    }
}

#[test]
fn nothing_is_learnt_from_a_library_a_proxy_or_a_changed_agent() {
    for (ua, ja4, cause) in [
        ("curl/8.5.0", NEW, "not that of a browser"),
        (CHROME, "t13d2412h2_df98b6d6dfe4_fea435c4fb5e", "library"),
        (CHROME, "t13d1717h2_5b57614c22b0_3cbfd9057e0d", "another engine"),
        (CHROME, "t12d1412h2_0123456789ab_0123456789ab", "TLS 1.3"),
    ] {
        let error = renew("", &visit(ua, ja4)).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_mistake_in_a_file_is_named() {
    let hellos = |more: &str| format!("[[android]]\nextensions = '000a'\nsignature_algorithms = ['0403']\n{more}");
    let optional = |count| format!("ciphers = ['0123456789ab']\noptional = '{}'\n", vec!["0015"; count].join(","));
    for (file, cause) in [
        ("[chrome]".into(), "unknown field `chrome`"),
        ("libraries = ['8DAAF6152771']".into(), "12 hex digits"),
        ("gecko.versions = [140, 63]".into(), "oldest first"),
        (hellos(""), "needs `ciphers`"),
        (hellos("optional = '15'"), "4 hex digits"),
        (hellos(&optional(11)), "limit of 10"),
        (hellos(&optional(10)).repeat(50), "limit of 50000"),
        ("#".repeat(70_000), "limit of 65536"),
    ] {
        let error = Browsers::parse(file.as_bytes()).err().unwrap();
        assert!(error.contains(cause), "{error}");
    }
}
