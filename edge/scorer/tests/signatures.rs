//! Signed requests, and what the scorer makes of them.

use std::fs;

use serde_json::json;
use whorl_schemas::Timestamp;
use whorl_scorer::{Action, Attack, Options, Request, Scorer, Verdict};

const CHROME: &str =
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36";
/// The Ed25519 key of RFC 9421, appendix B.1.4, and its example in draft-ietf-webbotauth-httpsig-protocol.
const KEY: &str = "JrQLj5P_89iXES9-vFgrIy29clF9CC_oPPsw3c5D0bs";
const DIRECTORY: &str = "https://signature-agent.test";
const EXAMPLE: [(&str, &str); 3] = [
    ("Signature-Agent", r#"agent2="https://signature-agent.test""#),
    (
        "Signature-Input",
        concat!(
            r#"sig2=("@authority" "signature-agent";key="agent2");created=1735689600"#,
            r#";keyid="poqkLGiymh_W0uP6PZFw-dvez3QJT5SolqXBCW38r0U";alg="ed25519";expires=4889289600"#,
            r#";nonce="n9p433xm+NJ3ph3upfBIGmsuwHw387YV7Q/F+6BSpGCVjYCqQw6rznNA8PVVLySrAWsv0hQtFioQb6E1YsauiA==""#,
            r#";tag="web-bot-auth""#
        ),
    ),
    ("Signature", "sig2=:RdNFx5Bj6au3YgAMQL/RzmUlZE8QZLIaXGRpw985hWnwPfMxT228NMk6ehRS1PSl4e8PhbNZACSanGdhEwYCCg==:"),
];

fn example(ua: &str) -> Request<'_> {
    let mut request = Request::default();
    request.ua = Some(ua);
    request.host = Some("example.com");
    request.path = Some("/");
    request.headers = Some(&EXAMPLE);
    request
}

/// It knows the example's signer, and blocks `/admin`.
fn scorer() -> Scorer {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        Some(folder.path().join(name))
    };
    let bot = format!("name = 'Example'\ncategory = 'ai_crawler'\nsignature_agent = '{DIRECTORY}'");
    let rule = "name = 'admin'\nwhen = 'http.request.uri.path eq \"/admin\"'\naction = 'block'";
    let mut options = Options::default();
    options.bots =
        file("bots.toml", &format!("[[bot]]\n{bot}\nkeys = [{{ kty = 'OKP', crv = 'Ed25519', x = '{KEY}' }}]"));
    options.rules = file("rules.toml", &format!("[[rule]]\n{rule}"));
    Scorer::open(options).unwrap()
}

#[track_caller]
fn assert_fails(verdict: Verdict<'_>, reason: &str) {
    assert!(!verdict.is_verified_bot() && verdict.reasons().any(|it| it.contains(reason)), "{verdict:?}");
}

#[test]
fn a_signature_names_the_bot_whatever_the_agent_says() {
    for (ua, detections) in [(CHROME, vec![10]), ("", vec![10]), ("Googlebot/2.1", vec![2, 10])] {
        let mut scorer = scorer();
        let verdict = scorer.score(&example(ua));
        assert_eq!(verdict.source(), "verified_bot");
        assert_eq!(verdict.score(), Some(1));
        assert_eq!(verdict.bot_name(), Some("Example"));
        assert_eq!(verdict.bot_category(), Some("ai_crawler"));
        assert_eq!(verdict.detections().collect::<Vec<_>>(), detections);
        assert!(!verdict.reasons().any(|reason| reason.contains("address")), "{verdict:?}");
    }
}

#[test]
fn a_signature_that_fails_gives_a_reason_and_is_not_used_up() {
    let mut scorer = scorer();
    let mut elsewhere = example(CHROME);
    elsewhere.host = Some("example.org");
    assert_fails(scorer.score(&elsewhere), "does not match");
    let mut early = example(CHROME);
    early.ts = Some(Timestamp::from_millis(1_700_000_000_000));
    assert_fails(scorer.score(&early), "not valid yet");
    let mut cut = example(CHROME);
    cut.headers = Some(&EXAMPLE[..2]);
    assert_fails(scorer.score(&cut), "cannot be read");
    assert_eq!(scorer.score(&cut).bot_name(), None);
    assert!(scorer.score(&example(CHROME)).is_verified_bot());
}

#[test]
fn a_request_scored_in_two_steps_is_no_replay_but_its_copy_is_one_to_every_clone() {
    let mut scorer = scorer();
    let mut clone = scorer.clone();
    let request = example(CHROME);
    assert!(!scorer.awaits_dns(&request));
    assert!(scorer.score_if_refused(&request, Attack::default()).is_none());
    assert!(scorer.score_inspected(&request, None, Attack::default()).is_verified_bot());
    assert_fails(clone.score(&request), "used before");
}

#[test]
fn a_request_that_is_refused_by_its_head_uses_up_its_signature() {
    let mut scorer = scorer();
    let mut request = example(CHROME);
    request.path = Some("/admin");
    let verdict = scorer.score_if_refused(&request, Attack::default()).unwrap();
    assert!(verdict.is_verified_bot() && verdict.action() == Action::Block);
    assert_fails(scorer.score(&example(CHROME)), "used before");
}

#[test]
fn a_hubs_keys_hold_until_it_withdraws_them_and_a_new_bundle_forgets_no_nonce() {
    let mut scorer = Scorer::open(Options::default()).unwrap();
    let apply = |scorer: &Scorer, directories| {
        let bundle = json!({"format": 1, "issued": 1, "version": 1, "rules": "", "observe_only": false,
            "block_ai_crawlers": false, "allowed_ai_crawlers": [], "addresses": {}, "directories": directories});
        scorer.apply_bundle(bundle.to_string().as_bytes()).unwrap();
    };
    let keys = json!([{"kty": "novel"}, {"kty": "OKP", "crv": "Ed25519", "x": KEY}]);
    let listed = json!([{"bot": "chatgpt-agent", "category": "novel", "url": DIRECTORY, "keys": keys}]);
    assert_fails(scorer.score(&example(CHROME)), "no listed directory");
    apply(&scorer, listed.clone());
    let verdict = scorer.score(&example(CHROME));
    assert_eq!(verdict.bot_name(), Some("ChatGPT-Agent"));
    assert_eq!(verdict.bot_category(), Some("ai_crawler"));
    apply(&scorer, json!([]));
    assert_fails(scorer.score(&example(CHROME)), "no listed directory");
    apply(&scorer, listed);
    assert_fails(scorer.score(&example(CHROME)), "used before");
}

#[test]
fn a_request_with_no_signature_allocates_nothing() {
    let mut scorer = scorer();
    let mut request = example(CHROME);
    request.headers = Some(&EXAMPLE[..1]);
    scorer.score(&request);
    assert_eq!(allocation_counter::measure(|| _ = scorer.score(&request)).count_total, 0);
}
