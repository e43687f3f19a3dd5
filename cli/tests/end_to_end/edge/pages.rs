//! The owner's pages, their languages, and JSON. `dashboard/tests/templates.test.js` has real browsers meet them.

use serde_json::json;
use whorl_testbed::free_port;

use super::challenges::assert_challenges;
use super::{Edge, Up, curl};
use crate::harness::{Scratch, Service, whorl};

const LOGO: &str = "<svg/>";
const LOGO_URL: &str = "data:image/svg+xml;base64,PHN2Zy8+";
const JSON: &str = "-HAccept: application/json, text/plain, */*";

fn dead_origin() -> String {
    format!("http://127.0.0.1:{}", free_port())
}

#[test]
fn each_kind_of_page_has_its_template_or_else_the_common_one() {
    let folder = Scratch::new();
    let logo = folder.write("logo.SVG", LOGO);
    folder.write("look.css", "p{}");
    folder.write("block.html", "Vietato su {{ host }} a {{ip}}. <a href='{{contact_url}}'>{{request_id}}</a> {{logo}}");
    folder.write("page.html", "{{status}} {{action}} [{{wait}}] [{{message}}] {{file:look.css}} {{}}{{challenge}}");
    let contact = "https://help.example/?a='1'&b=<2>";
    let edge = Edge::start(&["--pages", &folder.path(""), "--logo", &logo, "--contact", contact]);

    let blocked = edge.curl("/admin", &["-4"]);
    let id = blocked.header("whorl-request-id");
    let link = format!("<a href='https://help.example/?a=&#39;1&#39;&amp;b=&lt;2&gt;'>{id}</a>");
    assert_eq!(blocked.body, format!("Vietato su localhost a 127.0.0.1. {link} {LOGO_URL}"));
    assert_eq!((blocked.status, blocked.header("whorl-action")), (403, "block"));
    assert!(blocked.headers["content-language"].is_null(), "{blocked:?}");
    assert!(edge.curl("/admin", &["-HHost: a'+alert(1)+'"]).body.starts_with("Vietato su  a "));

    let [_, limited] = [(); 2].map(|()| edge.curl("/limited", &["-HAccept-Language: de"]));
    let expected = "429 rate_limit [in einer Stunde] [Versuchen Sie es in einer Stunde erneut.]";
    assert_eq!(limited.body, format!("{expected} data:text/css;charset=utf-8;base64,cHt9 {{{{}}}}"));
    assert_eq!(limited.header("content-language"), "de");
    assert!(edge.curl("/crash", &[]).body.starts_with("502 error [] [The site is not answering."));
    assert!(edge.curl("/", &["--http1.1", "-HHost:"]).body.starts_with("400 error"));
    assert!(edge.curl("/guarded", &[]).body.starts_with("403 challenge [] [] "));
    assert_challenges(|path, options| edge.curl(path, options));
}

#[test]
fn a_sidecar_and_up_show_the_logo_and_the_contact() {
    let scratch = Scratch::new();
    let rules = scratch.write("rules.toml", super::RULES);
    let logo = scratch.write("logo.svg", LOGO);
    let flags = ["--rules", &rules, "--logo", &logo, "--contact", "help@shop.example"];
    let sidecar = Service::start(&[&["sidecar", "--data", &scratch.path("data")], &flags[..]].concat());
    let up = Up::start(&flags);
    let asked = ["-HAccept-Language: es", "-HX-Forwarded-Uri: /admin"];
    let urls = [format!("{}/v1/forward-auth", sidecar.url), format!("{}/v1/refusal", sidecar.url), up.url("/admin")];
    for url in urls {
        let page = curl(&url, &asked).body;
        assert!(page.contains(LOGO_URL) && page.contains("Contacto: <a href=\"mailto:help@shop.example\""), "{page}");
    }
}

#[test]
fn built_in_pages_speak_the_visitors_language() {
    let edge = Edge::start_before(Some(&dead_origin()), &[]);
    let mut titles = Vec::new();
    for tag in ["en", "zh", "es", "ar", "pt", "id", "fr", "ja", "ru", "de"] {
        let asked = format!("-HAccept-Language: nl, en;q=0.1, {tag}-XX;q=0.9");
        let start = format!("<html lang=\"{tag}\" dir=\"{}\">", if tag == "ar" { "rtl" } else { "ltr" });
        for (path, status) in [("/admin", 403), ("/guarded", 403), ("/", 502)] {
            let page = edge.curl(path, &[&asked]);
            assert_eq!((page.status, page.header("content-language")), (status, tag));
            assert!(page.body.contains(&start), "{page:?}");
            titles.push(page.body.split_once("<h1>").unwrap().1.split_once('<').unwrap().0.to_owned());
        }
    }
    titles.sort();
    titles.dedup();
    assert_eq!(titles.len(), 30);
    let [_, limited] = [(); 2].map(|()| edge.curl("/limited", &[]));
    assert!(limited.body.contains("Try again in an hour."), "{limited:?}");
}

