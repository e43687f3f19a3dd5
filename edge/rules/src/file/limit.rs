//! The keys of `rate_limit` rules.

use super::effect::{CHALLENGE_KEYS, challenge, period_seconds};
use super::setting::{Setting, Settings};
use crate::expression::{Operand, RegexBudget};
use crate::limit::{RateLimit, Terms};
use crate::mistake::Mistake;

const MAX_KEY_FIELDS: usize = 8;
const MAX_STATUSES: usize = 500;

pub(super) fn read(settings: &Settings<'_>, budget: &mut RegexBudget) -> Result<RateLimit, Mistake> {
    // A fault in these is reported where they are read.
    let text = |key| settings.get(key).and_then(|setting| setting.text().ok()).unwrap_or_default().trim();
    let mut names = vec![text("name")];
    let mut key = |text: &str| Operand::parse_key(text, budget);
    let by = match settings.get("by") {
        Some(by) => {
            let fields = by.list(MAX_KEY_FIELDS)?;
            names.extend(fields.iter().map(|field| field.as_written().trim()));
            fields.into_iter().map(|field| field.parse(&mut key)).collect()
        }
        None => {
            names.push("ip.src");
            key("ip.src").map(|address| vec![address])
        }
    };
    let terms = Terms {
        when: text("when").into(),
        limit: settings.require("limit")?.number(1..=1_000_000_000)?,
        period_seconds: period_seconds(settings.require("period")?)?,
        by: by?,
        statuses: settings.get("statuses").map_or(Ok(Vec::new()), statuses)?,
        is_for_fleet: is_second(settings, "scope", ["edge", "fleet"])?,
    };
    let challenges = is_second(settings, "over_limit", ["refuse", "challenge"])?;
    if let Some((key, at)) = settings.keys().find(|(key, _)| !challenges && CHALLENGE_KEYS.contains(key)) {
        let cause = format!("`{key}` has no meaning for a limit that refuses");
        return Err(Mistake::new(at, cause, "remove it, or add over_limit = \"challenge\""));
    }
    Ok(RateLimit::new(terms, &names, challenges.then(|| challenge(settings)).transpose()?))
}

/// Of a key that takes one of two words, of which the first is its default.
fn is_second(settings: &Settings<'_>, key: &'static str, words: [&str; 2]) -> Result<bool, Mistake> {
    let Some(setting) = settings.get(key) else { return Ok(false) };
    let written = setting.text()?;
    let index = words.iter().position(|word| word.eq_ignore_ascii_case(written.trim()));
    index.map(|index| index == 1).ok_or_else(|| {
        let help = format!("write \"{}\" or \"{}\"", words[0], words[1]);
        Mistake::unknown(setting.at(), key, written, words, &help)
    })
}

fn statuses(setting: Setting<'_>) -> Result<Vec<u16>, Mistake> {
    let statuses = setting.list(MAX_STATUSES)?;
    if statuses.is_empty() {
        return Err(setting.mistake("`statuses` is empty", "name some, or leave the key out to count every request"));
    }
    statuses.into_iter().map(|status| Ok(status.number(100..=599)? as u16)).collect()
}
