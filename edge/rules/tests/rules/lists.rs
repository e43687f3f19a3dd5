//! Lists from files and URLs.

use std::fmt::Write;
use std::net::Ipv4Addr;
use std::sync::Arc;

use whorl_rules::{ListItems, ListSource, Rules};
use whorl_schemas::{Action, Sources};

use crate::{at, parse, rule, visitor};

const DECLARED: &str = "[lists]\nbad = {file = 'bad.txt'}\n";

#[track_caller]
fn items(file: impl AsRef<[u8]>) -> Arc<ListItems> {
    Arc::new(ListItems::parse(file.as_ref()).unwrap_or_else(|error| panic!("{error}")))
}

fn blocking(when: &str) -> Rules {
    parse(&(DECLARED.to_owned() + &rule("a", when, "block", "")))
}

fn bound(rules: &Rules, items: &Arc<ListItems>) -> Rules {
    rules.with_lists(|_| Some(Arc::clone(items)))
}

fn blocks(rules: &Rules, address: &str) -> bool {
    let mut facts = visitor();
    facts.request.ip = Some(address.parse().unwrap());
    rules.decide(&facts, at(0)).action == Action::Block
}

#[test]
fn every_declared_list_is_given_with_its_source_and_period() {
    let rules = parse(&format!(
        "{DECLARED}c = {{url = 'https://a.example/c'}}\nd = {{url = 'http://a.example/d', refresh = '5m'}}\ne = [1]"
    ));
    let lists: Vec<_> = rules.external_lists().map(|it| (&*it.name, it.source.clone(), it.refresh.as_secs())).collect();
    let expected = [
        ("bad", ListSource::File("bad.txt".into()), 3600),
        ("c", ListSource::Url("https://a.example/c".into()), 3600),
        ("d", ListSource::Url("http://a.example/d".into()), 300),
    ];
    assert_eq!(lists, expected);
}

#[test]
fn addresses_are_read_as_they_are_published_and_saved() {
    let utf16: Vec<u8> = "\u{feff}192.0.2.7\r\n2001:db8::1\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files: [&[u8]; _] = [
        b"192.0.2.7\n2001:db8::/32",
        b"; A list\n192.0.2.0/29 ; SBL1\n\n2001:db8::/32;SBL2\n",
        b"#\n# caf\xe9\n#\n192.0.2.7\t9\n2001:db8::1\t3\n",
        b"192.0.2.7/29// ours\r2001:db8::1 # theirs\r",
        b"\xef\xbb\xbfIP Address,Comment\r\n192.0.2.7,\"a, b\"\r\n2001:db8::/64,\r\n,\r\n",
        b"\"ip\";\"why\"\n\"192.0.2.7\";\"a\"\n'2001:db8::1',\n",
        b"192.0.2.1-192.0.2.7\n2001:db8:: - 2001:db8::9\n",
        b"192.0.2.1..192.0.2.7\n2001:db8::1 - a scanner\n",
        b"Start\tEnd\tNetmask\n192.0.2.0\t192.0.2.7\t29\n2001:db8::,2001:db8::ff\n",
        b"[2001:db8::1]:80\n192.0.2.7:3128\n",
        b"::ffff:192.0.2.7\n2001:DB8::1\n",
        &utf16,
    ];
    for file in files {
        let items = items(file);
        let rules = bound(&blocking("ip.src in $bad"), &items);
        let hits = ["192.0.2.7", "2001:db8::1", "192.0.2.8", "2001:db9::"].map(|address| blocks(&rules, address));
        assert_eq!((items.len(), hits), (2, [true, true, false, false]), "{}", String::from_utf8_lossy(file));
    }
}

#[test]
fn numbers_and_strings_are_spelt_as_their_field_is() {
    for (when, file, expected) in [
        ("ip.src.asnum in $bad", "ASN,Name\n1,a\n64500,b", true),
        ("ip.src.asnum in $bad", "AS1 ; a\nAS64500 Example Hosting", true),
        ("ip.src.asnum in $bad", "AS64496-AS64511", true),
        ("ip.src.asnum in $bad", "64501", false),
        ("http.host in $bad", "hostname,comment\nWWW.example.com.,ours\na.example\n192.0.2.1", true),
        ("http.host in $bad", "example.com", false),
        ("ip.src.country in $bad", "AS\nnl # the Netherlands", true),
        ("cf.bot_management.ja4 in $bad", "t13d1516h2_8DAAF6152771_e5627efa2ab1\tChrome", true),
        ("http.user_agent in $bad", "Mozilla/5.0 (a; b, c)\nCurl/8.5 \"é\\*", true),
        ("http.request.uri.path in $bad", "/a/%42.tar.GZ", true),
        ("all(http.request.headers[\"accept\"][*] in $bad)", "text/html", false),
        ("all(http.request.headers[\"accept\"][*] in $bad)", "text/html\n*/*", true),
    ] {
        let rules = bound(&blocking(when), &items(file));
        assert_eq!(rules.passed_over(Sources::NONE).next(), None);
        assert_eq!(blocks(&rules, "::1"), expected, "{when} with {file}");
    }
}

