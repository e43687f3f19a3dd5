//! Known bots, and the addresses and names by which they are verified.

use std::fs;
use std::process::Command;
use std::time::Duration;

use whorl_scorer::internal::networks_in;
use whorl_scorer::{Dns, Error, Options, Request, Scorer};
use whorl_testbed::{Process, free_dns_port, wait_for};

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq)]
enum Outcome {
    Verified,
    Impostor,
    Unchecked,
}

fn outcome(scorer: &mut Scorer, ua: &str, ip: &str) -> Outcome {
    let mut request = Request::default();
    request.ua = Some(ua);
    request.ip = ip.parse().ok();
    scorer.wait_for_dns(&request);
    let verdict = scorer.score(&request);
    assert!(verdict.bot_name().is_some(), "{ua} is no known bot");
    match verdict.detections().any(|id| id == 4) {
        true => Outcome::Impostor,
        false if verdict.is_verified_bot() => Outcome::Verified,
        false => Outcome::Unchecked,
    }
}

fn scorer_with(bots: &str, dns: Dns) -> Result<Scorer, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bots).unwrap();
    let mut options = Options::default();
    options.bots = Some(file.path().into());
    options.dns = dns;
    Scorer::open(options)
}

#[test]
fn each_bot_is_held_to_the_names_that_its_operator_gives_it() {
    // The agent, the name of its address, and whether that name leads back.
    let cases = [
        ("Googlebot/2.1", "crawl-1.googlebot.com", true, Outcome::Verified),
        ("Googlebot/2.1", "geo-crawl-1.geo.googlebot.com", true, Outcome::Verified),
        ("Googlebot/2.1", "crawl-2.googlebot.com", false, Outcome::Impostor),
        ("Googlebot/2.1", "google-proxy-1.google.com", true, Outcome::Impostor),
        ("Googlebot/2.1", "1.bc.googleusercontent.com", true, Outcome::Impostor),
        ("GoogleOther", "google-proxy-2.google.com", true, Outcome::Impostor),
        ("AdsBot-Google", "rate-limited-proxy-1.google.com", true, Outcome::Verified),
        ("AdsBot-Google", "google-proxy-3.google.com", true, Outcome::Impostor),
        ("AdsBot-Google", "rate-limited-proxy-1.sites.google.com", true, Outcome::Impostor),
        ("Amazonbot/0.1", "ec2-1.compute-1.amazonaws.com", true, Outcome::Unchecked),
        ("Pinterestbot/1.0", "crawl-1.pinterestcrawler.com", true, Outcome::Verified),
        ("Pinterest/0.2 (+https://www.pinterest.com/bot.html)", "crawl-1.pinterest.com", true, Outcome::Verified),
        ("Pinterestbot/1.0", "crawl-2.pinterestcrawler.com", false, Outcome::Unchecked),
        ("Pinterestbot/1.0", "a.example.com", true, Outcome::Impostor),
        ("Baiduspider/2.0", "baiduspider-1.crawl.baidu.com", false, Outcome::Unchecked),
        ("facebookexternalhit/1.1", "fwdproxy-a-1.fbsv.net", true, Outcome::Verified),
        ("facebookexternalhit/1.1", "b.example.com", true, Outcome::Unchecked),
        // This one is given a list below.
        ("CCBot/2.0", "c.example.com", true, Outcome::Impostor),
    ];
    let port = free_dns_port();
    let mut dnsmasq = Command::new("/usr/sbin/dnsmasq");
    dnsmasq.args(["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--bind-interfaces"]);
    dnsmasq.args(["--listen-address=127.0.0.1", &format!("--port={port}"), "--local=/com/net/in-addr.arpa/"]);
    dnsmasq.args(cases.iter().enumerate().map(|(index, (_, name, leads_back, _))| match leads_back {
        true => format!("--host-record={name},192.0.2.{index}"),
        false => format!("--ptr-record={index}.2.0.192.in-addr.arpa,{name}"),
    }));
    let server = Process::spawn("dnsmasq", dnsmasq);
    wait_for("dnsmasq", PATIENCE, || server.log().contains("started").then_some(()));

    let dns = Dns::Server(([127, 0, 0, 1], port).into());
    let mut scorer = scorer_with("bot = [{ name = 'CCBot', addresses = ['198.51.100.0/24'] }]", dns).unwrap();
    for (index, (ua, name, _, expected)) in cases.into_iter().enumerate() {
        assert_eq!(outcome(&mut scorer, ua, &format!("192.0.2.{index}")), expected, "{ua} from {name}");
    }
}

