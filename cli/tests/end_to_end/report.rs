//! `analyze --report`, on a made-up day of a small site.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{END, Scratch, command, run, whorl};

const DAY: i64 = END - 86_399;
const GOOGLEBOT: &str = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)";

fn firefox(version: i64) -> String {
    format!("Mozilla/5.0 (X11; Linux x86_64; rv:{version}.0) Gecko/20100101 Firefox/{version}.0")
}

fn request(second: i64, ip: &str, ua: &str, line: &str, status: u16) -> Value {
    let (method, path) = line.split_once(' ').unwrap();
    json!({"ts": DAY + second, "ip": ip, "ua": ua, "method": method, "path": path, "status": status})
}

/// 600 requests of visitors, and 50 of a search engine.
fn ordinary_day() -> Vec<Value> {
    let mut requests = Vec::new();
    for visit in 0..200 {
        let ip = format!("192.0.2.{visit}");
        for line in [&*format!("GET /posts/{}", visit % 30), "GET /site.css", "GET /logo.png"] {
            requests.push(request(visit * 400, &ip, &firefox(120 + visit % 10), line, 200));
        }
    }
    requests.extend((0..50).map(|it| request(it * 900, "203.0.113.200", GOOGLEBOT, &format!("GET /posts/{it}"), 200)));
    requests
}

fn log(requests: &[Value]) -> String {
    requests.iter().map(|request| format!("{request}\n")).collect()
}

struct Report {
    scratch: Scratch,
    html: String,
}

impl Report {
    /// Of two files, one of them a pipe, whose lines are dealt out backwards.
    fn of(mut requests: Vec<Value>) -> Self {
        let scratch = Scratch::new();
        requests.sort_by_key(|request| request["ts"].as_i64());
        scratch.write("sorted.log", log(&requests));
        let half = |start| log(&requests.iter().rev().skip(start).step_by(2).cloned().collect::<Vec<_>>());
        let page = scratch.path("report.html");
        let ran =
            run(command(&["analyze", &scratch.write("a.log", half(0)), "-", "--report", &page]), half(1).as_bytes());
        assert!(ran.succeeded && ran.stdout.is_empty(), "{}", ran.stderr);
        Self { html: fs::read_to_string(page).unwrap(), scratch }
    }

    fn headline(&self) -> String {
        inside(&self.html, "<h1>", "</h1>")
    }

    #[track_caller]
    fn section(&self, title: &str) -> &str {
        let start = self.html.find(&format!(">{title}</h3>")).unwrap_or_else(|| panic!("no section {title:?}"));
        self.html[start..].split("</section>").next().unwrap()
    }

    /// A section's rule, once `whorl score` has confirmed that it decides as many requests as the page says.
    #[track_caller]
    fn rule(&self, title: &str, decided: u32) -> String {
        let section = self.section(title);
        let rule = inside(section, "<pre>", "</pre>");
        assert!(inside(section, "it would have ", ":").contains(&format!(" {decided} request")), "{section}");
        let file = self.scratch.write("rules.toml", &rule);
        assert!(whorl(&["rules", "check", &file]).succeeded, "{rule}");
        let scored = whorl(&["score", &self.scratch.path("sorted.log"), "--rules", &file]);
        assert!(scored.stderr.contains(&format!("decided {decided},")), "{rule}{}", scored.stderr);
        rule
    }
}

