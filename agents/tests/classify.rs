//! Tables of agents and their verdicts.

use whorl_agents::{Agent, App, Family, app, classify};

/// Abbreviations that keep each case on one line.
const PARTS: &[(&str, &str)] = &[
    ("{windows}", "Mozilla/5.0 (Windows NT 10.0; Win64; x64) {webkit}"),
    ("{mac}", "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) {webkit}"),
    ("{android}", "Mozilla/5.0 (Linux; Android 10; K) {webkit}"),
    ("{iphone}", "Mozilla/5.0 (iPhone; CPU iPhone OS 18_2 like Mac OS X) {webkit}"),
    ("{gecko}", "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101"),
    ("{webkit}", "AppleWebKit/537.36 (KHTML, like Gecko)"),
    ("{chrome}", "Chrome/131.0.0.0 Safari/537.36"),
];

fn expand(ua: &str) -> String {
    PARTS.iter().fold(ua.to_owned(), |ua, (short, long)| ua.replace(short, long))
}

#[track_caller]
fn assert_all(expected: Agent, agents: &[&str]) {
    for ua in agents {
        assert_eq!(classify(&expand(ua)), expected, "{ua}");
    }
}

#[test]
fn browsers_get_their_family() {
    let cases = [
        (Family::Chrome, "{windows} {chrome}"),
        (Family::Chrome, "{android} Chrome/131.0.0.0 Mobile Safari/537.36"),
        (Family::Chrome, "{iphone} CriOS/131.0.6778.73 Mobile/15E148 Safari/604.1"),
        (Family::Chrome, "Mozilla/5.0 (X11; Linux i686) {webkit} Ubuntu Chromium/131.0 {chrome}"),
        (Family::Edge, "{windows} {chrome} Edg/131.0.0.0"),
        (Family::Firefox, "{gecko} Firefox/133.0"),
        (Family::Firefox, "{gecko} Exampleos/4.2 (otter) Firefox/3.6.8 (.NET CLR 3.5.1)"),
        (Family::Firefox, "Mozilla/5.0 (Android 14; Mobile; rv:133.0) Gecko/133.0 Firefox/133.0"),
        (Family::Safari, "{mac} Version/18.2 Safari/605.1.15"),
        (Family::Safari, "{iphone} Version/18.2 Mobile/15E148 Safari/604.1"),
        (Family::Opera, "{windows} {chrome} OPR/116.0.0.0 (Edition beta)"),
        (Family::Opera, "Opera/9.80 (Android; Opera Mini/70.0/191.300; U; sw) Presto/2.12.423"),
        (Family::Opera, "Example-X1/2 (Opera Mini/4.5; U; en)"),
        (Family::Firefox, "Mozilla/5.0+(Windows+NT+10.0;+rv:133.0)+Gecko/20100101+Firefox/133.0"),
        (Family::InternetExplorer, "Mozilla/4.0 (compatible; MSIE 6.0; Windows CE; IEMobile 7.11) Carrier/1.0"),
        (Family::Other, "{windows} Chrome/131.0.0.0 ExampleBrowser/2.0 ExampleCore/5 Safari/537.36"),
        (Family::Samsung, "{android} SamsungBrowser/27.0 {chrome}"),
        (Family::InternetExplorer, "Mozilla/5.0 (Windows NT 10.0; Trident/7.0; rv:11.0) like Gecko"),
        (Family::InternetExplorer, "Mozilla/4.0 (compatible; MSIE 8.0; Windows NT 6.1; Some Toolbar; .NET4.0E)"),
        (Family::Other, "{windows} {chrome} Vivaldi/7.0"),
        (Family::Other, "{windows} {chrome} ExampleBrowser/2.0"),
        (Family::Other, "{gecko} Firefox/133.0 SeaMonkey/2.53"),
        (Family::Other, "Mozilla/5.0 (compatible; Konqueror/4.9; Linux) KHTML/4.9.5 (like Gecko)"),
        (Family::Other, "Mozilla/5.0 (PlayStation; PlayStation 5/9.00) {webkit} Version/17.0 Safari/605.1.15"),
        (Family::Other, "Lynx/2.9.2 libwww-FM/2.14"),
        (Family::Other, "Nokia2700/2.0 (09.98) Profile/MIDP-2.1 Configuration/CLDC-1.1"),
    ];
    for (family, ua) in cases {
        assert_all(Agent::Browser(family), &[ua]);
    }
}

#[test]
fn pages_inside_phone_apps_are_browsers() {
    assert_all(
        Agent::Browser(Family::WebView),
        &[
            "{iphone} Mobile/15E148",
            "{iphone} Mobile/15E148 [FBAN/FBIOS;FBAV/490.0;FBLC/en_GB]",
            "{iphone} Mobile/15E148 Example(inapp; search; iPhone16@3.0x) jp.net.example/4.1",
            "Mozilla/5.0 (Linux; Android 14; Pixel 8 Build/AP2A; wv) {webkit} Version/4.0 {chrome} Chat/9.1",
            "{android} Version/4.0 {chrome}",
            "{android} Version/4.0 {chrome} Photos 350.0 Android (33/13; CUBOT; P80)",
        ],
    );
}

#[test]
fn a_phone_may_have_bot_in_its_model_name() {
    assert_all(
        Agent::Browser(Family::Chrome),
        &[
            "Mozilla/5.0 (Linux; Android 11; CUBOT_X50) {webkit} {chrome}",
            "Mozilla/5.0 (Linux; Android 9; Mega Bot 5) {webkit} {chrome}",
            "Mozilla/5.0 (Linux; U; Android 7.0; es-es; IDbot7 Build/NRD90M) {webkit} {chrome}",
        ],
    );
}

