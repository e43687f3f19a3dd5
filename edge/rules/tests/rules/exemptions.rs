//! The tables `[[exempt]]`, and the attack scores that `Facts` has no field for.

use whorl_rules::{Facts, Rules};
use whorl_schemas::{Action, Request};

use crate::{at, parse, rule};

const FILE: &str = r#"
[[exempt]]
path = "/posts/*"
fields = ["form:post[text]", "header:Referer"]

[[exempt]]
host = "api.example.com"
path = "/sql"
fields = "body"
"#;

#[test]
fn an_exemption_holds_only_for_its_field_path_and_host() {
    let rules = Rules::default().followed_by(&parse(FILE));
    let cases = [
        ("example.com", "/posts/7", "form", "post[text]", true),
        ("example.com", "//p%6Fsts/7", "header", "referer", true),
        ("example.com", "/posts/7", "query", "post[text]", false),
        ("example.com", "/posts/7", "form", "post[title]", false),
        ("example.com", "/posts", "form", "post[text]", false),
        ("example.com", "/posts/../admin", "form", "post[text]", false),
        ("example.com", "/posts/..%2Fadmin", "form", "post[text]", false),
        ("example.com", "/posts/..;/admin", "form", "post[text]", false),
        ("API.example.com:8443", "/sql", "body", "", true),
        ("api.example.com", "/sql/more", "body", "", false),
        ("example.com", "/sql", "body", "", false),
    ];
    for (host, path, place, name, expected) in cases {
        let mut request = Request::default();
        request.host = Some(host);
        request.path = Some(path);
        assert_eq!(rules.exempts(&request, place, name), expected, "{host}{path} {place}:{name}");
    }
}

#[test]
fn a_path_that_an_origin_may_route_elsewhere_gets_no_exemption() {
    let rules = parse(FILE);
    let cases = [
        ("/posts/%252e%252e/admin", false),
        ("/posts/%25%32%65%25%32%65/admin", false),
        ("/posts/%u002e%u002e/admin", false),
        ("/posts/%c0%ae%c0%ae/admin", false),
        ("/posts/..%00/admin", false),
        ("/posts/..%20/admin", false),
        ("/posts/.%2e;a/admin", false),
        ("/posts/7%0a", false),
        ("/posts/7\t", false),
        ("/posts/./7", false),
        ("/admin/../posts/1", false),
        ("/admin\\%2E%2e\\posts/1", false),
        ("/posts/v1.0...v2.0/.draft", true),
        ("/posts/100%25", true),
        ("/posts/caf%C3%A9%20noir", true),
    ];
    for (path, expected) in cases {
        let mut request = Request::default();
        request.path = Some(path);
        assert_eq!(rules.exempts(&request, "form", "post[text]"), expected, "{path}");
    }
}

#[test]
fn a_faulty_exemption_is_explained() {
    let long = format!("path = '/'\nfields = 'json:{}'", "a".repeat(65));
    let cases = [
        ("fields = 'body'", 1, "has no `path`"),
        ("path = '/'", 1, "has no `fields`"),
        ("path = '/'\nfield = 'body'", 3, "`fields`"),
        ("path = 'posts'\nfields = 'body'", 2, "a path starts with /"),
        ("path = '/*/edit'\nfields = 'body'", 2, "* may only end a path"),
        ("path = '/search?q'\nfields = 'body'", 2, "as query:NAME"),
        ("path = '/'\nfields = []", 3, "`fields` is empty"),
        ("path = '/'\nfields = [1]", 3, "takes a string"),
        ("path = '/'\nfields = 'cookies:a'", 3, "`cookie`"),
        ("path = '/'\nfields = 'form'", 3, "`form` needs a name"),
        ("path = '/'\nfields = 'body:text'", 3, "`body` takes no name"),
        ("path = '/'\nfields = 'json:a.*'", 3, "matched exactly"),
        ("path = '/'\nfields = 'header:cookie'", 3, "this header is not rated"),
        (&long, 3, "the name has 65 bytes, and the limit is 64"),
        ("path = '/'\nfields = 'body'\nhost = 'https://example.com'", 4, "this is not a host"),
    ];
    for (keys, line, expected) in cases {
        let message = Rules::parse(format!("[[exempt]]\n{keys}").as_bytes()).unwrap_err().to_string();
        assert!(message.starts_with(&format!("line {line},")) && message.contains(expected), "{message}");
    }
    assert!(Rules::parse(b"[exempt]\npath = '/'").unwrap_err().to_string().contains("two brackets"));
}

#[test]
fn rules_read_the_scores_for_traversal_and_templates_where_they_are_known() {
    let rules = parse(&rule("a", "whorl.attack.traversal eq 5 and whorl.attack.template eq 70", "block", ""));
    let action = |scores| rules.decide_with(&Facts::default(), scores, at(0)).action;
    assert_eq!([Some([5, 70]), Some([70, 5]), None].map(action), [Action::Block, Action::Allow, Action::Allow]);
}
