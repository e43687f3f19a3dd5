use whorl_schemas::{Ja4, Level, Pass, Timestamp};
use whorl_scorer::{AttackClass, BotCategory, Options, Request, Scorer};
use whorl_snapshot::internal::{Habits, Rows, Source, Stamp, Totals};

const CHROME: &str =
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36";
const FIREFOX: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0";
const CHROME_ON_IOS: &str = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) \
    CriOS/140.0.1.1 Mobile/15E148 Safari/604.1";
const CHROMIUM: &str = "t13d1516h2_8daaf6152771";
const GECKO: &str = "t13d1717h2_5b57614c22b0";
const GO: &str = "t13d1311h2_f57a46bbacb6";

fn ja4(start: &str) -> Ja4 {
    format!("{start}_0123456789ab").parse().unwrap()
}

fn request<'a>(ua: &'a str, handshake: &str) -> Request<'a> {
    let mut request = Request::default();
    request.ua = Some(ua);
    request.ja4 = Some(ja4(handshake));
    request.ip = "192.0.2.1".parse().ok();
    request
}

#[test]
fn agents_and_handshakes_have_their_detections() {
    let mut scorer = Scorer::open(Options::default()).unwrap();
    let [future, past, headless] =
        [("140", "999"), ("140", "49"), ("Chrome", "HeadlessChrome")].map(|it| CHROME.replace(it.0, it.1));
    for (ua, handshake, detections) in [
        (CHROME, CHROMIUM, &[][..]),
        (CHROME, "t13i1513h1_8daaf6152771", &[]),
        (CHROME, "q13d0311h3_55b375c5d22e", &[]),
        (CHROME, "t13d1615h2_46e7e9700bed", &[]),
        (FIREFOX, GECKO, &[]),
        (CHROME_ON_IOS, "t13d2014h2_a09f3c656075", &[]),
        (&future, "t13d1316h2_0123456789ab", &[]),
        (&past, "t12d1310h2_0123456789ab", &[]),
        ("Shop/3.1 CFNetwork/1490 Darwin/23.2", "t13d2014h2_a09f3c656075", &[]),
        ("Dillo/3.0.5", "t13d3112h2_e8f1e7e78f70", &[]),
        (CHROME, GECKO, &[7]),
        (CHROME, "t13d1513h2_8daaf6152771", &[7]),
        (CHROME_ON_IOS, CHROMIUM, &[7]),
        (&future, GO, &[7]),
        (&past, GO, &[7]),
        ("Mozilla/5.0 (Windows NT 10.0; Trident/7.0; rv:11.0) like Gecko", GO, &[7]),
        (&headless, CHROMIUM, &[1]),
        ("python-requests/2.32", CHROMIUM, &[1]),
        ("Somebody's Program", GO, &[8]),
        ("Mozilla/5.0 (compatible; ExampleBot/1.0)", GO, &[2]),
        ("", CHROMIUM, &[3]),
    ] {
        let verdict = scorer.score(&request(ua, handshake));
        let scores = match detections {
            [] => 30..100,
            [7 | 8] => 2..30,
            _ => 1..2,
        };
        let found: Vec<_> = verdict.detections().collect();
        assert!(found == detections && scores.contains(&verdict.score().unwrap()), "{ua} {handshake}: {found:?}");
    }
}

