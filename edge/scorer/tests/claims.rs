//! Agents' claims against whole JA4s. Those of libraries were taken from the real ones.

use whorl_agents::Family;
use whorl_schemas::{Ja4, Timestamp};
use whorl_scorer::internal::without_grease;
use whorl_scorer::{Options, Request, Scorer};
use whorl_snapshot::internal::{Rows, Stamp, Totals};

const SAFARI: &str = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) \
    Version/17.1 Safari/605.1.15";
const WEB_VIEW: &str =
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_1 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/15E148";
const FIREFOX: &str = "Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:128.0) Gecko/20100101 Firefox/128.0";
const EXPLORER: &str = "Mozilla/5.0 (Windows NT 10.0; WOW64; Trident/7.0; rv:11.0) like Gecko";
const DALVIK: &str = "Dalvik/2.1.0 (Linux; U; Android 14; Pixel 8 Build/AP2A)";
const OKHTTP: &str = "Shop/4.1 okhttp/4.12.0";
const CFNETWORK: &str = "Shop/3.1 CFNetwork/1490 Darwin/23.2";

const CHROMIUM: &str = "t13d1517h2_8daaf6152771_cb7bf5808d99";
const ANDROID: &str = "t13d1513h2_8daaf6152771_eca864cca44a";
/// Its ciphers are Go's.
const APPLE_APP: &str = "t13d1314h2_f57a46bbacb6_14788d8d241b";
const LIBRARIES: [&str; 11] = [
    "t13d1312h2_f57a46bbacb6_ab7e3b40a677",
    "t13d2412h2_df98b6d6dfe4_fea435c4fb5e",
    "t13d1412h1_0c27f4e60a3e_fea435c4fb5e",
    "t13d3811h1_ef0dcdc09106_92adb3af0cc2",
    "t13d2712h2_b4f9224df7c1_cbb9361b6bf9",
    "t12d1011h2_a8cf61a50a39_a92c7c6a82fe",
    "t12d2107h2_7edff5d5a04c_fc431f8be23f",
    "t12d2111h2_7edff5d5a04c_b316c37f21f9",
    "t12d110700_c29b18639e12_522f8e9dbbbf",
    "t12d3508h1_44b69d107dd1_522f8e9dbbbf",
    "t12d181000_98681951ee17_577ffa9d9a5c",
];

fn chrome(version: u32) -> String {
    format!("Mozilla/5.0 (Windows NT 10.0) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{version}.0.0.0 Safari/537.36")
}

fn request<'a>(ua: &'a str, ja4: &str) -> Request<'a> {
    let mut request = Request::default();
    request.ua = Some(ua);
    request.ja4 = Some(ja4.parse().unwrap());
    request
}

/// None of these is certain, and none may allocate.
#[track_caller]
fn assert_detects(scorer: &mut Scorer, ua: &str, ja4: &str, expected: Option<u32>) {
    let request = request(ua, ja4);
    let scores = if expected.is_some() { 2..30 } else { 30..100 };
    let allocations = allocation_counter::measure(|| {
        let verdict = scorer.score(&request);
        let is_right = verdict.detections().eq(expected) && scores.contains(&verdict.score().unwrap());
        assert!(is_right, "{ua} {ja4}: {:?}", verdict.detections().collect::<Vec<_>>());
    });
    assert_eq!(allocations.count_total, 0);
}

#[test]
fn browsers_with_unusual_ciphers_pass_and_those_who_share_the_ciphers_do_not() {
    let mut scorer = Scorer::open(Options::default()).unwrap();
    let edge = chrome(110) + " Edg/110.0.1587.41";
    for (ua, ja4, expected) in [
        (FIREFOX, "t13d1513h2_8daaf6152771_748f4c70de1c", None),
        (FIREFOX, CHROMIUM, Some(7)),
        (FIREFOX, ANDROID, Some(7)),
        (&edge, "t13d1616h2_e72c3b3287f1_e5627efa2ab1", None),
        (SAFARI, "t13d1714h2_5b57614c22b0_14788d8d241b", None),
        (SAFARI, "t13d2313h2_24fc43eb1c96_845d286b0d67", None),
        (SAFARI, "t13d1717h2_5b57614c22b0_3cbfd9057e0d", Some(7)),
        (WEB_VIEW, APPLE_APP, None),
        (WEB_VIEW, LIBRARIES[0], Some(7)),
    ] {
        assert_detects(&mut scorer, ua, ja4, expected);
    }
}

#[test]
fn a_library_passes_neither_as_a_phones_app_nor_as_an_old_browser() {
    let mut scorer = Scorer::open(Options::default()).unwrap();
    for ja4 in LIBRARIES {
        for (ua, detection) in [(DALVIK, 9), (OKHTTP, 9), (CFNETWORK, 9), (&chrome(58), 7), (EXPLORER, 7)] {
            assert_detects(&mut scorer, ua, ja4, Some(detection));
        }
    }
}

