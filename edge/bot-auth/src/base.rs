//! The signature base (RFC 9421, section 2.5): the text that was signed, made again from the request.

use sfv::{Dictionary, FieldType, InnerList, Item, ListEntry};
use url::form_urlencoded;
use whorl_schemas::Request;

use crate::Failure;
use crate::signature::{field, structured_field, text};

pub(crate) fn signature_base(request: &Request<'_>, input: &InnerList) -> Result<String, Failure> {
    let mut base = String::new();
    for (index, component) in input.items.iter().enumerate() {
        if input.items[..index].contains(component) {
            return Err(Failure::Malformed);
        }
        let value = value_of(request, component)?;
        // A line break would let one value pass for several components.
        if !value.bytes().all(|byte| byte == b'\t' || (b' '..=b'~').contains(&byte)) {
            return Err(Failure::Malformed);
        }
        base += &format!("{}: {value}\n", component.serialize());
    }
    Ok(base + "\"@signature-params\": " + &serialize(input.clone().into()))
}

/// A component that the request lacks was there when it was signed, so that is a mismatch.
fn value_of(request: &Request<'_>, component: &Item) -> Result<String, Failure> {
    let name = text(&component.bare_item).ok_or(Failure::Malformed)?;
    let parameters: Vec<_> = component.params.iter().map(|(key, value)| (key.as_str(), text(value))).collect();
    let value = match (name, &parameters[..]) {
        ("@method", []) => request.method.map(String::from),
        ("@scheme", []) => Some(scheme(request).into()),
        ("@authority", []) => authority(request),
        ("@path", []) => request.path.map(String::from),
        ("@query", []) => Some(format!("?{}", request.query.unwrap_or_default())),
        ("@request-target", []) => target(request),
        ("@target-uri", []) => target_uri(request),
        ("@query-param", [("name", Some(name))]) => query_parameter(request, name),
        _ if name.starts_with('@') => return Err(Failure::Malformed),
        // A sidecar's own `Host` is not the client's.
        ("host", []) => request.host.map(String::from),
        (_, []) => field(request, name),
        (_, [("key", Some(key))]) => structured_field::<Dictionary>(request, name)?.remove(*key).map(serialize),
        _ => return Err(Failure::Malformed),
    };
    value.ok_or(Failure::Mismatch)
}

/// A log seldom says. Signatures are meant for HTTPS.
fn scheme(request: &Request<'_>) -> &'static str {
    if request.https == Some(false) { "http" } else { "https" }
}

fn authority(request: &Request<'_>) -> Option<String> {
    let host = request.host?;
    let default_port = if scheme(request) == "https" { ":443" } else { ":80" };
    Some(host.strip_suffix(default_port).unwrap_or(host).to_ascii_lowercase())
}

fn target(request: &Request<'_>) -> Option<String> {
    let path = request.path?;
    Some(request.query.map_or_else(|| path.into(), |query| format!("{path}?{query}")))
}

fn target_uri(request: &Request<'_>) -> Option<String> {
    Some(format!("{}://{}{}", scheme(request), authority(request)?, target(request)?))
}

/// Names and values are compared in one encoding. A name that occurs twice has no value.
fn query_parameter(request: &Request<'_>, name: &str) -> Option<String> {
    let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20");
    let mut pairs = form_urlencoded::parse(request.query?.as_bytes()).filter(|(other, _)| encode(other) == name);
    let (_, value) = pairs.next()?;
    pairs.next().is_none().then(|| encode(&value))
}

fn serialize(member: ListEntry) -> String {
    vec![member].serialize().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::prelude::BASE64_STANDARD;
    use sfv::{List, Parser};

    use super::*;
    use crate::{KeySet, UnusableKeys};

    fn base(request: &Request<'_>, input: &str) -> Result<String, Failure> {
        let list: List = Parser::new(input).parse().unwrap();
        let ListEntry::InnerList(input) = &list[0] else { panic!("{input} has no parentheses") };
        signature_base(request, input)
    }

    #[test]
    fn the_ed25519_example_of_rfc_9421_verifies() {
        // Appendix B.2.6. It has no tag and no expiry, so it is no signature of Web Bot Auth.
        let mut request = Request::default();
        request.method = Some("POST");
        request.host = Some("example.com");
        request.path = Some("/foo");
        request.headers = Some(&[
            ("Date", "Tue, 20 Apr 2021 02:07:55 GMT"),
            ("Content-Type", "application/json"),
            ("Content-Length", "18"),
        ]);
        let components = r#"("date" "@method" "@path" "@authority" "content-type" "content-length")"#;
        let base = base(&request, &format!(r#"{components};created=1618884473;keyid="test-key-ed25519""#)).unwrap();
        let key = r#"{"kty":"OKP","crv":"Ed25519","kid":"test","x":"JrQLj5P_89iXES9-vFgrIy29clF9CC_oPPsw3c5D0bs"}"#;
        let signature = "wqcAqbmYJ2ji2glfAMaRy4gruYYnx2nEFN2HN6jrnDnQCK1u02Gb04v9EDgwUPiu4A0w6vuQv5lIp5WPpBKRCw==";
        let signature = BASE64_STANDARD.decode(signature).unwrap();
        let keys = KeySet::from_json(key, UnusableKeys::Refuse).unwrap();
        assert!(keys.find("test").unwrap().has_signed(base.as_bytes(), &signature));
    }

    #[test]
    fn each_component_has_its_canonical_value() {
        let mut request = Request::default();
        request.host = Some("Shop.Example:443");
        request.path = Some("/a%2Fb");
        request.query = Some("q=red+caf%c3%a9&n=1&n=2");
        request.headers = Some(&[
            ("Accept", " a "),
            ("accept", "b"),
            ("cookie", "a=1"),
            ("cookie", "b=2"),
            ("host", "sidecar"),
            ("members", "a=1,   b=(x   y);p, c"),
            ("broken", "a\nb"),
        ]);
        for (component, expected) in [
            (r#""@authority""#, Ok("shop.example")),
            (r#""@scheme""#, Ok("https")),
            (r#""@path""#, Ok("/a%2Fb")),
            (r#""@query""#, Ok("?q=red+caf%c3%a9&n=1&n=2")),
            (r#""@request-target""#, Ok("/a%2Fb?q=red+caf%c3%a9&n=1&n=2")),
            (r#""@target-uri""#, Ok("https://shop.example/a%2Fb?q=red+caf%c3%a9&n=1&n=2")),
            (r#""@query-param";name="q""#, Ok("red%20caf%C3%A9")),
            (r#""accept""#, Ok("a, b")),
            (r#""cookie""#, Ok("a=1; b=2")),
            (r#""host""#, Ok("Shop.Example:443")),
            (r#""members";key="b""#, Ok("(x y);p")),
            (r#""members";key="c""#, Ok("?1")),
            (r#""@query-param";name="n""#, Err(Failure::Mismatch)),
            (r#""members";key="d""#, Err(Failure::Mismatch)),
            (r#""absent""#, Err(Failure::Mismatch)),
            (r#""@method""#, Err(Failure::Mismatch)),
            (r#""@status""#, Err(Failure::Malformed)),
            (r#""@authority";req"#, Err(Failure::Malformed)),
            (r#""@path" "@path""#, Err(Failure::Malformed)),
            (r#""broken""#, Err(Failure::Malformed)),
            ("unquoted", Err(Failure::Malformed)),
        ] {
            let expected = expected.map(|value| format!("{component}: {value}\n\"@signature-params\": ({component})"));
            assert_eq!(base(&request, &format!("({component})")), expected);
        }
    }
}