#[test]
fn what_is_no_list_is_refused_with_its_line_and_cause() {
    let files: [(&[u8], _); _] = [
        (b"", "it is empty"),
        (b"# nothing today\nip,comment\n", "it is empty"),
        (b"\n<!doctype html>\n<p>192.0.2.1", "line 2: this is HTML"),
        (b"[\n\"192.0.2.1\",\n\"192.0.2.2\"\n]", "line 1: this is JSON"),
        (b"{\"cidr\":\"192.0.2.0/24\"}", "line 1: this is JSON"),
        (b"\x1f\x8b\x08\0\0", "binary"),
        (b"a.example\ncaf\xe9.example", "line 2: this is not text"),
        (b"192.0.2.1\n\n192.0.", "line 3: `192.0.` is not one address"),
        (b"192.0.2\n192.0.2.1", "line 1: `192.0.2` is not"),
        (b"192.0.2.1\n192.0.2.0/33", "line 2"),
        (b"192.0.2.1\n192.0.2.9-192.0.2.2", "line 2"),
        (b"192.0.2.1\n192.0.2.2 - 192.0.", "line 2"),
        (b"192.0.2.1\n192.0.2.2 198.51.100.7", "line 2"),
        (b"192.0.2.1\n\x1b[2J", "line 2: `\u{fffd}[2J`"),
        (b"AS1\nAS2\nAS3x", "line 3: `AS3x` is not a number"),
        (&b"a\n".repeat(ListItems::MAX_ITEMS + 1), "limit of 1000000 items"),
        (&vec![0; ListItems::MAX_FILE_BYTES + 1], "limit of 67108864 bytes"),
    ];
    for (file, words) in files {
        let message = ListItems::parse(file).expect_err(words).to_string();
        assert!(message.contains(words), "{words}: {message}");
    }
}

#[test]
fn a_rule_whose_list_is_missing_or_does_not_suit_is_passed_over() {
    for (when, file, words) in [
        ("not ip.src in $bad", "Not Found", "it holds strings, such as `Not Found`, and ip.src is an address"),
        ("not ip.src.asnum in $bad", "192.0.2.1", "it holds addresses"),
        ("not ip.src in $bad", "192.0.2.1, 198.51.100.9, 203.0.113.7", "several addresses on a line"),
        ("not http.host in $bad", "a.example\nb.example/c", "`b.example/c` does not suit http.host"),
    ] {
        let rules = blocking(when);
        let misfit = rules.list_misfit(rules.external_lists().next().unwrap(), &items(file)).unwrap();
        assert!(misfit.contains(words), "{misfit}");
        for (rules, words) in [(bound(&rules, &items(file)), words), (rules, "$bad, which is not loaded")] {
            assert!(!blocks(&rules, "::1"));
            assert!(rules.passed_over(Sources::NONE).any(|(name, why)| name == "a" && why.contains(words)));
        }
    }
    let rules = bound(&blocking("not ip.src in $bad"), &items("192.0.2.1"));
    assert!(blocks(&rules, "::1"));
    assert!(!blocks(&rules.with_lists(|_| None), "::1"));
}

#[test]
fn two_files_keep_their_own_lists_of_one_name() {
    let rules = blocking("ip.src in $bad");
    let both = bound(&rules, &items("::1")).followed_by(&bound(&rules, &items("::2")));
    assert_eq!(["::1", "::2", "::3"].map(|address| blocks(&both, address)), [true, true, false]);
}

#[test]
fn a_new_list_forgives_nobody() {
    let rules = parse(&(DECLARED.to_owned() + &rule("a", "ip.src in $bad", "rate_limit", "limit = 1\nperiod = 9")));
    let actions =
        ["192.0.2.7", "192.0.2.0/24"].map(|file| bound(&rules, &items(file)).decide(&visitor(), at(0)).action);
    assert_eq!(actions, [Action::Allow, Action::RateLimit]);
}

#[test]
fn a_million_networks_take_eight_megabytes_however_many_rules_name_them() {
    let mut file = String::new();
    for index in (0..ListItems::MAX_ITEMS as u32).rev() {
        writeln!(file, "{}/24", Ipv4Addr::from_bits(index << 9)).unwrap();
    }
    let named: String = (0..50).map(|index| rule(&index.to_string(), "ip.src in $bad", "block", "")).collect();
    let mut rules = parse(&(DECLARED.to_owned() + &named));
    let kept = allocation_counter::measure(|| rules = bound(&rules, &items(&file))).bytes_current;
    assert!(kept < 8_100_000, "{kept}");
    assert_eq!(["10.0.2.9", "10.0.3.9"].map(|address| blocks(&rules, address)), [true, false]);
    assert_eq!(allocation_counter::measure(|| _ = rules.decide(&visitor(), at(0))).count_total, 0);
}
