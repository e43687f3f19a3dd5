use fastrand::Rng;
use whorl_rules::Facts;
use whorl_schemas::Action;

use crate::{assert_tables, at, hits, parse, rule, visitor};

const TRUE: &str = r#"
url_decode(http.request.uri.query) eq "q=~/"
url_decode("a+%2B%2541%zz%4") eq "a +%41%zz%4"
url_decode("%2541%25%34%31%2B", "r") eq "AA "
url_decode("%u00e9%uD83D%uDE00%uD83D", "u") eq "é😀%uD83D" and url_decode("%u00e9") eq "%u00e9"
url_decode("%25u0041", "ur") eq "A"
upper(url_decode(lower(http.request.uri))) eq "/A/B.TAR.GZ?Q=~/"
concat(http.request.method, " ", http.host, 2, http.request.headers["none"][0]) eq "POST www.example.com2"
any(concat(http.request.headers.names[*], ":")[*] eq "cookie:")
len(concat(http.request.headers["accept"], http.request.cookies["b"], http.request.cookies["none"])) eq 3
substring(http.host, 4, 11) eq "example" and substring(http.host, -3) eq "com" and substring(http.host, 0, -12) eq "www"
substring(http.host, 9, 2) eq "" and substring(http.host, -99, 99) eq "www.example.com"
remove_bytes(http.host, "w\x2e") eq "examplecom"
remove_query_args("a=1&b=2&a&ab=3&c", "a", "c") eq "b=2&ab=3"
decode_base64("Pz8/YQ==") eq "???a" and decode_base64("Pz8_ YR") eq "???a"
encode_base64("???a") eq "Pz8/YQ" and encode_base64("???a", "up") eq "Pz8_YQ=="
encode_base64(sha256(http.request.method), "p") eq "mu5rG832F9jjm7HytiTGjqM9651I4DZK6t7YNtPQApM="
cidr(ip.src, 24, 48) eq 192.0.2.0 and cidr6(ip.src, 8) eq 192.0.2.7
to_string(ip.src) eq "192.0.2.7" and to_string(cf.bot_management.score) eq "12" and to_string(ssl) eq "true"
join(to_string(cf.bot_management.detection_ids[*]), "+") eq "3+7"
join(lower(http.request.headers.names[*]), ",") eq "accept,cookie,accept,cookie"
split(http.host, ".", 2)[1] eq "example.com" and len(split("a,,b,", ",", 9)) eq 4
any(upper(split(http.cookie, "; ", 9)[*])[*] eq "B=2")
has_key(http.request.headers, "ACCEPT") and has_key(http.request.cookies, "b") and has_key(http.request.uri.args, "%71")
has_key(http.request.headers, http.request.headers.names[3])
has_value(cf.bot_management.detection_ids, 7) and has_value(http.request.headers["accept"], "*/*")
has_key(http.request.headers, "origin") eq false
regex_replace(http.host, r"(w+)\.(e)", "${2}$$${1}") eq "e$wwwxample.com"
regex_replace(http.host, "w", "") eq "ww.example.com" and regex_replace(http.host, "^x", "y") eq "www.example.com"
wildcard_replace(http.host, "W*.*", "${2}/${1}") eq "example.com/ww"
wildcard_replace(http.host, "W*", "x", "s") eq "www.example.com"
"#;

const FALSE: &str = r#"
url_decode(http.request.headers["none"][0]) ne "a"
decode_base64(http.host) ne ""
has_value(http.request.headers.names, "ACCEPT")
has_key(http.request.cookies, "B")
split(http.host, ".", 9)[3] ne ""
join(http.request.cookies["none"], ",") eq ""
"#;

fn with_body(body: &[u8]) -> Facts<'_> {
    let mut facts = visitor();
    facts.request.body = Some(body);
    facts
}

#[test]
fn functions_give_the_right_answer_without_allocating() {
    assert_tables(TRUE, FALSE, &visitor());
}

#[test]
fn json_is_searched_by_keys_and_indexes() {
    let body =
        br#" {"skip": ["}", {"n": 1}, "\"\\"], "n": -7, "f": 2.0, "a": [0, {"b": "x\n\u00e9\ud83d\ude00"}], "e": ""}"#;
    let true_ones = r#"
lookup_json_integer(http.request.body.raw, "n") eq -7 and lookup_json_integer(http.request.body.raw, "a", 0) eq 0
lookup_json_string(http.request.body.raw, "a", 1, "b") eq "x\x0aé😀"
lookup_json_string(http.request.body.raw, "skip", 2) eq "\"\\" and lookup_json_string(http.request.body.raw, "e") eq ""
"#;
    let false_ones = r#"
lookup_json_integer(http.request.body.raw, "f") ne 0
lookup_json_string(http.request.body.raw, "n") ne ""
lookup_json_integer(http.request.body.raw, "a", 2) ne 0
lookup_json_string(http.request.body.raw, 0) ne ""
lookup_json_string(http.request.body.raw, "b") ne ""
"#;
    assert_tables(true_ones, false_ones, &with_body(body));
}

