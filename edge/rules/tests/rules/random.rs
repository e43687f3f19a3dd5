//! Seeded inputs, against plain twins.

use fastrand::Rng;
use whorl_rules::{Facts, Rules};

use crate::{JA4, at, examples, hits, visitor};

fn text(rng: &mut Rng, pieces: &[&str], max: usize) -> String {
    (0..rng.usize(..=max)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

fn glob(pattern: &[u8], text: &[u8]) -> bool {
    match pattern {
        [] => text.is_empty(),
        [b'*', rest @ ..] => (0..=text.len()).any(|skip| glob(rest, &text[skip..])),
        [byte, rest @ ..] => text.first() == Some(byte) && glob(rest, &text[1..]),
    }
}

fn comparison(rng: &mut Rng, facts: &Facts<'_>) -> (String, bool) {
    let part = text(rng, &["a", "b", "A"], 2);
    let number = rng.u8(..12);
    let pattern = text(rng, &["", "*"], 1) + &text(rng, &["a", "b", "A", "a*", "b*"], 3);
    let ranges: Vec<_> = (0..rng.usize(..4)).map(|_| (rng.u8(..10), rng.u8(..5))).map(|(a, n)| a..=a + n).collect();
    let set: String = ranges.iter().map(|range| format!("{}..{} ", range.start(), range.end())).collect();
    let agent =
        |test, holds: &dyn Fn(&str) -> bool| (format!("http.user_agent {test}"), facts.request.ua.is_some_and(holds));
    let score =
        |test, holds: &dyn Fn(u8) -> bool| (format!("cf.bot_management.score {test}"), facts.score.is_some_and(holds));
    match rng.u8(..8) {
        0 => agent(format!("ne {part:?}"), &|agent| agent != part),
        1 => agent(format!("contains {part:?}"), &|agent| agent.contains(&part)),
        2 => agent(format!("matches \"{part}$\""), &|agent| agent.ends_with(&part)),
        3 => agent(format!("strict wildcard {pattern:?}"), &|agent| glob(pattern.as_bytes(), agent.as_bytes())),
        4 => agent(format!("wildcard {pattern:?}"), &|agent| {
            glob(pattern.to_lowercase().as_bytes(), agent.to_lowercase().as_bytes())
        }),
        5 => score(format!("< {number}"), &|score| score < number),
        6 => score(format!("ge {number}"), &|score| score >= number),
        _ => score(format!("in {{{set}}}"), &|score| ranges.iter().any(|range| range.contains(&score))),
    }
}

/// With its value, and with parentheses only where it binds less tightly than its parent needs.
fn expression(rng: &mut Rng, facts: &Facts<'_>, depth: u8, needed: usize) -> (String, bool) {
    if depth == 0 || rng.u8(..4) == 0 {
        return comparison(rng, facts);
    }
    let level = rng.usize(..4);
    let sign = [["or", "||"], ["xor", "^^"], ["and", "&&"], ["not", "!"]][level][rng.usize(..2)];
    let [(left, a), (right, b)] = [(); 2].map(|()| expression(rng, facts, depth - 1, level));
    let written = format!("{} {sign} {right}", if level == 3 { "" } else { &left });
    (if level < needed { format!("({written})") } else { written }, [a || b, a ^ b, a && b, !b][level])
}

#[test]
fn expressions_agree_with_a_plain_evaluation() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..5000 {
        let agent = text(&mut rng, &["a", "b", "A"], 5);
        let mut facts = Facts { score: Some(rng.u8(..14)).filter(|score| *score < 12), ..Facts::default() };
        facts.request.ua = (rng.u8(..8) > 0).then_some(&agent);
        let (when, expected) = expression(&mut rng, &facts, 4, 0);
        assert_eq!(hits(&when, &facts), expected, "{when} on {:?} and {:?}", facts.request.ua, facts.score);
    }
}

#[test]
fn a_rule_as_the_dashboard_writes_it_hits_the_path_as_logged() {
    let mut rng = Rng::with_seed(2);
    let pieces =
        ["/", "/", ".", "..", "%2e", "%2f", "%", "%6", "1", "a", "é", "\\", "\"", "'''", "\n", " ", "://", "*"];
    for _ in 0..20_000 {
        let path = format!("/{}", text(&mut rng, &pieces, 7));
        let is_plain = |byte| (b' '..=b'~').contains(&byte) && !b"\"\\".contains(&byte);
        let escape = |byte: u8| if is_plain(byte) { char::from(byte).into() } else { format!("\\x{byte:02x}") };
        let quoted: String = path.bytes().map(escape).collect();
        let mut facts = visitor();
        facts.request.path = Some(&path);
        let when = format!("cf.bot_management.ja4 eq \"{JA4}\" and http.request.uri.path eq \"{quoted}\"");
        assert!(hits(&when, &facts), "{path:?}");
    }
}

#[test]
fn a_mangled_file_is_taken_or_refused_in_printable_words() {
    let mut rng = Rng::with_seed(3);
    let mut files = examples::in_manual();
    files.push(examples::DEPLOYED.into());
    let pieces =
        ["\"", "'", "\\", "\\x", "r#", "(", "[*]", "{", "é", "“", "\u{1b}", "\\u001b", "\r", "\n", "\0", "'''", ".."];
    let mut taken = 0;
    for _ in 0..20_000 {
        let mut file = files[rng.usize(..files.len())].clone().into_bytes();
        for _ in 0..rng.usize(1..4) {
            let start = rng.usize(..file.len());
            let end = file.len().min(start + rng.usize(..4));
            file.splice(
                start..end,
                if rng.u8(..8) == 0 { vec![rng.u8(..)] } else { text(&mut rng, &pieces, 2).into() },
            );
        }
        match Rules::parse(&file) {
            Ok(rules) => {
                assert!(rules.decide(&visitor(), at(0)).rule.is_none_or(|rule| rule < rules.len()));
                taken += 1;
            }
            Err(mistakes) => {
                let message = mistakes.to_string();
                let is_printable = !message.contains(|char: char| char.is_control() && char != '\n');
                assert!(message.starts_with("line ") && is_printable, "{message:?}");
            }
        }
    }
    assert!(taken > 200, "only {taken} files got past the parser");
}
