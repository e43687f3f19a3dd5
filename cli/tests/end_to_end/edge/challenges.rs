//! Challenges and passes, as a client that keeps cookies by hand meets them. The arena has real browsers do the same.

use super::{Edge, Reply};

const CROSS_SITE: [&str; 2] = ["-HSec-Fetch-Site: cross-site", "-HReferer: https://search.example/?q=a"];

fn attribute(page: &Reply, name: &str) -> String {
    let rest = page.body.split_once(&format!("data-{name}=\"")).unwrap_or_else(|| panic!("{page:?}")).1;
    rest.split('"')
        .next()
        .unwrap()
        .replace("&quot;", "\"")
        .replace("&lt;", "<")
        .replace("&gt;", ">")
        .replace("&amp;", "&")
}

/// The query that passes the challenge.
pub(super) fn solution(page: &Reply) -> String {
    let seed = blake3::Hash::from_hex(attribute(page, "seed")).unwrap();
    let bits: u32 = attribute(page, "bits").parse().unwrap();
    let solves = |counter: &u32| {
        let hash = blake3::Hasher::new().update(seed.as_bytes()).update(&counter.to_le_bytes()).finalize();
        u32::from_le_bytes(*hash.as_bytes().first_chunk().unwrap()).leading_zeros() >= bits
    };
    let counters = (0..).filter(solves).take(attribute(page, "count").parse().unwrap());
    let proof = counters.map(|counter| format!("{counter:x}")).collect::<Vec<_>>().join("-");
    format!("{}{}{proof}", attribute(page, "next"), if proof.is_empty() { "" } else { "." })
}

/// Those that it sets, as a client sends them back.
pub(super) fn cookies(reply: &Reply) -> String {
    let set = reply.headers["set-cookie"].as_array().into_iter().flatten();
    set.map(|cookie| cookie.as_str().unwrap().split(';').next().unwrap()).collect::<Vec<_>>().join("; ")
}

/// Passes the challenge at `/guarded` after another site's link. The origin must answer with what it was asked.
pub(super) fn assert_challenges(get: impl Fn(&str, &[&str]) -> Reply) -> Reply {
    let challenge = get("/guarded?a=1", &CROSS_SITE);
    assert_eq!((challenge.status, challenge.header("cache-control")), (403, "no-store"));
    assert!(challenge.header("content-security-policy").contains("sandbox"), "{challenge:?}");
    let unsolved = get(&format!("/guarded{}", attribute(&challenge, "next")), &["-b", &cookies(&challenge)]);
    assert!(!cookies(&unsolved).contains("whorl_clearance"), "{unsolved:?}");

    let passed = get(&format!("/guarded{}", solution(&challenge)), &["-b", &cookies(&challenge), CROSS_SITE[0]]);
    assert_eq!((passed.status, passed.header("location")), (302, "/guarded?a=1"));
    let all = format!("a=1; {}; b=2; {}", cookies(&challenge), cookies(&passed));
    let page = get("/guarded?a=1", &["-b", &all, CROSS_SITE[0]]);
    assert!(page.status == 200 && page.body.contains("a=1; b=2") && !page.body.contains("whorl_"), "{page:?}");
    page
}

fn earn_pass(edge: &Edge, path: &str, options: &[&str]) -> Reply {
    let challenge = edge.curl(path, options);
    edge.curl(&format!("{path}{}", solution(&challenge)), &[options, &["-b", &cookies(&challenge)]].concat())
}