#[test]
fn quic_contradicts_a_release_that_is_unknown_only_if_it_is_a_known_librarys() {
    const OF_CHROMIUM: [&str; 2] = ["00000001|1:30000;4:15728640;5:6291456;9:103;15", "1:65536;6:262144;7:100;51:1"];
    const OF_GECKO: [&str; 2] = ["00000001|1:30000;4:25165824;5:12582912;11:20;15", "1:65536;7:20;8:1"];
    const OF_QUIC_GO: [&str; 2] = ["00000001|1:30000;4:786432;5:524288;9:100;11:26;14:4;15", "6:10485760"];
    const OF_LIBRARY: [&str; 2] = ["00000001|1:30000;4:1048576;5:1048576;9:1030;15", "1:4096;7:100"];
    let mut scorer = Scorer::open(Options::default()).unwrap();
    let [future, past] = ["999", "100"].map(|version| CHROME.replace("140", version));
    for (ua, [quic, http3], detections) in [
        (CHROME, OF_CHROMIUM, &[][..]),
        (CHROME, ["00000001|4:1;5:2;9:103", "6:262144"], &[]),
        (FIREFOX, OF_GECKO, &[]),
        (&future, OF_LIBRARY, &[]),
        (&past, OF_LIBRARY, &[]),
        (CHROME_ON_IOS, OF_LIBRARY, &[]),
        (&future, OF_QUIC_GO, &[11]),
        (CHROME_ON_IOS, OF_QUIC_GO, &[11]),
        (CHROME, OF_GECKO, &[11]),
        (CHROME, [OF_CHROMIUM[0], ""], &[12]),
        (CHROME, OF_LIBRARY, &[11, 12]),
        (FIREFOX, OF_LIBRARY, &[11, 12]),
    ] {
        let mut request = request(ua, "q13d0311h3_55b375c5d22e");
        request.grease = Some(false);
        request.quic = Some(quic);
        request.http3 = Some(http3);
        let verdict = scorer.score(&request);
        assert_eq!(verdict.detections().collect::<Vec<_>>(), detections, "{ua} {quic}");
        assert_eq!(verdict.score() >= Some(30), detections.is_empty(), "{ua} {quic}");
    }
}

#[test]
fn headers_http2_and_grease_can_contradict_the_agent() {
    let mut scorer = Scorer::open(Options::default()).unwrap();
    let agent = ("User-Agent", "");
    let language = ("Accept-Language", "en");
    let hint = ("sec-ch-ua", "x");
    for (ua, handshake, headers, http2, grease, detections) in [
        (CHROME, CHROMIUM, &[agent, language, hint][..], "m,a,s,p", true, &[][..]),
        (CHROME, CHROMIUM, &[hint], "m,a,s,p,p", true, &[]),
        (CHROME, CHROMIUM, &[agent], "m,a,s,p", true, &[5]),
        (FIREFOX, GECKO, &[agent, language, hint], "m,p,a,s", false, &[5]),
        (CHROME, CHROMIUM, &[agent, language], "a,m,p,s", false, &[6, 7]),
    ] {
        let mut request = request(ua, handshake);
        let http2 = format!("1:65536|00|0|{http2}");
        request.headers = Some(headers);
        request.http2 = Some(&*http2);
        request.grease = Some(grease);
        let verdict = scorer.score(&request);
        assert!(verdict.detections().eq(detections.iter().copied()) && verdict.score() > Some(1), "{request:?}");
    }
}

#[test]
fn every_named_ai_crawler_has_its_category() {
    let mut scorer = Scorer::open(Options::default()).unwrap();
    let names =
        "Bytespider Amazonbot ClaudeBot Claude-Web GPTBot ChatGPT-User CCBot PerplexityBot ImagesiftBot Diffbot omgili";
    for ua in
        names.split(' ').flat_map(|name| [format!("{name}/1.0"), format!("{CHROME_ON_IOS} {}", name.to_lowercase())])
    {
        let verdict = scorer.score(&request(&ua, GO));
        assert_eq!(
            (verdict.bot_category(), verdict.score(), verdict.is_verified_bot()),
            (Some("ai_crawler"), Some(1), false),
            "{ua}"
        );
    }
}

#[test]
fn feed_readers_and_link_previews_have_their_categories() {
    let mut scorer = Scorer::open(Options::default()).unwrap();
    for (ua, category) in [
        ("Mozilla/5.0 (compatible; Miniflux/2.2.1; +https://miniflux.app)", Some("feed_fetcher")),
        ("http.rb/5.1.1 (Mastodon/4.2.10; +https://social.example/)", Some("link_preview")),
        ("MastodonAndroid/2.7.0", None),
    ] {
        assert_eq!(scorer.score(&request(ua, GO)).bot_category(), category, "{ua}");
    }
}

