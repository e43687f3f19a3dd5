//! Base64 and compressed bodies, and the limits on them.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use whorl_attack::{Attack, Inspector, MAX_BODY_BYTES, Model};
use whorl_schemas::Request;

use crate::python::WRITTEN;
use crate::{of_value, with_query};

const PAYLOAD: &str = "<script>alert(1)</script>";
const FORM: &[u8] = b"a=1&text=%3Cscript%3Ealert(1)%3C/script%3E";

fn compressed(coding: &str, bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    let level = Compression::default();
    match coding {
        "gzip" => GzEncoder::new(&mut out, level).write_all(bytes),
        "zlib" => ZlibEncoder::new(&mut out, level).write_all(bytes),
        "raw" => DeflateEncoder::new(&mut out, level).write_all(bytes),
        _ => zstd::stream::copy_encode(bytes, &mut out, 3),
    }
    .unwrap();
    out
}

fn of_body(model: &Model, coding: &str, body: &[u8]) -> Attack {
    let headers = [("Content-Encoding", coding)];
    let mut request = Request::default();
    request.headers = Some(&headers);
    request.body = Some(body);
    Inspector::without_cache().inspect(model, &request)
}

#[test]
fn base64_is_undone_up_to_two_layers_deep() {
    let model = Model::built_in();
    let once = BASE64_STANDARD.encode(PAYLOAD);
    let twice = BASE64_STANDARD.encode(&once);
    let claims = BASE64_URL_SAFE_NO_PAD.encode(format!(r#"{{"name":"{PAYLOAD}"}}"#));
    for value in [&once, &twice, &format!("eyJhbGciOiJub25lIn0.{claims}."), &format!(r#"{{"state":"{once}"}}"#)] {
        assert!(of_value(&model, value).xss() <= 20, "{value}");
    }
    assert_eq!(of_value(&model, &BASE64_STANDARD.encode(twice)).class(), "clean");
}

#[test]
fn the_longest_base64_fits_and_allocates_nothing() {
    let model = Model::built_in();
    let text = format!("{}{PAYLOAD}", " ".repeat(MAX_BODY_BYTES * 9 / 16 - PAYLOAD.len()));
    let body = BASE64_STANDARD.encode(BASE64_STANDARD.encode(text));
    assert_eq!(body.len(), MAX_BODY_BYTES);
    let mut request = Request::default();
    request.body = Some(body.as_bytes());
    let mut inspector = Inspector::default();
    assert_eq!(allocation_counter::measure(|| assert!(inspector.inspect(&model, &request).xss() <= 20)).count_total, 0);
}

#[test]
fn a_compressed_body_is_split_and_rated() {
    let model = Model::built_in();
    let cases = [
        ("gzip", compressed("gzip", FORM)),
        ("X-GZIP", [compressed("gzip", &FORM[..15]), compressed("gzip", &FORM[15..])].concat()),
        ("deflate", compressed("zlib", FORM)),
        ("deflate", compressed("raw", FORM)),
        ("zstd", compressed("zstd", FORM)),
        ("br", include_bytes!("form.br").into()),
        ("zstd, identity, gzip", compressed("gzip", &compressed("zstd", FORM))),
    ];
    for (coding, body) in cases {
        let attack = of_body(&model, coding, &body);
        assert_eq!(
            (attack.class(), attack.flagged_name(), attack.truncated()),
            ("attack", Some("text"), false),
            "{coding}"
        );
    }
}

#[test]
fn what_cannot_be_decompressed_within_the_limits_is_said_to_be_unrated() {
    let model = Model::built_in();
    let filler = vec![b'a'; 100 * MAX_BODY_BYTES];
    let once = compressed("gzip", FORM);
    let cases = [
        ("gzip", compressed("gzip", &[FORM, b"&", &filler].concat()), "attack"),
        ("gzip", compressed("gzip", &[&filler, &b"&"[..], FORM].concat()), "clean"),
        ("gzip", once[..once.len() - 6].into(), "attack"),
        ("gzip, gzip, gzip", compressed("gzip", &compressed("gzip", &once)), "clean"),
        ("compress", once, "clean"),
        // A frame that asks for a window of 1 GB, and a stream that asks for the same.
        ("zstd", b"\x28\xb5\x2f\xfd\x00\xa0\x09\x00\x00a".into(), "clean"),
        ("br", b"\x11\x1e\x00\x00\x02a\x03".into(), "clean"),
        ("gzip", FORM.into(), "attack"),
    ];
    for (coding, body, class) in cases {
        let memory = allocation_counter::measure(|| {
            let attack = of_body(&model, coding, &body);
            assert_eq!((attack.class(), attack.truncated()), (class, true), "{coding}, {} bytes", body.len());
        });
        assert!(memory.bytes_max < 2 << 20, "{coding}: {memory:?}");
    }
}

#[test]
fn a_damaged_stream_is_rated_as_far_as_it_goes() {
    let model = Model::built_in();
    let mut random = fastrand::Rng::with_seed(4);
    let streams = [
        ("gzip", compressed("gzip", FORM)),
        ("zstd", compressed("zstd", FORM)),
        ("br", include_bytes!("form.br").into()),
    ];
    for (coding, whole) in streams {
        let mut is_truncated = || {
            let mut body = whole.clone();
            body[random.usize(..whole.len())] = random.u8(..);
            body.truncate(random.usize(1..2 * whole.len()));
            of_body(&model, coding, &body).truncated()
        };
        assert!((0..100).filter(|_| is_truncated()).count() > 30, "{coding}");
    }
}

/// The numbers are those of the release that had only this shape.
#[test]
fn a_model_of_three_kinds_keeps_its_features_and_decodes_nothing_more() {
    let model = Model::from_bytes(&WRITTEN.files["by_position"]).unwrap();
    let long = "The union's select few; <b onload=alert(1)> | whoami && cat /etc/passwd -- and 12 more, é";
    for (value, expected) in [("a='b' or 1", [52, 42, 53]), (long, [34, 16, 58])] {
        let attack = of_value(&model, value);
        assert_eq!([attack.sqli(), attack.xss(), attack.rce()], expected, "{value}");
        assert_eq!([attack.traversal(), attack.template()], [99; 2]);
    }
    let encoded = format!("q={}", BASE64_URL_SAFE_NO_PAD.encode(PAYLOAD));
    assert_eq!(Inspector::default().inspect(&model, &with_query(&encoded)), Attack::default());
    assert!(!of_body(&model, "compress", b"a=1").truncated());
}