#[test]
fn the_origin_learns_how_a_visitor_came_and_never_more_than_the_browser_vouches_for() {
    let edge = Edge::start(&[]);
    let headers = assert_challenges(|path, options| edge.curl(path, options)).echo()["headers"].take();
    assert_eq!([&headers["referer"], &headers["sec-fetch-site"]], ["https://search.example/?q=a", "cross-site"]);

    let own = ["-HSec-Fetch-Site: same-origin", "-HReferer: https://localhost/account"];
    let passed = cookies(&earn_pass(&edge, "/checked", &own));
    assert_eq!(
        edge.curl("/checked", &["-b", &passed, own[0]]).echo()["headers"]["referer"],
        "https://localhost/account"
    );
    let hijacked = edge.curl("/checked", &["-b", &passed, CROSS_SITE[0]]).echo()["headers"].take();
    assert!(hijacked["referer"].is_null() && hijacked["sec-fetch-site"] == "cross-site", "{hijacked}");

    let strangers = edge.curl("/checked", &own);
    let linked = edge.curl(&format!("/checked{}", solution(&strangers)), &["-b", "__Host-whorl_visit=1"]);
    let headers = edge.curl("/checked", &["-b", &cookies(&linked), own[0]]).echo()["headers"].take();
    assert!(headers["referer"].is_null() && headers["sec-fetch-site"] == "cross-site", "{headers}");
}

#[test]
fn a_form_is_refused_with_a_page_that_earns_the_pass() {
    let edge = Edge::start(&[]);
    let refused = edge.curl("/checked", &["-d", "a=b", CROSS_SITE[0]]);
    assert!(refused.status == 403 && refused.body.contains("Go back, and send it again"), "{refused:?}");
    let passed = edge.curl(&format!("/checked{}", solution(&refused)), &["-b", &cookies(&refused)]);
    assert!(
        passed.headers["location"].is_null() && passed.header("set-cookie").contains("SameSite=None"),
        "{passed:?}"
    );
    assert_eq!(edge.curl("/checked", &["-d", "a=b", "-b", &cookies(&passed)]).echo()["method"], "POST");
}

#[test]
fn no_redirect_leaves_the_site_and_a_query_stays_text() {
    let edge = Edge::start(&[]);
    for (path, location) in [
        ("//evil.example/checked", "/.//evil.example/checked"),
        ("/\\evil.example/checked", "/./\\evil.example/checked"),
    ] {
        assert_eq!(earn_pass(&edge, path, &[]).header("location"), location);
    }
    let page = edge.curl("/checked?a=&quot;'&b", &[]);
    assert!(
        attribute(&page, "next").starts_with("?a=") && page.body.contains("?a=&amp;quot;'&amp;b&amp;whorl_pass="),
        "{page:?}"
    );
}

#[test]
fn a_pass_outlasts_a_restart_an_address_and_a_host_but_not_another_agent_or_a_higher_level() {
    let mut edge = Edge::start(&[]);
    let passed = earn_pass(&edge, "/checked", &["-HHost: www.shop.example", "-HSec-Fetch-Dest: iframe"]);
    let cookie = passed.headers["set-cookie"].to_string();
    assert!(cookie.contains("Domain=shop.example; Secure; SameSite=None; Partitioned; HttpOnly"), "{cookie}");
    edge.service.restart();
    let status = |path, options: &[&str]| edge.curl(path, &[options, &["-b", &cookies(&passed)]].concat()).status;
    assert_eq!(status("/checked", &["-HHost: docs.shop.example", "-4", "--interface", "127.0.0.9"]), 200);
    assert_eq!(status("/checked", &["-HHost: bank.example"]), 403);
    assert_eq!(status("/checked", &["-HHost: www.shop.example", "-Aother"]), 403);
    assert_eq!(status("/guarded", &["-HHost: www.shop.example"]), 403);
}

#[test]
fn a_client_that_passing_does_not_help_is_told_so_and_does_not_loop() {
    let edge = Edge::start(&[]);
    let challenge = edge.curl("/checked", &[]);
    let without = edge.curl(&format!("/checked{}", solution(&challenge)), &[]);
    assert!(without.status == 403 && without.body.contains("needs cookies"), "{without:?}");

    let mut jar = String::new();
    for _ in 0..2 {
        jar = cookies(&edge.curl("/checked?whorl_pass=forged", &["-b", &format!("a=1; {jar}")]));
        assert!(!jar.contains("whorl_clearance"));
    }
    assert!(edge.curl("/checked", &["-b", &jar]).body.contains("the site keeps asking"));
}
