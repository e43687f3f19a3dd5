//! Places, connections, maps and bodies.

use whorl_rules::Facts;
use whorl_schemas::{Place, Sources};

use crate::{assert_tables, at, hits, parse, rule, visitor};

const TRUE: &str = r#"
ssl and cf.edge.client_tcp and not http.request.headers.truncated
cf.edge.server_port in {80 443} and cf.edge.server_ip eq 198.51.100.1 and cf.edge.client_port eq 50000
cf.tls_version eq "TLSv1.3" and cf.tls_cipher eq "AEAD-AES128-GCM-SHA256" and cf.tls_client_hello_length eq 508
cf.tls_client_random eq "//////////////////////////////////////////8="
cf.ray_id eq "00000000000000ab"
http.request.timestamp.sec eq 1800000000 and http.request.timestamp.msec eq 0
ip.src.continent eq "EU" and ip.geoip.continent in {"eu"} and ip.src.is_in_european_union
ip.src.city eq "Haarlem" and ip.src.region eq "North Holland" and ip.src.region_code eq "NH"
ip.src.subdivision_1_iso_code eq "NL-NH" and ip.geoip.subdivision_2_iso_code eq ""
ip.src.postal_code eq "2011" and ip.src.metro_code eq "7" and ip.src.timezone.name eq "Europe/Amsterdam"
ip.src.lat eq "52.38000" and ip.src.lon eq "-4.64000"
whorl.network.hosting and whorl.network.name wildcard "example*"
raw.http.request.uri.path.extension eq "GZ"
http.request.uri.args["q"][0] eq "a+b" and http.request.uri.args["q"][1] eq "café"
http.request.uri.args["admin"][0] eq "" and len(http.request.uri.args.names) eq 4
raw.http.request.uri.args["%61dmin"][0] eq "" and raw.http.request.uri.args.values[1] eq "caf%c3%a9"
any(http.request.uri.args.values[*] eq "x=y.") and any(http.request.uri.args.values[*] contains "%2e")
not len(http.request.uri.args["page"]) >= 0
len(http.request.headers["origin"]) eq 0
all(len(http.request.uri.args["q"][*])[*] in {3 9})
all(not http.request.uri.args.names[*] eq "page") and any(not (http.request.uri.args.names[*] eq "q"))
http.request.cookies["id"][0] eq "A%20" and http.request.cookies["id"][1] eq "b=c"
join(http.request.accepted_languages, " ") eq "nl de-CH en fr"
any(lower(http.request.headers.names[*])[*] contains "language")
any(starts_with(http.request.headers.names[*], "Accept")[*])
upper(http.request.headers.names[*])[0] eq "COOKIE"
http.request.body.raw eq "" and http.request.body.size eq 0
"#;

const FALSE: &str = r#"
ip.src.continent in {"AS" "T1"}
raw.http.request.uri.args["admin"][0] eq ""
http.request.uri.args["Q"][0] ne ""
any(http.request.uri.args["v"][*] contains "%79")
all(http.request.uri.args.names[*] eq "q")
all(http.request.cookies["none"][*] ne "x")
http.request.accepted_languages[4] ne ""
http.request.body.mime ne ""
len(http.request.body.form.names) ge 0
"#;

const MULTIPART: &str = "preamble\r\n--b 1\r\nContent-Disposition: form-data; name=\"role\"\r\n\r\nadmin\r\n--b 1x\r\n\
    --b 1\ncontent-disposition: form-data;\n name=file; filename=\"a;b.txt\"; filename*=UTF-8''%63.php\n\
    Content-Type: text/plain\nContent-Transfer-Encoding: binary\n\n<?php\n--b 1--\r\nepilogue";

fn posting<'a>(headers: &'a [(&'a str, &'a str)], body: &'a [u8]) -> Facts<'a> {
    let mut facts = visitor();
    facts.request.headers = Some(headers);
    facts.request.body = Some(body);
    facts
}

#[test]
fn the_head_the_place_and_the_connection_are_read_without_allocating() {
    let place = Place {
        network_name: Some("Example Hosting"),
        is_hosting: Some(true),
        city: Some("Haarlem"),
        region: Some("North Holland"),
        subdivisions: [Some("NH"), None],
        postal_code: Some("2011"),
        metro_code: Some(7),
        time_zone: Some("Europe/Amsterdam"),
        latitude: Some(52.38),
        longitude: Some(-4.64),
    };
    let mut facts = visitor();
    let mut connection = facts.request.connection.copied().unwrap_or_default();
    connection.server = "[::ffff:198.51.100.1]:443".parse().ok();
    connection.client_port = Some(50_000);
    connection.tls_version = Some(0x0304);
    connection.tls_cipher = Some(0x1301);
    connection.hello_bytes = Some(508);
    connection.client_random = Some([0xff; 32]);
    connection.request_id = Some(0xab);
    facts.request.connection = Some(&connection);
    facts.request.place = Some(&place);
    facts.request.query = Some("q=a+b&q=caf%c3%a9&&%61dmin&v=x=y%2e");
    facts.request.headers = Some(&[
        ("Cookie", "x=1; id=A%20"),
        ("cookie", "%69d=b=c"),
        ("Accept-Language", "fr;q=0.2, nl, *;q=0.9, en; q=0.5,de-CH"),
    ]);
    assert_tables(TRUE, FALSE, &facts);
}