#[test]
fn a_crawler_that_names_itself_is_no_browser() {
    assert_all(
        Agent::Crawler,
        &[
            "ExampleBot/1.0",
            "example-SPIDER",
            "Example Feed Reader/3.1",
            "ExampleBot/1.0 python-requests/2.32",
            "Mozilla/5.0 (compatible; Example/2.1)",
            "{windows} {chrome} examplebot",
            "{android} {chrome} (compatible; Example/1.0)",
            "{android} {chrome} Chrome-Lighthouse",
            "{iphone} Mobile/15E148 ExampleCrawler/0.3",
            "Mozilla/5.0 (Linux; Android 11; ExampleBot/2.0) {webkit} {chrome}",
            "Mozilla/5.0 (Linux; Android 11; Pixel 5; ExampleBot) {webkit} {chrome}",
            "Mozilla/5.0 (Linux; Android 11) ExampleBot",
        ],
    );
}

#[test]
fn an_address_marks_a_crawler() {
    assert_all(
        Agent::Crawler,
        &[
            "{android} {chrome} (+https://example.test/about)",
            "{android} {chrome} ops@example.test",
            "{android} {chrome} ops[at]example.test",
            "example.org/policy",
        ],
    );
    assert_all(Agent::Other, &["{android} {chrome} example.org", "{windows} {chrome} example.io"]);
}

#[test]
fn libraries_and_automated_browsers_are_tools() {
    assert_all(
        Agent::Tool,
        &[
            "curl/8.11.0",
            "Wget/1.25.0",
            "python-httpx/0.28.1",
            "Go-http-client/1.1",
            "Java/21.0.5",
            "node",
            "node-fetch/1.0 (+https://example.test/node-fetch)",
            "{windows} HeadlessChrome/131.0.0.0 Safari/537.36",
            "{mac} PhantomJS/2.1.1 Safari/538.1",
            "Mozilla/5.0 (Windows NT 10.0; Microsoft Windows 10.0.22631; en-US) PowerShell/7.4.6",
        ],
    );
}

#[test]
fn apps_and_poor_imitations_are_other() {
    assert_all(
        Agent::Other,
        &[
            "Weather/7 CFNetwork/1568.200 Darwin/24.1.0",
            "Dalvik/2.1.0 (Linux; U; Android 14; Pixel 8 Build/AP2A)",
            "Bottles/51.0",
            "{mac} Notes/4.0 Chrome/130.0.0.0 Electron/33.0.0 Safari/537.36",
            "{windows} {chrome} Example/1.0",
            "{windows} {chrome} (Example)",
            "{gecko} Firefox/133.0 Example",
            "{gecko} Thunderbird/128.5",
            "Example/1.0 {windows} {chrome}",
            "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko; Example) {chrome}",
            "Mozilla/5.0",
            "Mozilla/5.0 (Windows NT 10.0; Win64; x64)",
            "{chrome}",
            "Opera/9.80",
            "ブラウザ",
        ],
    );
}

#[test]
fn an_app_may_name_its_makers_site_and_its_library() {
    for (ua, runs) in [
        ("Shop/4.1 (org.example.shop; Android 14) okhttp/4.12.0", Some(App::Mobile)),
        ("Example.com/7 CFNetwork/1568.200 Darwin/24.1.0", Some(App::Mobile)),
        ("Newsfeed/2 (iPad; iOS 18.1)", Some(App::Mobile)),
        ("Example Player/2.0", Some(App::Elsewhere)),
        ("Notes/4.0 (Windows 11)", Some(App::Elsewhere)),
        ("Shop/4.1 (iPhone; +https://example.test)", None),
        ("ExamplePodcasts/1.0 (+https://example.test)", None),
        ("Studios/1.0", None),
    ] {
        assert_eq!((classify(ua), app(ua)), (Agent::Other, runs), "{ua}");
    }
}

#[test]
fn naming_a_phone_or_a_podcast_excuses_no_tool_and_no_crawler() {
    assert_all(Agent::Tool, &["okhttp/4.12.0", "Wget/1.21 (linux-android)", "Shop/1 (Android 14) Selenium"]);
    assert_all(
        Agent::Crawler,
        &["PodcastBot/1.0", "Example Crawler (iPhone)", "Example/1.0 (compatible; Android; +https://example.test)"],
    );
}

#[test]
fn a_missing_agent_is_empty() {
    assert_all(Agent::Empty, &["", " \t", "-"]);
}

#[test]
fn an_agent_cut_anywhere_gets_a_verdict() {
    let ua = expand("Mozilla/5.0 (Linux; Android 9; é bot (5)) {webkit} {chrome} [a@b.c] x.com");
    for (cut, _) in ua.char_indices() {
        classify(&ua[..cut]);
        classify(&ua[cut..]);
    }
}

/// Work that grew with the square of the length would not finish.
#[test]
fn a_huge_repetitive_agent_gets_a_verdict() {
    for unit in ["(", ")", "[", ";", "@", "@a", "bot ", ".com", "Safari ", "a"] {
        for opening in ["", "Mozilla/5.0 (Linux; Android 9; ", "{android} "] {
            classify(&(expand(opening) + &unit.repeat(200_000)));
        }
    }
}