#[test]
fn padding_and_escapes_hide_nothing() {
    let json = r#"lookup_json_string(http.request.body.raw, "role") eq "admin""#;
    for (when, body) in [
        (json, r#"{"role": "user", "r\u006fle": "\u0061dmin"}"#.into()),
        (json, format!(r#"{{"a": {}{}, "role": "admin"}}"#, "[".repeat(50_000), "]".repeat(50_000))),
        (json, format!(r#"{{"a": "\ud800", "role": "admin", "cut": "{}"#, "x".repeat(100_000))),
        (r#"url_decode(http.request.body.raw, "r") eq "<""#, format!("%{}3c", "25".repeat(60_000))),
        (r#"decode_base64(http.request.body.raw) contains "???a""#, "AAAA\n".repeat(20_000) + "Pz8/YQ"),
    ] {
        assert!(hits(when, &with_body(body.as_bytes())), "{body:.60}");
    }
    let query = "a=1&".repeat(15_000) + "debug=1";
    let mut facts = visitor();
    facts.request.query = Some(&query);
    assert!(hits(r#"has_key(http.request.uri.args, "debug")"#, &facts));
}

#[test]
fn decoding_recursively_agrees_with_decoding_again_and_again() {
    let mut rng = Rng::with_seed(4);
    let repeated = (0..12).fold("http.request.body.raw".to_owned(), |inner, _| format!("url_decode({inner}, \"u\")"));
    let when = format!("has_value(split({repeated}, \"x\", 1), url_decode(http.request.body.raw, \"ur\"))");
    let rules = parse(&rule("a", &when, "block", ""));
    for _ in 0..5000 {
        let pieces = ["%", "%", "25", "2", "5", "3", "B", "+", "u00", "%u0025", "%32"];
        let body: String = (0..rng.usize(..10)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        assert_eq!(rules.decide(&with_body(body.as_bytes()), at(0)).action, Action::Block, "{body}");
    }
}

#[test]
fn a_signed_link_is_valid_until_it_expires_or_is_changed() {
    // Python's hmac module made these.
    let escaped = "verify=1799999990-%2BSJDtVLjUsNmwZ6X%2BhZuAJ9AuFcUKp0C1BYlFaOfHFo%3D";
    let url_safe = "verify=1799999990--SJDtVLjUsNmwZ6X-hZuAJ9AuFcUKp0C1BYlFaOfHFo";
    for (path, query, arguments, expected) in [
        ("/file.zip", escaped, "10, http.request.timestamp.sec, 8", true),
        ("/file.zip", url_safe, "10, http.request.timestamp.sec, 8, \"s\"", true),
        ("/file.zip", escaped, "9, http.request.timestamp.sec, 8", false),
        ("/file.zip", escaped, "10, http.request.timestamp.sec", false),
        ("/file.zip", escaped, "10, http.request.timestamp.sec, 99", false),
        ("/file.zap", escaped, "10, http.request.timestamp.sec, 8", false),
        ("/file.zip", &escaped.replace("990-", "999-"), "10, http.request.timestamp.sec, 8", false),
        ("/file.zip", "verify=1799999990-", "10, http.request.timestamp.sec, 8", false),
    ] {
        let mut facts = visitor();
        facts.request.path = Some(path);
        facts.request.query = Some(query);
        let when = format!("is_timed_hmac_valid_v0(\"key\", http.request.uri, {arguments})");
        assert_eq!(hits(&when, &facts), expected, "{when} on {path}?{query}");
    }
}

#[test]
fn a_rate_limit_counts_by_a_function_and_keeps_its_counts_over_a_reload() {
    let file = rule("a", "true", "rate_limit", "limit = 1\nperiod = 9\nby = 'cidr(ip.src, 24, 48)'");
    let old = parse(&file);
    old.decide(&visitor(), at(0));
    let mut rules = parse(&file);
    rules.keep_counts_of(&old);
    for (address, action) in [("192.0.2.200", Action::RateLimit), ("192.0.3.7", Action::Allow)] {
        let mut facts = visitor();
        facts.request.ip = address.parse().ok();
        assert_eq!(rules.decide(&facts, at(0)).action, action);
    }
}