#[test]
fn each_string_of_a_verdict_has_its_enum() {
    let mut scorer = Scorer::open(Options::default()).unwrap();
    let mut attack = request("GPTBot/1.0", GO);
    attack.query = Some("id=1%27+or+1=1--");
    let verdict = scorer.score(&attack);
    assert_eq!(verdict.source_kind(), whorl_scorer::Source::Heuristics);
    assert_eq!(verdict.category_kind(), Some(BotCategory::AiCrawler));
    assert_eq!(verdict.attack().class_kind(), AttackClass::Attack);
    assert_eq!(verdict.source_kind().to_string(), verdict.source());

    let verdict = scorer.score(&Request::default());
    assert_eq!(verdict.source_kind(), whorl_scorer::Source::NotComputed);
    assert_eq!(verdict.category_kind(), None);
    assert_eq!(verdict.attack().class_kind(), AttackClass::Clean);
}

#[test]
fn a_pass_outranks_the_bad_history_of_a_shared_address() {
    let folder = tempfile::tempdir().unwrap();
    let mut scorer = scorer_knowing_of(400, &folder);
    let mut request = request(CHROME, CHROMIUM);
    request.method = Some("GET");
    request.path = Some("/products/1");
    request.logged_referer = Some("");
    assert!(scorer.score(&request).score().unwrap() < 30);
    request.pass = Some(Pass::new(Level::Check, Timestamp::now()));
    assert!(scorer.score(&request).score().unwrap() >= 30);
}

/// In which one client with Chromium's fingerprint walks a site: every request is for a new page.
fn scorer_knowing_of(reqs: u32, folder: &tempfile::TempDir) -> Scorer {
    let totals = Totals { reqs: reqs.into(), distinct: [1, 1, reqs], ratios: [0; 6], partial: false };
    let ip = "192.0.2.1".parse().unwrap();
    let mut rows = Rows::default();
    rows.fingerprint(ja4(CHROMIUM), &totals);
    rows.address(Source::address(ip), &totals);
    let none = Some(0.0);
    let habits = Habits { asset_ratio: none, referer_ratio: none, same_site_ratio: none, ..Habits::default() };
    rows.address_habits(Source::address(ip), &Habits { seconds: Some(60.0), minutes: Some(10.0), ..habits });
    rows.network(Source::address(ip).network(), &totals);
    let stamp = Stamp { generation: Timestamp::now().as_millis(), ..Stamp::default() };
    let path = folder.path().join(reqs.to_string());
    std::fs::write(&path, rows.into_part(stamp, None, None).unwrap().bytes()).unwrap();
    let mut options = Options::default();
    options.snapshot = Some(path);
    Scorer::open(options).unwrap()
}

#[test]
fn only_enough_fresh_behaviour_puts_a_browser_under_30_and_the_verdict_says_what_was_lacking() {
    let folder = tempfile::tempdir().unwrap();
    let mut now = request(CHROME, CHROMIUM);
    let mut elsewhere = request(FIREFOX, GECKO);
    now.path = Some("/products/1");
    now.method = Some("GET");
    now.logged_referer = Some("");
    elsewhere.ip = None;
    let mut later = now;
    later.ts = Some(Timestamp::from_millis(Timestamp::now().as_millis() + 3_600_000));
    for (mut scorer, request, is_human, reason) in [
        (scorer_knowing_of(400, &folder), now, false, "like that of bots"),
        (scorer_knowing_of(99, &folder), now, true, "too few of its requests"),
        (scorer_knowing_of(401, &folder), later, true, "too old"),
        (scorer_knowing_of(402, &folder), elsewhere, true, "not seen in the last hour"),
        (Scorer::open(Options::default()).unwrap(), now, true, "no snapshot"),
    ] {
        let allocations = allocation_counter::measure(|| {
            let verdict = scorer.score(&request);
            let has_reason = verdict.reasons().any(|it| it.contains(reason));
            assert!((verdict.score() >= Some(30)) == is_human && has_reason, "{reason}: {:?}", verdict.score());
        });
        assert_eq!(allocations.count_total, 0);
    }
}

#[test]
fn half_a_browsers_agent_on_a_librarys_handshake_is_flagged() {
    let mut scorer = Scorer::open(Options::default()).unwrap();
    let mut request = Request::default();
    request.ua = Some("Mozilla/5.0");
    for (ciphers, detections) in [("e8f1e7e78f70", &[7][..]), ("0123456789ab", &[])] {
        request.ja4 = format!("t13d3112h2_{ciphers}_b26ce05bbdd6").parse().ok();
        assert_eq!(scorer.score(&request).detections().collect::<Vec<_>>(), detections);
    }
}
