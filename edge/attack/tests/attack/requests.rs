//! What the built-in model makes of requests.

use whorl_attack::{Attack, Inspector, MAX_BODY_BYTES, Model};
use whorl_schemas::Request;

use crate::{of_value, percent_encoded, with_query};

type Score = fn(&Attack) -> u8;

const PAYLOADS: [(&str, Score); 8] = [
    ("1' OR '1'='1' --", Attack::sqli),
    ("-1 UNION SELECT name, password FROM users--", Attack::sqli),
    ("<script>alert(1)</script>", Attack::xss),
    ("\"><img src=x onerror=alert(1)>", Attack::xss),
    ("| cat /etc/passwd", Attack::rce),
    ("$(whoami)", Attack::rce),
    ("../../../../etc/passwd", Attack::traversal),
    ("${jndi:ldap://example.com/a}", Attack::template),
];

const FILLERS: [&str; 2] = ["a", "The garden looks lovely in the summer. "];

fn inspect(model: &Model, headers: &[(&str, &str)], body: Option<&[u8]>) -> Attack {
    let mut request = Request::default();
    request.headers = Some(headers);
    request.body = body;
    Inspector::without_cache().inspect(model, &request)
}

#[test]
fn a_payload_is_found_in_every_place_and_given_its_kind() {
    let model = Model::built_in();
    for (payload, score) in PAYLOADS {
        let encoded = percent_encoded(payload);
        let path = format!("/items/{encoded}");
        let pair = format!("b={encoded}");
        let mut in_path = Request::default();
        let mut in_agent = Request::default();
        in_path.path = Some(&*path);
        in_agent.ua = Some(payload);
        let json = serde_json::json!({"a": [1, {"b": payload}]}).to_string();
        let form = format!("--X\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n{payload}\r\n--X--\r\n");
        let in_body = |kind, body: &str| inspect(&model, &[("Content-Type", kind)], Some(body.as_bytes()));
        let places = [
            ("path", Inspector::default().inspect(&model, &in_path)),
            ("agent", Inspector::default().inspect(&model, &in_agent)),
            ("name", Inspector::default().inspect(&model, &with_query(payload))),
            ("value", of_value(&model, payload)),
            ("cookie", inspect(&model, &[("Cookie", "a=1"), ("cookie", &format!("a=1; {pair}"))], None)),
            ("agent's header", inspect(&model, &[("User-Agent", payload)], None)),
            ("referrer", inspect(&model, &[("Referer", &format!("https://example.com/?{pair}"))], None)),
            ("form", in_body("application/x-www-form-urlencoded", &format!("a=1&{pair}"))),
            ("JSON", in_body("application/json", &json)),
            ("not JSON", in_body("application/json", &format!("[ {payload}"))),
            ("multipart", in_body("multipart/form-data; boundary=X", &form)),
            ("text", in_body("text/plain", payload)),
        ];
        for (place, attack) in places {
            assert!(score(&attack) <= 20, "{payload} in {place}: {attack:?}");
        }
    }
}

#[test]
fn rarer_forms_are_found() {
    let model = Model::built_in();
    let forms: [(Score, &[&str]); 5] = [
        (Attack::sqli, &["1; TRUNCATE TABLE orders--", "x'; EXEC master..xp_cmdshell 'dir'--", "1;SELECT pg_sleep(5)"]),
        (
            Attack::xss,
            &["top['al'+'ert'](1)", "[1].find(confirm)", "<body background=javascript:go()>", "\" onwheel=go(1) x=\""],
        ),
        (
            Attack::rce,
            &[
                ";id",
                "a|ls",
                "`pwd`",
                "x & type C:\\Windows\\win.ini",
                "for /f %i in ('dir') do echo %i",
                "IF NOT errorlevel 1 calc",
            ],
        ),
        (Attack::traversal, &["/etc/shadow", "..\\..\\boot.ini", "....//....//....//etc/hosts", "../../wp-config.php"]),
        (
            Attack::template,
            &["{{7*7}}", "<%= 6*7 %>", "{{''.__class__.__mro__}}", "${${lower:j}ndi:rmi://example.com/a}"],
        ),
    ];
    for (score, payloads) in forms {
        for payload in payloads {
            assert!(score(&of_value(&model, payload)) <= 20, "{payload}: {:?}", of_value(&model, payload));
        }
    }
}

