use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use whorl_bot_auth::{Failure, verify};

use super::*;

fn name_of<'a>(request: &Request<'_>, signers: &'a [Signer], now: u64) -> Result<&'a str, Failure> {
    verify(request, signers, second(now)).map(|valid| &*valid[0].signer.name)
}

#[test]
fn the_specifications_examples_verify_for_their_authority_alone() {
    let examples: Value = serde_json::from_str(include_str!("examples.json")).unwrap();
    let signers = [signer("Example", Some("https://signature-agent.test"), examples["keys"].as_array().unwrap())];
    let requests = examples["requests"].as_array().unwrap();
    assert_eq!(requests.len(), 5);
    for example in requests {
        let headers = example.as_object().unwrap().iter().map(|(name, value)| (&**name, value.as_str().unwrap()));
        let headers: Vec<_> = headers.collect();
        let mut request = request(&headers);
        request.host = Some("example.com");
        assert_eq!(name_of(&request, &signers, 1_735_689_601), Ok("Example"), "{example}");
        request.host = Some("example.org");
        assert_eq!(name_of(&request, &signers, 1_735_689_601), Err(Failure::Mismatch), "{example}");
    }
}

#[test]
fn a_p256_key_verifies() {
    let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
    let coordinates: Vec<_> =
        pair.public_key().as_ref()[1..].chunks(32).map(|it| BASE64_URL_SAFE_NO_PAD.encode(it)).collect();
    let jwk = json!({"kty": "EC", "crv": "P-256", "kid": "k", "x": coordinates[0], "y": coordinates[1]});
    let sign = |base: &[u8]| pair.sign(&SystemRandom::new(), base).unwrap().as_ref().to_vec();
    let signed = Signed::by(sign, "s", &[AUTHORITY], &format!(r#"{PARAMETERS};alg="ecdsa-p256-sha256""#));
    assert_eq!(name_of(&request(&signed.headers()), &[signer("A", None, &[jwk])], 1000), Ok("A"));
}

#[test]
fn a_signature_and_its_key_hold_only_in_their_time() {
    let bot = Bot::new();
    let signed = bot.sign("s", &[AUTHORITY], PARAMETERS);
    for (now, limit, holds) in [
        (969, None, false),
        (970, None, true),
        (1060, None, true),
        (1061, None, false),
        (1010, Some(("nbf", 1010)), true),
        (1010, Some(("nbf", 1011)), false),
        (1010, Some(("exp", 1010)), true),
        (1010, Some(("exp", 1009)), false),
    ] {
        let mut jwk = bot.jwk();
        if let Some((name, time)) = limit {
            jwk[name] = time.into();
        }
        let expected = if holds { Ok("A") } else { Err(Failure::OutOfDate) };
        let signers = [signer("A", None, &[jwk])];
        assert_eq!(name_of(&request(&signed.headers()), &signers, now), expected, "{now} {limit:?}");
    }
}

#[test]
fn a_signature_must_be_for_this_purpose_and_this_request() {
    let bot = Bot::new();
    let signers = [bot.listed("A", None)];
    let changed = |old, new| PARAMETERS.replace(old, new);
    let target = r#""@target-uri""#;
    let path = r#""@path""#;
    for (components, parameters, expected) in [
        (vec![AUTHORITY, (path, "/")], PARAMETERS.into(), Ok("A")),
        (vec![(target, "https://shop.example/")], PARAMETERS.into(), Ok("A")),
        (vec![(target, "http://shop.example/")], PARAMETERS.into(), Err(Failure::Mismatch)),
        (vec![(AUTHORITY.0, "shop.example:8443")], PARAMETERS.into(), Err(Failure::Mismatch)),
        (vec![AUTHORITY, (path, "/other")], PARAMETERS.into(), Err(Failure::Mismatch)),
        (vec![AUTHORITY], format!(r#"{PARAMETERS};alg="hmac-sha256""#), Err(Failure::Mismatch)),
        (vec![(path, "/")], PARAMETERS.into(), Err(Failure::Scope)),
        (vec![], PARAMETERS.into(), Err(Failure::Scope)),
        (vec![AUTHORITY], changed("web-bot-auth", "payments"), Err(Failure::Scope)),
        (vec![AUTHORITY], changed(";tag", ";other"), Err(Failure::Scope)),
        (vec![AUTHORITY], changed(";expires=1060", ""), Err(Failure::Malformed)),
        (vec![AUTHORITY], changed("=1000", "=-1"), Err(Failure::Malformed)),
        (vec![AUTHORITY], changed("\"k\"", "\"other\""), Err(Failure::UnknownKey)),
    ] {
        let signed = bot.sign("s", &components, &parameters);
        assert_eq!(name_of(&request(&signed.headers()), &signers, 1000), expected, "{}", signed.input);
    }
}

#[test]
fn a_key_speaks_only_for_the_directory_that_has_it() {
    let bot = Bot::new();
    let pinned = Bot::new();
    let mut other_key = Bot::new().jwk();
    other_key["kid"] = "other".into();
    let signers = [
        bot.listed("A", Some("https://a.example")),
        signer("B", Some("https://b.example"), &[other_key]),
        pinned.listed("Pinned", None),
    ];
    let member = r#""signature-agent";key="s""#;
    let whole = r#""signature-agent""#;
    let a = r#""https://a.example""#;
    let b = r#""https://b.example""#;
    let both = format!("t={b}, s={a}");
    let spelt_otherwise = r#""HTTPS://A.example:443/""#;
    let unlisted = r#""https://c.example""#;
    for (by, header, covered, expected) in [
        (&bot, a, vec![(whole, a)], Ok("A")),
        (&bot, spelt_otherwise, vec![(whole, spelt_otherwise)], Ok("A")),
        (&bot, &both, vec![(whole, &*both)], Ok("A")),
        (&bot, &both, vec![(r#""signature-agent";key="t""#, b), (member, a)], Ok("A")),
        (&pinned, unlisted, vec![(whole, unlisted)], Ok("Pinned")),
        (&bot, &both, vec![(r#""signature-agent";key="t""#, b)], Err(Failure::UnknownKey)),
        (&bot, b, vec![(whole, b)], Err(Failure::UnknownKey)),
        (&pinned, b, vec![(whole, b)], Err(Failure::UnknownKey)),
        (&pinned, a, vec![(whole, a)], Err(Failure::Mismatch)),
        (&bot, unlisted, vec![(whole, unlisted)], Err(Failure::Mismatch)),
        (&bot, a, vec![], Err(Failure::Scope)),
        (&bot, a, vec![(member, a)], Err(Failure::Malformed)),
    ] {
        let signed = by.sign("s", &[vec![AUTHORITY], covered].concat(), PARAMETERS);
        let headers = [signed.headers(), vec![("Signature-Agent", header)]].concat();
        assert_eq!(name_of(&request(&headers), &signers, 1000), expected, "{header} {}", signed.input);
    }
}

#[test]
fn one_valid_signature_among_the_first_four_is_enough() {
    let bot = Bot::new();
    let signers = [bot.listed("A", None)];
    for (strangers, expected) in [(3, Ok("A")), (4, Err(Failure::Mismatch))] {
        let mut all: Vec<_> =
            (0..strangers).map(|index| Bot::new().sign(&format!("s{index}"), &[AUTHORITY], PARAMETERS)).collect();
        all.push(bot.sign("own", &[AUTHORITY], PARAMETERS));
        let headers: Vec<_> = all.iter().flat_map(Signed::headers).collect();
        assert_eq!(name_of(&request(&headers), &signers, 1000), expected);
    }
}

#[test]
fn a_header_that_is_cut_changed_or_too_long_does_not_verify() {
    let bot = Bot::new();
    let signers = [bot.listed("A", None)];
    let Signed { input, signature } = bot.sign("s", &[AUTHORITY], PARAMETERS);
    let outcome = |input: &str, signature: &str| {
        name_of(&request(&[("signature-input", input), ("signature", signature)]), &signers, 1000)
    };
    assert_eq!(outcome(&input, &signature), Ok("A"));
    for end in 0..input.len() {
        assert!(outcome(&input[..end], &signature).is_err(), "{end}");
        for stray in ["é", "\0", "\"", "9"] {
            assert!(outcome(&[&input[..end], stray, &input[end..]].concat(), &signature).is_err(), "{end} {stray}");
        }
    }
    for end in 0..signature.len() {
        assert!(outcome(&input, &signature[..end]).is_err(), "{end}");
    }
    assert_eq!(outcome(&input, "s=::"), Err(Failure::Mismatch));
    assert_eq!(outcome(&format!("{input}, {}", "a".repeat(8 << 10)), &signature), Err(Failure::Malformed));
}