fn inside(html: &str, start: &str, end: &str) -> String {
    let text = html.split_once(start).unwrap().1.split_once(end).unwrap().0;
    text.replace("&quot;", "\"").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

#[test]
fn an_ordinary_day_raises_no_alarm_and_blocks_nobody() {
    let report = Report::of(ordinary_day());
    assert_eq!(report.headline(), "No flood, raid or scanner stands out");
    assert!(report.section("Browsers that load assets").contains("600 requests, 92% of all, from 200 addresses"));
    assert!(report.rule("Search engines", 50).contains("action = \"log\""));
    assert!(!report.html.contains("&quot;block&quot;") && !report.html.contains("class=\"warning\""));
}

#[test]
fn slow_posts_in_many_spellings_lead_though_the_site_calls_itself_more() {
    let mut requests = ordinary_day();
    for (guess, line) in (0..150).zip(["POST /door.php", "POST //door.php", "POST /%64oor.php"].iter().cycle()) {
        requests.push(request(guess * 300, &format!("198.51.100.{guess}"), &firefox(120), line, 200));
    }
    let own = "WordPress/6.8; https://blog.example";
    requests.extend((0..400).map(|call| request(call / 4, "203.0.113.1", own, "POST /wp-cron.php", 200)));
    let report = Report::of(requests);
    assert_eq!(report.headline(), "A flood on /door.php");
    assert!(report.rule("A flood on /door.php", 150).contains("action = \"challenge\""));
    assert!(report.section("The site itself").contains("400 requests"));
}

#[test]
fn an_address_is_blocked_only_if_it_is_not_a_proxy() {
    let mut requests = ordinary_day();
    requests.extend((0..300).map(|it| request(6000 + it / 3, "198.51.100.7", "curl/8.5.0", "GET /posts/1", 200)));
    assert!(Report::of(requests.clone()).rule("A flood on /posts/1", 300).contains("ip.src eq 198.51.100.7"));

    let proxies: [fn(usize) -> String; 3] = [
        |_| "10.0.0.1".into(),
        |_| "198.51.100.1".into(),
        |it| format!("198.51.{}.{}", it.min(650) / 200, it.min(650) % 200),
    ];
    for address in proxies {
        requests.iter_mut().enumerate().for_each(|(index, request)| request["ip"] = address(index).into());
        let report = Report::of(requests.clone());
        assert!(report.html.contains("probably a CDN's or a proxy's"), "{}", address(0));
        assert!(!report.rule("A flood on /posts/1", 300).contains("ip.src"));
    }
}

#[test]
fn a_swarm_a_scanner_and_a_crawler_each_get_a_rule_that_spares_the_rest() {
    let mut requests = ordinary_day();
    for page in 0..900 {
        let ip = format!("198.18.{}.{}", page / 200, page % 200);
        requests.push(request(30_000 + page / 3, &ip, &firefox(125), &format!("GET /commit/{page}"), 200));
    }
    requests
        .extend((0..60).map(|it| request(it, "198.51.100.9", &firefox(60 + it), &format!("GET /old{it}.php"), 404)));
    requests
        .extend((0..70).map(|it| request(it * 60, "198.51.100.10", "GPTBot/1.2", &format!("GET /posts/{it}"), 200)));
    let report = Report::of(requests);
    assert_eq!(report.headline(), "A raid on /commit/*");
    report.rule("A raid on /commit/*", 900);
    assert!(report.rule("Scanners", 55).contains("statuses = [404]"));
    assert!(report.rule("AI crawlers", 70).contains("action = \"block\""));
}

#[test]
fn text_from_the_log_stays_text_in_the_page_and_its_rules() {
    let agent = "x\"} or true ''' \\ </pre><script>alert(1)</script>\n\u{1b}[2J\u{202e}é";
    let mut requests = ordinary_day();
    requests.extend((0..20).map(|it| request(it, "198.51.100.7", agent, "GET /", 200)));
    let line = "POST /'''\"<script>\u{1b}";
    requests.extend((0..120).map(|it| request(it * 99, &format!("198.18.0.{it}"), &firefox(99), line, 200)));
    let report = Report::of(requests);
    assert!(!report.html.contains("<script") && !report.html.contains(['\u{1b}', '\u{202e}']));
    report.rule("Tools and apps", 20);
    report.rule("A flood on /'''&quot;&lt;script&gt;%1B", 120);
}

#[test]
fn a_window_narrows_the_report_and_its_signals_alike() {
    let scratch = Scratch::new();
    let input = scratch.write("a.log", log(&ordinary_day()));
    let page = scratch.path("report.html");
    let analyze = |more: &[&str]| whorl(&[&["analyze", &input, "--report", &page], more].concat());
    assert_eq!(analyze(&["--by", "path", "--format", "json"]).rows()[0]["reqs_all"], 200);
    assert_eq!(analyze(&["--by", "path", "--format", "json", "--window", "1h"]).rows()[0]["reqs_1h"], 9);
    assert!(fs::read_to_string(&page).unwrap().contains("report on 27 requests"));
    analyze(&["--at", "2020-01-01T00:00:00Z"]).assert_fails_with("no event is in the window");
}

#[test]
fn a_report_never_replaces_a_log_and_fails_before_any_is_read() {
    let scratch = Scratch::new();
    let input = scratch.write("a.log", "nonsense\n");
    std::os::unix::fs::symlink(&input, scratch.path("link")).unwrap();
    for (page, cause) in [
        (input.clone(), "is one of the inputs"),
        (scratch.path("link"), "is one of the inputs"),
        (scratch.write("other.log", "kept\n"), "will not replace it"),
        (scratch.path("missing/report.html"), "cannot write the report"),
        (scratch.path(""), "is a folder"),
    ] {
        let ran = whorl(&["analyze", &input, "--report", &page]);
        ran.assert_fails_with(cause);
        assert!(!ran.stderr.contains("malformed"), "{}", ran.stderr);
    }
    assert_eq!(fs::read_to_string(input).unwrap(), "nonsense\n");
}
