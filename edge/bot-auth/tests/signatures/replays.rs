use whorl_bot_auth::{Nonces, verify};

use super::*;

fn spend(nonces: &Nonces, request: &Request<'_>, signers: &[Signer]) -> bool {
    let valid = verify(request, signers, second(1030)).unwrap();
    let foreseen = nonces.are_unspent(request, &valid);
    assert_eq!(nonces.spend(request, &valid), foreseen);
    foreseen
}

fn parameters(nonce: &str, created: u64) -> String {
    format!("{};nonce=\"{nonce}\"", PARAMETERS.replace("1000", &created.to_string()))
}

#[test]
fn a_nonce_is_good_once_and_a_full_memory_refuses_what_it_has_forgotten() {
    let bot = Bot::new();
    let nonces = Nonces::with_capacity(2);
    for (name, nonce, created, is_fresh) in [
        ("A", "a", 1001, true),
        ("A", "a", 1001, false),
        ("A", "a", 1002, false),
        ("A", "b", 1002, true),
        ("A", "c", 1003, true),
        ("A", "a", 1001, false),
        ("A", "d", 1001, false),
        ("A", "c", 1003, false),
        ("A", "d", 1004, true),
        ("B", "c", 1001, true),
    ] {
        let signed = bot.sign("s", &[AUTHORITY], &parameters(nonce, created));
        let spent = spend(&nonces, &request(&signed.headers()), &[bot.listed(name, None)]);
        assert_eq!(spent, is_fresh, "{name} {nonce} {created}");
    }
}

#[test]
fn with_no_nonce_a_signature_is_good_from_one_address_and_once_for_each_target() {
    let bot = Bot::new();
    let nonces = Nonces::default();
    let signed = bot.sign("s", &[AUTHORITY], PARAMETERS);
    let headers = signed.headers();
    for (ip, path, is_fresh) in [
        ("192.0.2.1", "/", true),
        ("192.0.2.1", "/", false),
        ("192.0.2.2", "/a.css", false),
        ("192.0.2.1", "/a.css", true),
    ] {
        let mut request = request(&headers);
        request.ip = ip.parse().ok();
        request.path = Some(path);
        assert_eq!(spend(&nonces, &request, &[bot.listed("A", None)]), is_fresh, "{ip} {path}");
    }
}

#[test]
fn a_copy_with_a_signature_left_off_or_relabelled_is_a_replay() {
    let bot = Bot::new();
    let signers = [bot.listed("A", None)];
    let nonces = Nonces::default();
    let first = bot.sign("s", &[AUTHORITY], &parameters("a", 1000));
    let second = bot.sign("t", &[AUTHORITY], &parameters("b", 1000));
    let relabelled = bot.sign("u", &[AUTHORITY], &parameters("a", 1000));
    assert!(spend(&nonces, &request(&[first.headers(), second.headers()].concat()), &signers));
    assert!(!spend(&nonces, &request(&second.headers()), &signers));
    assert!(!spend(&nonces, &request(&relabelled.headers()), &signers));
}
