use whorl_rules::Rules;

use crate::rule;

#[track_caller]
fn refusal(file: &str) -> String {
    Rules::parse(file.as_bytes()).map(|rules| rules.len()).expect_err(file).to_string()
}

/// `§` marks where the mistake is.
#[track_caller]
fn assert_points_at(marked: &str, words: &str) {
    let (before, _) = marked.split_once('§').unwrap();
    let line = before.split('\n').count();
    let column = before.rsplit('\n').next().unwrap().chars().count() + 1;
    let plain = marked.replace('§', "");
    for file in [format!("\u{feff}{}", plain.replace('\n', "\r\n")), plain] {
        let message = refusal(&file);
        let is_right = message.starts_with(&format!("line {line}, column {column}: ")) && message.contains(words);
        assert!(is_right, "{marked}\n{message}");
    }
}

#[test]
fn each_mistake_has_its_line_a_caret_and_a_help() {
    let expected = r#"line 3, column 9: unknown field `http.hots`
  when = 'http.hots eq "a"'
          ^
  help: did you mean `http.host`?

line 4, column 10: unknown action `blokc`
  action = 'blokc'
           ^
  help: did you mean `block`?"#;
    assert_eq!(refusal(&rule("a", r#"http.hots eq "a""#, "blokc", "")), expected);
}

#[test]
fn a_mistake_in_an_expression_is_named_and_placed() {
    for (when, words) in [
        ("§", "expected a field, found the end"),
        ("§score lt 30", "did you mean `cf.bot_management.score`?"),
        ("ip.src in $§office", "unknown list `office`"),
        ("ip.src eq §192.0.2.0/24", "for a network"),
        ("ip.src in {§192.0.2.0/33}", "expected an address"),
        ("ip.src §not in {::1}", "put `not` before"),
        ("ip.src §contains \"1\"", "cannot be applied to an address"),
        ("reqs_1h in {§9..1}", "lower end first"),
        ("reqs_1h gt §\"9\"", "without quotes"),
        ("reqs_1h §= 9", "expected an operator"),
        ("true §AND true", "lower case"),
        ("(true§", "expected `)`"),
        ("http.host eq §“a”", "curly quote"),
        ("http.host eq \"a§”", "curly quote"),
        ("http.host eq §\"a", "never closed"),
        ("http.host eq \"é§\\d\"", "unknown escape"),
        ("http.host eq §\"a:443\"", "without its scheme, port"),
        ("http.host §contain \"a\"", "did you mean `contains`?"),
        ("http.host matches §\"(?=a)\"", "bad regular expression: look-around"),
        ("http.host matches §\"(a{999}){999}\"", "limit of 1048576 bytes"),
        ("http.host wildcard §\"**\"", "two stars"),
        ("§urldecode(http.host) eq \"a\"", "did you mean `url_decode`?"),
        ("url_decode(http.host, §\"x\") eq \"a\"", "unknown option `x`"),
        ("url_decode(§ip.src) eq \"a\"", "must be a string"),
        ("substring(http.host§) eq \"a\"", "as in substring("),
        ("sha256(http.host§, 1) eq \"a\"", "expected `)`"),
        ("cidr(ip.src, §33, 64) eq ::1", "from 1 to 32"),
        ("split(http.host, §\"\", 2)[0] eq \"a\"", "separator is empty"),
        ("split(http.host, \".\", §0)[0] eq \"a\"", "from 1 to 128"),
        ("§split(http.host, \".\", 2) eq \"a\"", "array"),
        ("join(§http.host, \",\") eq \"a\"", "an array of strings"),
        ("any(concat(http.request.headers.names[*], §http.host)[*] eq \"a\")", "expected a string"),
        ("has_key(§http.host, \"a\")", "expected a map"),
        ("has_value(cf.bot_management.detection_ids, §\"a\")", "must be a number"),
        ("regex_replace(http.host, \"(a)\", §\"${2}\") eq \"a\"", "no group 2"),
        ("is_timed_hmac_valid_v0(§\"\", http.host, 1, 1)", "key is empty"),
        ("http.request.cookies §eq \"a\"", "http.request.cookies[\"name\"][0]"),
        ("any(http.request.body.multipart.names[*] §eq \"a\")", "[*][0]"),
        ("ip.src.continent eq §\"Europe\"", "AF, AN"),
        ("§http.response.code eq 404", "before the origin answers"),
        ("§cf.tls_client_auth.cert_verified", "client certificates"),
        ("§cf.tls_client_extensions_sha1_le ne \"\"", "use cf.bot_management.ja4"),
        ("§cf.threat_score gt 10", "retired"),
        ("§is_jwt_valid(\"a\")", "no keys"),
        ("§tcp.dstport eq 80", "cf.edge.server_port"),
        ("ip.src in $§cf.open_proxies", "managed lists"),
        ("cf.bot_management.ja4 in {§\"t13d\"}", "36 characters, not 4"),
        ("cf.bot_management.ja3_hash eq §\"abc\"", "32 hex digits"),
        ("whorl.bot_category eq §\"ai_crawlers\"", "did you mean `ai_crawler`?"),
        ("§cf.bot_management.detection_ids eq 1", "array"),
        ("§cf.bot_management.detection_ids[*] eq 1", "needs `any`"),
    ] {
        assert_points_at(&format!("[[rule]]\nname = 'a'\naction = 'log'\nwhen = '{when}'"), words);
    }
}

#[test]
fn the_place_is_right_in_every_style_of_quoting() {
    for when in [
        r#""http.cookie eq \"\u00e9\U0001F600é\xe9\\\\\"\tor §nope""#,
        "'''\ntrue or\n  http.cookie eq \"\\\\\" or §nope\n'''",
        "\"\"\"\ntrue or \\\n\n   true or \\  \n  §nope\"\"\"",
    ] {
        assert_points_at(&format!("[[rule]]\nname = 'a'\naction = 'log'\nwhen = {when}"), "unknown field `nope`");
    }
}

#[test]
fn a_mistake_in_the_file_is_named_and_placed() {
    for (file, words) in [
        ("[[§rules]]", "did you mean `rule`?"),
        ("[§rule]", "two brackets"),
        ("§name = 'a'", "outside of any rule"),
        ("§[[rule]]\nname = 'a'\nwhen = 'true'", "no `action`"),
        ("[lists]\nbad = {§fille = 'a'}", "did you mean `file`?"),
        ("[lists]\nbad = §{}", "no `file` or `url`"),
        ("[lists]\nbad = [§{file = 'a'}]", "without brackets"),
        ("[lists]\nbad = {file = §1}", "takes a string"),
        ("[lists]\nbad = {file = '§https://a.example/'}", "write url"),
        ("[lists]\nbad = {file = 'a', url = §'https://a.example/'}", "not both"),
        ("[lists]\nbad = {file = 'a', refresh = §'1h'}", "when it changes"),
        ("[lists]\nbad = {url = '§ftp://a.example/'}", "https://"),
        ("[lists]\nbad = {url = 'https://a.example/a§ b'}", "no spaces"),
        ("[lists.bad]\nurl = 'https://a.example/'\nrefresh = §'0s'", "not a period"),
        ("[[rule]]\nname = §“a”", "curly quote"),
        ("[[rule]]\nname§\u{a0}= 'a'", "no-break"),
    ] {
        assert_points_at(file, words);
    }
    for (rest, words) in [
        ("§acton = 'log'", "did you mean `action`?"),
        ("action = 'log'\n[[rule]]\nname = §'a'\nwhen = 'true'\naction = 'log'", "also named `a`"),
        ("action = 'block'\n§limit = 5", "no meaning for the action `block`"),
        ("action = 'rate_limit'\nlimit = §0\nperiod = 1", "from 1 to"),
        ("action = 'rate_limit'\nlimit = 1\nperiod = §'1ms'", "not a period"),
        ("action = 'rate_limit'\nlimit = 1\nperiod = 1\nby = ['ip.src', '§ip.scr']", "did you mean `ip.src`?"),
        ("action = 'rate_limit'\nlimit = 1\nperiod = 1\nstatuses = [401, §40]", "from 100 to 599"),
        ("action = 'remove_header'\nheader = 'X§: 1'", "not a header's name"),
        ("action = 'remove_header'\nheader = '§Content-Length'", "may not change"),
        ("action = 'set_header'\nheader = 'X'\nvalue = \"1§\\r\\nY: 2\"", "printable ASCII"),
    ] {
        assert_points_at(&format!("[[rule]]\nname = 'a'\nwhen = 'true'\n{rest}"), words);
    }
}

#[test]
fn what_is_too_large_is_refused_in_a_short_message_that_names_the_limit() {
    let many = |count, when, action, more| (0..count).map(|n: u32| rule(&n.to_string(), when, action, more)).collect();
    let one = |when: String| rule("a", &when, "log", "");
    for (file, words) in [
        ("#".repeat(Rules::MAX_FILE_BYTES + 1), "the limit is 1048576"),
        (many(1001, "true", "log", ""), "1001 rules, and the limit is 1000"),
        (many(33, "true", "rate_limit", "limit = 1\nperiod = 1"), "32 rate limits"),
        (many(65, "true", "remove_header", "header = 'X'"), "64 header rules"),
        (many(1000, "nope", "log", ""), "stopped after 20 mistakes"),
        (one("(".repeat(500_000)), "more than 32 deep"),
        (one("!".repeat(500_000)), "more than 32 deep"),
        (one("lower(".repeat(100_000)), "more than 32 deep"),
        (one("url_decode(".repeat(50_000)), "more than 32 deep"),
        (one(format!("concat({}", "1, ".repeat(40))), "at most 32 arguments"),
        (one("encode_base64(".repeat(7) + "http.host)))))))"), "128 times as long"),
        (one("x".repeat(500_000)), "unknown field"),
        (one(format!("http.host ~ \"{}\"", "a".repeat(8193))), "the limit is 8192"),
        (one("http.host ~ \"a\" or ".repeat(1025) + "true"), "limit of 16777216 bytes"),
        (format!("rule = {}", "[".repeat(100_000)), "line 1"),
    ] {
        let message = refusal(&file);
        assert!(message.contains(words) && message.len() < 4000, "{words}: {message}");
    }
}

#[test]
fn a_mistake_in_a_reply_or_a_limits_scope_is_named_and_placed() {
    for (action, keys, words) in [
        ("redirect", "url = '§example.com'", "neither a URL nor a path"),
        ("redirect", "url = '§//example.com'", "no scheme"),
        ("redirect", "url = '§https://a@example.com'", "no valid host"),
        ("redirect", "url = '/§\\example.com'", "no backslash"),
        ("redirect", "url = '§/${1}'", "nothing fills in"),
        ("redirect", "url = '§concat(\"/\", http.host)'", "name the key `url_expression`"),
        ("redirect", "url_expression = '§https://example.com'", "name the key `url`"),
        ("redirect", "url_expression = '§ip.src'", "does not give one string"),
        ("redirect", "url_expression = 'concat(\"/\", §http.hots)'", "did you mean `http.host`?"),
        ("redirect", "url = '/'\nurl_expression = §'http.host'", "both"),
        ("redirect", "url = '/'\nstatus = §200", "write 301, 302"),
        ("redirect", "url = '/'\n§body = 'a'", "write action = \"respond\""),
        ("respond", "status = §302", "write action = \"redirect\""),
        ("respond", "status = §101", "from 200 to 599"),
        ("respond", "status = 204\nbody = '§a'", "has no body"),
        ("respond", &format!("status = 200\nbody = '§{}'", "a".repeat(8193)), "the limit is 8192"),
        ("respond", "status = 200\ncontent_type = '§json'", "not a media type"),
        ("respond", "status = 200\ncontent_type = \"a/b§\\r\\nA: b\"", "printable ASCII"),
        ("rate_limit", "limit = 1\nperiod = 1\nscope = §'global'", "write \"edge\" or \"fleet\""),
        ("rate_limit", "limit = 1\nperiod = 1\nover_limit = §'chalenge'", "did you mean `challenge`?"),
        ("rate_limit", "limit = 1\nperiod = 1\n§level = 'check'", "add over_limit"),
        ("block", "§scope = 'fleet'", "write action = \"rate_limit\""),
    ] {
        assert_points_at(&rule("a", "true", action, keys), words);
    }
}