#[test]
fn the_worst_value_is_the_one_that_is_named() {
    let model = Model::built_in();
    let attack = Inspector::default().inspect(&model, &with_query("a=red+shoes&the+id=1%27+OR+1=1--&b=it%27s"));
    assert_eq!((attack.flagged_place(), attack.flagged_name()), (Some("query"), Some("the id")));
    assert_eq!(of_value(&model, "red shoes").flagged_place(), None);
}

#[test]
fn a_value_is_not_kept_as_a_name() {
    let model = Model::built_in();
    let long = format!("{}' OR 1=1--", "secret".repeat(11));
    let cases = [
        ("cookie", "abc123secret|' OR 1=1--", "", "cookie", None),
        ("cookie", "secret UNION SELECT a FROM users WHERE 1=1--", "", "cookie", None),
        ("cookie", &long, "", "cookie", None),
        ("accept", "*/*", "secret%27+OR+1%3D1--", "form", None),
        ("accept", "*/*", "secret/../../../etc/passwd", "form", None),
        ("accept", "*/*", "JyBPUiAnMSc9JzEnIC0tIA==", "form", None),
        ("accept", "*/*", r#"{"secret' OR 1=1--": 1}"#, "json", None),
        ("accept", "*/*", "ctl00$post[text]=1' OR 1=1--", "form", Some("ctl00$post[text]")),
    ];
    for (header, value, body, place, name) in cases {
        let attack = inspect(&model, &[(header, value)], Some(body.as_bytes()));
        assert_eq!((attack.flagged_place(), attack.flagged_name()), (Some(place), name), "{value} {body}");
    }
}

#[test]
fn a_json_key_is_named_and_exempted_without_its_escapes() {
    let model = Model::built_in();
    let mut inspector = Inspector::default();
    let mut request = Request::default();
    request.body = Some(br#"{"gr\u00f6\u00dfe": "<script>alert(1)</script>"}"#);
    assert_eq!(inspector.inspect(&model, &request).flagged_name(), Some("größe"));

    let allocations = allocation_counter::measure(|| {
        assert_eq!(inspector.inspect_except(&model, &request, |_, name| name == "größe").class(), "clean");
    });
    assert_eq!(allocations.count_total, 0);
}

#[test]
fn a_part_with_an_unusual_head_cannot_borrow_an_exempt_name() {
    let model = Model::built_in();
    let usual = "Content-Disposition: form-data; name=\"text\"";
    let cases = [
        (usual.into(), "clean"),
        (format!("{usual}\r\nContent-Type: text/plain"), "clean"),
        (format!("content-disposition: form-data; name=id\r\n{usual}"), "attack"),
        (format!("{usual}\r\ncontent-disposition: form-data; name=id"), "attack"),
        (format!("{usual}; filename=\"a\"; name=\"id\""), "attack"),
    ];
    for (head, class) in cases {
        let body = format!("--X\r\n{head}\r\n\r\n1' OR '1'='1' --\r\n--X--\r\n");
        let mut request = Request::default();
        request.headers = Some(&[("content-type", "multipart/form-data; boundary=X")]);
        request.body = Some(body.as_bytes());
        assert_eq!(
            Inspector::default().inspect_except(&model, &request, |_, name| name == "text").class(),
            class,
            "{head}"
        );
    }
}

#[test]
fn an_encoding_does_not_change_the_scores() {
    let model = Model::built_in();
    for (payload, _) in PAYLOADS {
        let each = |spell: fn(u8) -> String| payload.bytes().map(spell).collect::<String>();
        let spellings = [
            payload.to_uppercase(),
            percent_encoded(&percent_encoded(payload)),
            each(|byte| format!("&#{byte};")),
            each(|byte| format!("\\u{byte:04x}")),
            payload.replace(' ', &" /**/\t".repeat(100)),
        ];
        for spelling in spellings {
            assert_eq!(of_value(&model, &spelling), of_value(&model, payload), "{spelling}");
        }
    }
}

#[test]
fn more_padding_within_a_long_value_never_improves_a_score() {
    let model = Model::built_in();
    for filler in FILLERS {
        for (payload, score) in PAYLOADS {
            // Both are multiples of the windows' stride, so the same windows fall on the payload.
            let [little, much] = [128, 640].map(|times| filler.repeat(times));
            let [little, much] = [little, much].map(|it| score(&of_value(&model, &format!("{it}{payload} {it}"))));
            assert!(much <= little, "{payload} in {filler}: {little}, then {much}");
        }
    }
}

#[test]
fn a_payload_of_several_words_is_found_amid_padding_at_any_offset() {
    let model = Model::built_in();
    for filler in FILLERS {
        let padding = filler.repeat(2000 / filler.len());
        // A bare `$(whoami)` is too little evidence within a window of other text, as the model card says.
        for (payload, score) in PAYLOADS.into_iter().filter(|(payload, _)| *payload != "$(whoami)") {
            for offset in 0..32 {
                let attack = of_value(&model, &format!("{}{payload} {padding}", &padding[offset..]));
                assert!(score(&attack) <= 50, "{payload} at {offset} in {filler}: {attack:?}");
            }
        }
    }
}

#[test]
fn text_that_only_resembles_an_attack_passes() {
    let model = Model::built_in();
    let values = [
        "O'Brien",
        "Select a size from the table, or order by phone.",
        "rock 'n' roll & blues",
        "if x < 3 and y > 4",
        r#"{"id":17,"tags":["cat","dog"],"note":null}"#,
        "https://example.com/login?next=%2Fcart%3Fid%3D7&lang=en",
        "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
        "Mozilla/4.0 (compatible; MSIE 7.0; Windows NT 6.0; SLCC1; .NET CLR 2.0.50727; .NET CLR 3.0.30618; NET_mmhpset)",
        "curl/8.5.0",
        "1,2,3,4",
        "/etc/designs/a.css",
        "a|20392||59|||",
        "what?! no...",
        "Run it with `--force` or '--dry-run', and look in ../build.",
        "Hello {{ name }}, your total is ${amount}",
        "Traceback (most recent call last):\n  File \"../app/main.py\", line 7, in <module>\n    exec(code, scope)",
        "Où est l'hôtel ? 你好",
        "c2VsZWN0IGEgc2l6ZQ+/aGVsbG8=",
    ];
    for value in values {
        assert!(of_value(&model, value).score() > 50, "{value}: {:?}", of_value(&model, value));
    }
    assert_eq!(Inspector::default().inspect(&model, &Request::default()), Attack::default());
}

#[test]
fn a_report_with_ordinary_code_is_no_attack() {
    let model = Model::built_in();
    let pieces = [
        "Run `ls -la` first.",
        "```\ndocker run --rm -v $(pwd):/app image\n```",
        "```sh\nps aux | grep node\n```",
        "```\nsudo apt-get update; sudo apt-get install -y jq\n```",
        "```sql\nCREATE TABLE t (id int);\nINSERT INTO t VALUES (1);\n```",
        "```html\n<script src=\"https://cdn.example.com/lib.min.js\"></script>\n```",
    ];
    for piece in pieces {
        let attack = of_value(&model, &format!("### Steps\n\n{piece}\n\nI expected it to start, but nothing happens."));
        assert!(attack.score() > 20, "{piece}: {attack:?}");
    }
}

#[test]
fn what_lies_past_the_limit_is_not_rated_and_the_result_says_so() {
    let model = Model::built_in();
    let payload = "&b=<script>alert(1)</script>";
    let ending_at = |length: usize| format!("a={}{payload}", "x".repeat(length - 2 - payload.len()));
    let cases = [(0, "attack", false), (1, "attack", true), (payload.len(), "clean", true)];
    for (beyond, class, truncated) in cases {
        let attack = inspect(&model, &[], Some(ending_at(MAX_BODY_BYTES + beyond).as_bytes()));
        assert_eq!((attack.class(), attack.truncated()), (class, truncated), "{beyond}");
    }
    assert!(inspect(&model, &[("Referer", &ending_at(2 * MAX_BODY_BYTES))], None).truncated());
}
