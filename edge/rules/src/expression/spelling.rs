//! Literals, respelt as their field's values are, so that a rule hits what its author meant.

use whorl_schemas::Ja4;

use super::field::{CONTINENTS, Field, Form, Map, PlaceField};
use super::literal::Text;
use super::operand::Operand;
use super::pattern::Wildcard;
use super::reader::Buffer;
use super::test::Test;
use super::uri;
use crate::mistake::Mistake;

/// A value passes if it passes either.
#[derive(Clone, Default)]
pub(super) struct Tests {
    pub(super) normal: Option<Test>,
    pub(super) as_sent: Option<Test>,
}

impl From<Test> for Tests {
    fn from(test: Test) -> Self {
        Self { normal: Some(test), as_sent: None }
    }
}

/// Whorl's categories, each with Cloudflare's names for it.
const CATEGORIES: [(&str, &[&str]); 8] = [
    ("search_engine", &["Search Engine Crawler"]),
    ("ai_crawler", &["AI Crawler", "AI Assistant", "AI Search"]),
    ("monitoring", &["Monitoring & Analytics"]),
    ("link_preview", &["Page Preview"]),
    ("feed_fetcher", &["Feed Fetcher"]),
    ("seo", &["Search Engine Optimization"]),
    ("archiver", &["Archiver"]),
    ("other", &["Other"]),
];

/// These match no bot. To take them for `other` would make a rule that allows one of them allow all the rest.
const CATEGORIES_OF_CLOUDFLARE_ONLY: [&str; 7] = [
    "Academic Research",
    "Accessibility",
    "Advertising & Marketing",
    "Aggregator",
    "Security",
    "Social Media Marketing",
    "Webhooks",
];

const ATTACK_CLASSES: [&str; 4] = ["attack", "likely_attack", "likely_clean", "clean"];

/// The value is one of these texts.
pub(super) fn one_of(operand: &Operand, texts: impl IntoIterator<Item = Text>) -> Result<Tests, Mistake> {
    let mut normal = Vec::new();
    let mut as_sent = Vec::new();
    for text in texts {
        let respelt = whole(operand, &text)?;
        if is_normal_uri(operand) && uri::has_odd_segments(&respelt, true) {
            as_sent.push(text.bytes);
        }
        normal.push(respelt);
    }
    Ok(Tests { normal: Some(Test::texts(normal)), as_sent: (!as_sent.is_empty()).then(|| Test::texts(as_sent)) })
}

/// The value is these pieces, with anything between them.
pub(super) fn in_order(operand: &Operand, pieces: Vec<Text>) -> Tests {
    let written: Vec<_> = pieces.into_iter().map(|piece| piece.bytes).collect();
    let respelt: Vec<_> = written.iter().map(|piece| part(operand, piece)).collect();
    // Who looks for `%2e` means that spelling, not every dot.
    let seeks_escapes = has_normal_escapes(operand) && written.iter().any(|piece| uri::has_needless_escapes(piece));
    let is_odd = is_normal_uri(operand) && respelt.iter().any(|piece| uri::has_odd_segments(piece, false));
    Tests {
        normal: (!seeks_escapes).then(|| Test::Wildcard(Wildcard::new(respelt))),
        as_sent: (seeks_escapes || is_odd).then(|| Test::Wildcard(Wildcard::new(written))),
    }
}

fn is_normal_uri(operand: &Operand) -> bool {
    matches!(operand.field, Field::Uri(_, Form::Normal))
}

fn has_normal_escapes(operand: &Operand) -> bool {
    is_normal_uri(operand) || matches!(operand.field, Field::Map(Map::Arguments(Form::Normal), _))
}

pub(super) fn part(operand: &Operand, written: &[u8]) -> Vec<u8> {
    let mut respelt = written.to_vec();
    if has_normal_escapes(operand) {
        let mut buffer = Buffer::new();
        uri::push_with_normal_escapes(written, &mut buffer);
        respelt = buffer.to_vec();
    }
    let has_no_case = operand.field.case().is_some();
    if has_no_case || respelt != written { in_case_of(operand, respelt) } else { respelt }
}

fn whole(operand: &Operand, Text { at, bytes }: &Text) -> Result<Vec<u8>, Mistake> {
    let text = String::from_utf8_lossy(bytes);
    let mistake = |cause: String, help: &str| Err(Mistake::new(*at, cause, help));
    let respelt = match operand.field {
        Field::Ja4 | Field::Ja3 | Field::VerifiedCategory | Field::ClaimedCategory if bytes.is_empty() => {
            let help = "to ask whether it is absent, write not (field ne \"\")";
            return mistake("this field is never empty, only absent".into(), help);
        }
        Field::Ja4 => match text.parse::<Ja4>() {
            Ok(ja4) => ja4.to_ascii().to_vec(),
            Err(error) => {
                return mistake(error.to_string(), "copy all of it; for a part, use `contains` or `wildcard`");
            }
        },
        Field::Ja3 if bytes.len() != 32 || !bytes.iter().all(u8::is_ascii_hexdigit) => {
            return mistake("a JA3 hash has 32 hex digits".into(), "for a JA4, the field is cf.bot_management.ja4");
        }
        Field::Host if uri::bare_host(&text) != text.trim_end_matches('.') || text.contains('/') => {
            return mistake("a host is compared without its scheme, port or path".into(), "write only the name");
        }
        Field::AttackClass if !ATTACK_CLASSES.contains(&&*text) => {
            let help = format!("the classes are {}", ATTACK_CLASSES.join(", "));
            return Err(Mistake::unknown(*at, "class", &text, ATTACK_CLASSES, &help));
        }
        Field::Place(PlaceField::Continent) if !CONTINENTS.iter().any(|(code, _)| code.eq_ignore_ascii_case(&text)) => {
            return mistake("this is not a continent's code".into(), "the codes are AF, AN, AS, EU, NA, OC and SA");
        }
        Field::Country if text.eq_ignore_ascii_case("UK") => "GB".into(),
        Field::Host => uri::bare_host(&text).into(),
        Field::VerifiedCategory | Field::ClaimedCategory => category(&text, *at)?.into(),
        _ => return Ok(part(operand, bytes)),
    };
    Ok(in_case_of(operand, respelt))
}

fn category(text: &str, at: usize) -> Result<&'static str, Mistake> {
    let is_meant = |name: &&str| name.eq_ignore_ascii_case(text);
    let own = CATEGORIES.iter().find(|(name, others)| is_meant(name) || others.iter().any(is_meant));
    own.map(|(name, _)| *name).or(CATEGORIES_OF_CLOUDFLARE_ONLY.into_iter().find(is_meant)).ok_or_else(|| {
        let names = CATEGORIES.map(|(name, _)| name);
        let known = names.into_iter().chain(CATEGORIES.iter().flat_map(|(_, others)| others.iter().copied()));
        Mistake::unknown(at, "category", text, known, &format!("the categories are {}", names.join(", ")))
    })
}

fn in_case_of(operand: &Operand, mut text: Vec<u8>) -> Vec<u8> {
    if let Some(case) = operand.case {
        case.apply(&mut text);
    }
    text
}