#[test]
fn the_scheme_is_what_the_edge_says_whatever_the_ja4() {
    for (https, ja4) in [(true, None), (false, visitor().request.ja4)] {
        let mut facts = visitor();
        facts.request.https = Some(https);
        facts.request.ja4 = ja4;
        assert_eq!(hits("ssl", &facts), https);
        assert_eq!(hits(r#"starts_with(http.request.full_uri, "https:")"#, &facts), https);
    }
}

#[test]
fn a_country_gives_its_continent_and_whether_it_is_in_the_union() {
    for (country, continent, is_in_union) in
        [("GB", "EU", false), ("RE", "AF", true), ("NA", "AF", false), ("AS", "OC", false), ("us", "NA", false)]
    {
        let mut facts = visitor();
        facts.request.country = Some(country);
        let when = format!("ip.src.continent eq {continent:?} and ip.src.is_in_european_union eq {is_in_union}");
        assert!(hits(&when, &facts), "{country}");
    }
}

#[test]
fn a_form_is_read_as_it_was_sent() {
    let true_ones = r#"
http.request.body.form["user"][1] eq "%3Cb%3E" and http.request.body.form.names[2] eq "ok"
any(url_decode(http.request.body.form.values[*])[*] eq "<b>")
http.request.body.raw contains "&ok" and http.request.body.size eq 22 and http.request.body.mime eq "text/plain"
"#;
    let headers = [("Content-Type", "Application/X-WWW-Form-Urlencoded; charset=utf-8")];
    let facts = posting(&headers, b"user=a&user=%3Cb%3E&ok");
    assert_tables(true_ones, "len(http.request.body.multipart.values) ge 0", &facts);
}

#[test]
fn a_multipart_body_gives_each_parts_content_and_headers() {
    let true_ones = r#"
http.request.body.multipart["role"][0] eq "admin\x0d\x0a--b 1x"
len(http.request.body.multipart.values) eq 2 and http.request.body.multipart.values[1] eq "<?php"
any(http.request.body.multipart.names[*][0] eq "file") and http.request.body.multipart.names[0][0] eq "role"
all(http.request.body.multipart.filenames[*][0] eq "a;b.txt")
any(ends_with(http.request.body.multipart.filenames[*][*], "c.php"))
any(http.request.body.multipart.content_types[1][*] eq "text/plain")
http.request.body.multipart.content_dispositions[0][0] eq "form-data; name=\"role\""
any(http.request.body.multipart.content_transfer_encodings[*][0] eq "binary")
"#;
    let headers = [("content-type", "multipart/form-data; Boundary=\"b 1\"")];
    let facts = posting(&headers, MULTIPART.as_bytes());
    assert_tables(true_ones, r#"http.request.body.multipart.filenames[0][0] ne """#, &facts);
    let first_is_whole = MULTIPART.find("\r\n--b 1x").unwrap();
    for end in 0..MULTIPART.len() {
        let facts = posting(&headers, &MULTIPART.as_bytes()[..end]);
        assert_eq!(hits(r#"http.request.body.multipart["role"][0] contains "admin""#, &facts), end >= first_is_whole);
    }
}

#[test]
fn a_bodys_type_comes_from_its_bytes() {
    let bodies: [(&[u8], _); _] = [
        (b"\x89PNG\r\n\x1a\n\0", "image/png"),
        (b"RIFF\x10\0\0\0WEBPVP8", "image/webp"),
        (b"\n <!DOCTYPE HTML>", "text/html"),
        (b"BMW", "text/plain"),
        (b"\x01\0", "application/octet-stream"),
    ];
    for (body, name) in bodies {
        assert!(hits(&format!("http.request.body.mime eq {name:?}"), &posting(&[("content-type", "image/gif")], body)));
    }
}

#[test]
fn a_body_that_was_cut_off_is_not_taken_for_a_small_one() {
    let cut = |headers| Facts { is_truncated: true, ..posting(headers, b"start") };
    assert!(hits("http.request.body.size eq 9000000", &cut(&[("content-length", "9000000")])));
    assert!(hits("http.request.body.size gt 9000000", &cut(&[("transfer-encoding", "chunked")])));
    let mut unread = cut(&[("content-length", "5")]);
    unread.request.body = None;
    assert!(!hits(r#"http.request.body.raw eq """#, &unread));
}

#[test]
fn a_rule_that_reads_the_body_waits_for_it() {
    for when in [
        r#"not lookup_json_string(http.request.body.raw, "a") eq "b""#,
        r#"not has_key(http.request.body.form, "a")"#,
        r#"not any(http.request.body.multipart.names[*][0] eq "a")"#,
        "http.request.body.size lt 1",
    ] {
        let rules = parse(&rule("a", when, "block", ""));
        assert!(hits(when, &visitor()) && !rules.refuses_uninspected(&visitor(), at(0)), "{when}");
        assert_eq!(rules.passed_over(Sources::BODIES).count(), 1, "{when}");
    }
    let rules = parse(&rule("a", r#"has_key(http.request.cookies, "a")"#, "block", ""));
    assert!(rules.refuses_uninspected(&visitor(), at(0)));
}

#[test]
fn a_summary_says_whether_events_have_all_that_a_rule_reads() {
    for (when, expected) in [
        ("ip.src.is_in_european_union and http.request.timestamp.sec gt 0 and cf.edge.client_tcp", true),
        (r#"url_decode(raw.http.request.uri.path.extension) eq "a""#, true),
        (r#"concat(http.host, http.referer) eq "a""#, false),
        (r#"has_key(http.request.uri.args, "a")"#, false),
        ("ssl", false),
        ("whorl.network.hosting", false),
        ("http.request.body.size gt 0", false),
    ] {
        assert_eq!(
            parse(&rule("a", when, "log", "")).summaries().next().unwrap().reads_only_events,
            expected,
            "{when}"
        );
    }
}