#[test]
fn a_client_that_asks_for_json_gets_json() {
    let edge = Edge::start(&["--contact", "help@shop.example"]);
    edge.curl("/limited", &[]);
    for (path, status, action) in [
        ("/admin", 403, "block"),
        ("/guarded", 403, "challenge"),
        ("/crash", 502, "error"),
        ("/limited", 429, "rate_limit"),
    ] {
        let reply = edge.curl(path, &[JSON, "-HAccept-Language: fr"]);
        assert_eq!((reply.status, reply.header("content-type")), (status, "application/json"));
        let body = reply.echo();
        let told = json!([body["status"], body["action"], body["request_id"], body["contact"]]);
        assert_eq!(told, json!([status, action, reply.header("whorl-request-id"), "help@shop.example"]));
        if status == 429 {
            assert_eq!(body["retry_after"].to_string(), reply.header("retry-after"));
            assert_eq!([&body["wait"], &body["message"]], ["dans une heure", "Réessayez dans une heure."]);
        }
    }
}

#[test]
fn a_template_reads_the_same_however_it_is_saved() {
    let folder = Scratch::new();
    let utf16: Vec<u8> = "\u{feff}é {{status}}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    folder.write("block.html", utf16);
    folder.write("error.html", "\u{feff}é {{\r\n status }}");
    folder.write("ratelimit.html", "misnamed");
    let edge = Edge::start(&["--pages", &folder.path("")]);
    assert_eq!([edge.curl("/admin", &[]).body, edge.curl("/crash", &[]).body], ["é 403", "é 502"]);
    edge.wait_for_log("ratelimit.html is not used");
}

#[test]
fn a_mistake_is_named_with_its_file_and_line() {
    let refused = |flags: &[&str], cause: &str| {
        let scratch = Scratch::new();
        let fixed = ["sidecar", "--listen", "127.0.0.1:0", "--data", &scratch.path("")];
        whorl(&[&fixed, flags].concat()).assert_fails_with(cause);
    };
    let large = "x".repeat(200_000);
    for (name, template, cause) in [
        ("block.html", &b"a\r\n\r\n{{requestid}}"[..], "block.html:3: there is no placeholder `{{requestid}}`"),
        ("block.html", b"\n{{title}\n{{message}}", "block.html:2: a `{{` is not closed"),
        ("block.html", b"\n\ncaf\xe9", "block.html:3: this is not UTF-8"),
        ("block.html", b"", "block.html: it is empty"),
        ("block.html", large.as_bytes(), "over the limit of 128 KiB"),
        ("error.html", b"{{logo}}", "error.html:1: `{{logo}}` has no value"),
        ("error.html", b"{{file:../a.css}}", "error.html:1: ../a.css: it is not in the templates' folder"),
        ("error.html", b"{{file:a.css}}", "error.html:1: a.css: No such file"),
        ("page.html", b"<body>\n{{message}}\n</BODY>\n", "page.html:3: it has no `{{challenge}}`"),
        ("challenge.html", b"<!--\n{{challenge}} -->", "challenge.html:2: `{{challenge}}` is inside a comment"),
        ("challenge.html", b"{{challenge}}\n{{challenge}}", "challenge.html:2: `{{challenge}}` may stand only once"),
        ("challenge.html", b"<base href=/>{{challenge}}", "challenge.html:1: `<base href>`"),
        ("blocked.html", b"a", "it has no template"),
    ] {
        let folder = Scratch::new();
        folder.write(name, template);
        refused(&["--pages", &folder.path("")], cause);
    }
    let folder = Scratch::new();
    refused(&["--logo", &folder.write("logo.png", &large)], "logo.png: it is over the limit of 64 KiB");
    refused(&["--logo", &folder.write("logo.pdf", "a")], "logo.pdf: its name must end in one of .svg");
    refused(&["--contact", "javascript:alert('a@b')"], "is not an email address");
}