#[test]
fn a_list_verifies_a_bot_and_spares_its_namesakes_on_peoples_devices() {
    let names = ["DuckDuckBot", "facebookexternalhit", "UptimeRobot", "Stripe", "Claude-User", "Amazonbot"];
    let file = names.map(|name| format!("[[bot]]\nname = '{name}'\naddresses = ['192.0.2.1']\n")).concat();
    let mut scorer = scorer_with(&file, Dns::Off).unwrap();
    for (ua, from_elsewhere) in [
        ("DuckDuckBot/1.1; (+http://duckduckgo.com/duckduckbot.html)", Outcome::Impostor),
        ("facebookexternalhit/1.1 (+http://www.facebook.com/externalhit_uatext.php)", Outcome::Impostor),
        ("Mozilla/5.0+(compatible; UptimeRobot/2.0; http://www.uptimerobot.com/)", Outcome::Impostor),
        ("Stripe/1.0 (+https://stripe.com/docs/webhooks)", Outcome::Impostor),
        ("Mozilla/5.0 (compatible; Claude-User/1.0; +claude-user@anthropic.com)", Outcome::Impostor),
        ("Mozilla/5.0 (compatible; Amazonbot/0.1; +https://developer.amazon.com/support/amazonbot)", Outcome::Impostor),
        ("Claude-User (claude-code/2.1.300; +https://support.anthropic.com/)", Outcome::Unchecked),
        ("Safari/601.2.4 facebookexternalhit/1.1 Facebot Twitterbot/1.0", Outcome::Unchecked),
    ] {
        assert_eq!(outcome(&mut scorer, ua, "192.0.2.1"), Outcome::Verified, "{ua}");
        assert_eq!(outcome(&mut scorer, ua, "192.0.2.2"), from_elsewhere, "{ua}");
    }
}

#[test]
fn each_operators_layout_of_a_list_is_read() {
    for layout in [
        // Google, Bing, Apple, OpenAI, Anthropic, Perplexity, DuckDuckGo and others.
        r#"{"creationTime":"2026-10-14T14:46:02.000000","prefixes":[{"ipv4Prefix":"192.0.2.1/32"},{"ipv6Prefix":"2001:db8::1/128"}]}"#,
        // Common Crawl.
        r#"{"synctoken":"1","notes":"see /faq#dns","prefixes":[{"ipv6Prefix":"2001:db8::1/128"},{"ipv4Prefix":"192.0.2.1/32"}]}"#,
        // Stripe.
        "{\n  \"WEBHOOKS\": [\n    \"192.0.2.1\",\n    \"2001:db8::1\"\n  ]\n}",
        // UptimeRobot and Pingdom.
        "192.0.2.1\r\n2001:db8::1\r\n",
        // Meta's geofeed (RFC 8805).
        "# prefix,country,region,city,\n192.0.2.1/32,US,US-OR,Prineville,\n2001:db8::1/128,SE,SE-BD,Luleå,\n",
        // Amazon.
        r#"<html><p>You are 198.51.100.1</p><code>{"prefixes": [{"ipv4Prefix": "192.0.2.1"}, {"ipv6Prefix": "2001:db8::1"}]}"#,
        "<html><pre>[{&quot;ip_prefix&quot;: &quot;192.0.2.1/32&quot;},\n{&#34;ipv6_prefix&#34;: &#34;2001:db8::1&#34;}]",
    ] {
        let networks: Vec<_> = networks_in(layout).unwrap().iter().map(ToString::to_string).collect();
        assert_eq!(networks, ["192.0.2.1/32", "2001:db8::1/128"], "{layout}");
    }
    assert_eq!(networks_in("<p>No ipv4Prefix for you, 192.0.2.1, sorry"), Err("it is a web page"));
}

#[test]
fn a_mistake_in_a_file_of_bots_is_named() {
    for (entry, expected) in [
        ("dns = ['com']", "neither a domain"),
        ("dns = ['crawl-*.com']", "nor a mask"),
        ("dns_gaps = 'some'", "`reverse` or `forward`"),
        ("device_agents = ['']", "three characters"),
        ("signature_agent = 'https://bot.example'", "needs `keys` or `keys_file`"),
        ("signature_agent = 'bot.example'", "not an https URL"),
        ("keys = [{ kty = 'OKP', crv = 'Ed25519', x = 'AAAA' }]", "3 bytes, not 32"),
        ("keys_file = 'no-such-keys.json'", "no-such-keys.json"),
    ] {
        let error = scorer_with(&format!("[[bot]]\nname = 'Ours'\n{entry}"), Dns::Off).unwrap_err().to_string();
        assert!(error.contains(expected), "{entry}: {error}");
    }
}