#[test]
fn apps_and_old_browsers_are_judged_by_shape_when_the_ciphers_are_unknown() {
    let mut scorer = Scorer::open(Options::default()).unwrap();
    let explorer_on_7 = EXPLORER.replace("10.0", "6.1");
    for (ua, start, expected) in [
        (DALVIK, "t12d1409h1", None),
        (DALVIK, "t13d4010h1", Some(9)),
        (&chrome(58), "t12d1311h2", None),
        (&chrome(58), "t12d1307h2", Some(7)),
        (&chrome(58), "t12d4511h2", Some(7)),
        (&chrome(48), "t12d450700", None),
        (EXPLORER, "t12d1909h2", None),
        (EXPLORER, "t12d450700", Some(7)),
        (&explorer_on_7, "t12d260600", None),
        (&explorer_on_7, "t13d1511h2", Some(7)),
    ] {
        assert_detects(&mut scorer, ua, &format!("{start}_0123456789ab_0123456789ab"), expected);
    }
}

#[test]
fn real_apps_pass_and_an_unknown_agent_is_not_certain() {
    let mut scorer = Scorer::open(Options::default()).unwrap();
    for (ua, ja4, expected) in [
        (DALVIK, "t13d1713h1_5b57614c22b0_eca864cca44a", None),
        (OKHTTP, ANDROID, None),
        (OKHTTP, CHROMIUM, None),
        (CFNETWORK, APPLE_APP, None),
        (EXPLORER, "t13d2012h2_2b729b4bf6f3_0123456789ab", None),
        ("Example Player/2.0 (Windows 11)", LIBRARIES[1], None),
        ("Example/2.0", ANDROID, None),
        ("Example/2.0", APPLE_APP, None),
        ("Example/2.0", LIBRARIES[0], Some(8)),
    ] {
        assert_detects(&mut scorer, ua, ja4, expected);
    }
}

/// What Chromium's hello comes to, with these ciphers, when each GREASE value is hashed.
fn greased_forms(ciphers: &str) -> Vec<String> {
    use sha2::{Digest, Sha256};

    let extensions = "0005,000a,000b,000d,0012,0017,001b,0023,002b,002d,0033,44cd,ca34,fe0d,ff01";
    let algorithms = "0904,0905,0906,0403,0804,0401,0503,0805,0501,0806,0601";
    let form = |grease: u32| {
        let digest = Sha256::digest(format!("{extensions}_{grease:04x},{algorithms}"));
        format!("t13d1517h2_{ciphers}_{}", digest[..6].iter().map(|byte| format!("{byte:02x}")).collect::<String>())
    };
    (0x0a0a..=0xfafa).step_by(0x1010).map(form).collect()
}

#[test]
fn each_ja4_with_hashed_grease_is_chromiums_and_is_warned_of() {
    let mut scorer = Scorer::open(Options::default()).unwrap();
    let ua = chrome(156);
    let warns =
        |scorer: &mut Scorer, ja4: &str| scorer.score(&request(&ua, ja4)).reasons().any(|it| it.contains("Envoy"));
    for form in greased_forms("8daaf6152771") {
        assert_detects(&mut scorer, &ua, &form, None);
        assert!(warns(&mut scorer, &form), "{form}");
        assert_eq!(without_grease(form.parse().unwrap()).to_string(), CHROMIUM);
    }
    assert!(!warns(&mut scorer, CHROMIUM));
}

#[test]
fn one_greased_form_from_many_networks_vouches_for_all_but_few_networks_do_not_add_up() {
    let folder = tempfile::tempdir().unwrap();
    let forms = greased_forms("0123456789ab");
    for (seen, networks, expected) in [(&forms[..1], 20, None), (&forms[..], 3, Some(7))] {
        let totals = Totals { reqs: 100, distinct: [networks; 3], ratios: [0; 6], partial: false };
        let mut seen: Vec<Ja4> = seen.iter().map(|form| form.parse().unwrap()).collect();
        seen.sort_by_key(|ja4| ja4.to_key());
        let mut rows = Rows::default();
        seen.into_iter().for_each(|ja4| rows.pairing((ja4, Family::Chrome as u8), &totals));
        let stamp = Stamp { generation: Timestamp::now().as_millis(), ..Stamp::default() };
        let path = folder.path().join(networks.to_string());
        std::fs::write(&path, rows.into_part(stamp, None, None).unwrap().bytes()).unwrap();
        let mut options = Options::default();
        options.snapshot = Some(path);
        let mut scorer = Scorer::open(options).unwrap();
        forms.iter().for_each(|form| assert_detects(&mut scorer, &chrome(156), form, expected));
    }
}
