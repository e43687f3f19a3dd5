use whorl_bot_auth::DirectoryUrl;

use super::*;

#[test]
fn a_directory_gives_its_usable_keys_or_says_what_is_wrong() {
    let key = Bot::new().jwk();
    let with = |name: &str, value: Value| {
        let mut key = key.clone();
        key[name] = value;
        key
    };
    for (document, expected) in [
        (json!({"keys": [key, {"kty": "oct", "k": "AA"}, 7], "purpose": "ai"}), Ok(1)),
        (with("alg", "EdDSA".into()), Ok(1)),
        (json!({"keys": []}), Ok(0)),
        (json!({"error": "not found"}), Err("not a key directory")),
        (json!({"keys": null}), Err("not a key directory")),
        (json!({"keys": vec![&key; 65]}), Err("65 keys are past the limit of 64")),
        (with("note", "a".repeat(1 << 16).into()), Err("limit of 65536 bytes")),
        (with("x", "AAAA".into()), Err("3 bytes, not 32")),
        (with("x", "a+b/".into()), Err("not base64url")),
        (with("crv", "X25519".into()), Err("X25519")),
        (with("use", "enc".into()), Err("enc")),
        (with("exp", "soon".into()), Err("Unix time")),
        (json!({"kty": "RSA", "n": "AQAB", "e": "AQAB"}), Err("24 bits")),
    ] {
        match (KeySet::from_json(&document.to_string(), UnusableKeys::Skip), expected) {
            (Ok(keys), Ok(count)) => assert_eq!(keys.len(), count, "{document}"),
            (Err(error), Err(part)) => assert!(error.to_string().contains(part), "{error}"),
            (outcome, _) => panic!("{outcome:?} is not {expected:?}"),
        }
    }
    assert!(KeySet::from_json("<html>", UnusableKeys::Skip).unwrap_err().to_string().contains("not JSON"));
    let error = KeySet::from_jwks(&[key.clone(), with("x", "".into())], UnusableKeys::Refuse).unwrap_err();
    assert!(error.to_string().starts_with("key 2 cannot be used"), "{error}");
}

#[test]
fn a_keys_times_may_be_written_in_several_ways() {
    for time in [json!(1_743_465_600.5), json!(1_743_465_600_000_u64), json!("1743465600")] {
        let mut key = Bot::new().jwk();
        key["nbf"] = time;
        assert_eq!(json!(KeySet::from_jwks(&[key], UnusableKeys::Refuse).unwrap())[0]["nbf"], 1_743_465_600);
    }
}

#[test]
fn keys_are_passed_on_without_their_secrets() {
    let mut public = Bot::new().jwk();
    public["exp"] = 2000.into();
    let mut private = public.clone();
    private["d"] = "secret".into();
    let keys = KeySet::from_jwks(&[private], UnusableKeys::Refuse).unwrap();
    assert_eq!(json!(keys), json!([public]));
    assert_eq!(serde_json::from_value::<KeySet>(json!([{"kty": "novel"}, public])).unwrap(), keys);
}

#[test]
fn a_directory_needs_https_unless_it_is_on_this_machine() {
    for (text, expected) in [
        ("https://Bot.example:443", Some("https://bot.example/.well-known/http-message-signatures-directory")),
        ("https://bot.example/jwks.json?v=2", Some("https://bot.example/jwks.json?v=2")),
        ("http://127.0.0.1:8000/keys", Some("http://127.0.0.1:8000/keys")),
        ("http://bot.example", None),
        ("bot.example", None),
        ("file:///keys.json", None),
        ("data:application/json,{}", None),
    ] {
        assert_eq!(text.parse::<DirectoryUrl>().ok().as_ref().map(DirectoryUrl::as_str), expected);
    }
}
