//! A rule's action, with the keys that belong to it.

use std::time::Duration;

use whorl_schemas::{Action, Level, ProtectMode};

use super::setting::{Setting, Settings};
use crate::Challenge;
use crate::expression::{Operand, RegexBudget};
use crate::limit::{RateLimit, Terms};
use crate::mistake::Mistake;
use crate::rule::{Effect, HeaderChange};

const COMMON_KEYS: [&str; 5] = ["name", "when", "action", "log_only", "expires"];
const LIMIT_KEYS: [&str; 4] = ["limit", "period", "by", "statuses"];
const HEADER_KEYS: [&str; 2] = ["header", "value"];
const CHALLENGE_KEYS: [&str; 2] = ["level", "lifetime"];
const PROTECT_KEYS: [&str; 1] = ["mode"];

const ACTIONS: [(&str, Kind); 11] = [
    ("allow", Kind::End(Action::Allow)),
    ("skip", Kind::End(Action::Allow)),
    ("block", Kind::End(Action::Block)),
    ("challenge", Kind::Challenge),
    ("managed_challenge", Kind::Challenge),
    ("js_challenge", Kind::Challenge),
    ("protect", Kind::Protect),
    ("log", Kind::Log),
    ("rate_limit", Kind::Limit),
    ("set_header", Kind::SetHeader),
    ("remove_header", Kind::RemoveHeader),
];

/// To change one of these would let the proxy and the origin disagree on where a request ends, or where it goes.
const FRAMING_HEADERS: [&str; 8] =
    ["connection", "content-length", "host", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"];

const MAX_PERIOD_SECONDS: u32 = 86_400;
const MAX_KEY_FIELDS: usize = 8;
const MAX_STATUSES: usize = 500;
const MAX_HEADER_BYTES: usize = 4096;

#[derive(Clone, Copy)]
enum Kind {
    End(Action),
    Challenge,
    Protect,
    Log,
    Limit,
    SetHeader,
    RemoveHeader,
}

pub(super) fn keys<'a>() -> impl Iterator<Item = &'a str> {
    COMMON_KEYS.into_iter().chain(LIMIT_KEYS).chain(HEADER_KEYS).chain(CHALLENGE_KEYS).chain(PROTECT_KEYS)
}

pub(super) fn is_key(key: &str) -> bool {
    keys().any(|known| known == key)
}

/// What the rules so far have taken of a file's limits.
#[derive(Default)]
pub(super) struct Effects {
    pub(super) header_changes: Vec<HeaderChange>,
    rate_limits: usize,
}

impl Effects {
    pub(super) fn read(&mut self, settings: &Settings<'_>, budget: &mut RegexBudget) -> Result<Effect, Mistake> {
        let action = settings.require("action")?;
        let written = action.text()?;
        let spelling = written.trim().to_ascii_lowercase().replace([' ', '-'], "_");
        let (name, kind) = ACTIONS.into_iter().find(|(name, _)| *name == spelling).ok_or_else(|| {
            let help =
                "the actions are allow, block, challenge, protect, log, rate_limit, set_header and remove_header";
            Mistake::unknown(action.at(), "action", written, ACTIONS.map(|(name, _)| name), help)
        })?;
        let own_keys: &[&str] = match kind {
            Kind::End(_) | Kind::Log => &[],
            Kind::Challenge => &CHALLENGE_KEYS,
            Kind::Protect => &PROTECT_KEYS,
            Kind::Limit => &LIMIT_KEYS,
            Kind::SetHeader => &HEADER_KEYS,
            Kind::RemoveHeader => &["header"],
        };
        if let Some((key, at)) = settings.keys().find(|(key, _)| !COMMON_KEYS.contains(key) && !own_keys.contains(key))
        {
            let owner = match key {
                _ if LIMIT_KEYS.contains(&key) => "rate_limit",
                _ if CHALLENGE_KEYS.contains(&key) => "challenge",
                _ if PROTECT_KEYS.contains(&key) => "protect",
                _ => "set_header",
            };
            let help = format!("remove it, or write action = \"{owner}\"");
            return Err(Mistake::new(at, format!("`{key}` has no meaning for the action `{name}`"), help));
        }
        let one_too_many = |what, max| action.mistake(format!("a file may have {max} {what}"), "join or remove some");
        match kind {
            Kind::End(action) => Ok(Effect::End(action)),
            Kind::Challenge => Ok(Effect::Challenge(challenge(settings)?)),
            Kind::Protect => Ok(Effect::Protect(settings.get("mode").map_or(Ok(ProtectMode::Auto), mode)?)),
            Kind::Log => Ok(Effect::Log),
            Kind::Limit if self.rate_limits == RateLimit::MAX_PER_FILE => {
                Err(one_too_many("rate limits", RateLimit::MAX_PER_FILE))
            }
            Kind::Limit => {
                self.rate_limits += 1;
                Ok(Effect::Limit(RateLimit::new(terms(settings, budget)?)))
            }
            _ if self.header_changes.len() == HeaderChange::MAX_PER_FILE => {
                Err(one_too_many("header rules", HeaderChange::MAX_PER_FILE))
            }
            Kind::SetHeader | Kind::RemoveHeader => {
                let name = settings.require("header")?.parse(header_name)?;
                let value = matches!(kind, Kind::SetHeader).then(|| settings.require("value")?.parse(header_value));
                self.header_changes.push(HeaderChange { name, value: value.transpose()? });
                Ok(Effect::ChangeHeader(self.header_changes.len() - 1))
            }
        }
    }
}

fn challenge(settings: &Settings<'_>) -> Result<Challenge, Mistake> {
    let mut challenge = Challenge::default();
    if let Some(level) = settings.get("level") {
        let written = level.text()?;
        let is_named = |known: &Level| known.name().eq_ignore_ascii_case(written.trim());
        let help = "write \"check\", which needs no JavaScript, or \"proof\"";
        let unknown = || level.mistake(format!("`{written}` is not a challenge's level"), help);
        challenge.level = [Level::Check, Level::Proof].into_iter().find(is_named).ok_or_else(unknown)?;
    }
    if let Some(lifetime) = settings.get("lifetime") {
        challenge.lifetime = Duration::from_secs(period_seconds(lifetime)?.into());
    }
    Ok(challenge)
}

fn mode(setting: Setting<'_>) -> Result<ProtectMode, Mistake> {
    let written = setting.text()?;
    let help = "write \"auto\", \"always\" or \"off\"";
    written.parse().map_err(|_| setting.mistake(format!("`{written}` is not a mode of protection"), help))
}

fn terms(settings: &Settings<'_>, budget: &mut RegexBudget) -> Result<Terms, Mistake> {
    let mut key = |text: &str| Operand::parse_key(text, budget);
    let by = match settings.get("by") {
        Some(by) => by.list(MAX_KEY_FIELDS)?.into_iter().map(|field| field.parse(&mut key)).collect(),
        None => key("ip.src").map(|address| vec![address]),
    };
    Ok(Terms {
        // A fault in `when` is reported where that is read.
        when: settings.get("when").and_then(|when| when.text().ok()).unwrap_or_default().trim().into(),
        limit: settings.require("limit")?.number(1..=1_000_000_000)?,
        period_seconds: period_seconds(settings.require("period")?)?,
        by: by?,
        statuses: settings.get("statuses").map_or(Ok(Vec::new()), statuses)?,
    })
}

fn statuses(setting: Setting<'_>) -> Result<Vec<u16>, Mistake> {
    let statuses = setting.list(MAX_STATUSES)?;
    if statuses.is_empty() {
        return Err(setting.mistake("`statuses` is empty", "name some, or leave the key out to count every request"));
    }
    statuses.into_iter().map(|status| Ok(status.number(100..=599)? as u16)).collect()
}

pub(super) fn period_seconds(setting: Setting<'_>) -> Result<u32, Mistake> {
    let Ok(text) = setting.text() else { return setting.number(1..=MAX_PERIOD_SECONDS) };
    let (count, unit) = text.split_at(text.find(|char: char| !char.is_ascii_digit()).unwrap_or(text.len()));
    let unit_seconds = match unit.trim() {
        "" | "s" | "sec" | "second" | "seconds" => 1,
        "m" | "min" | "minute" | "minutes" => 60,
        "h" | "hour" | "hours" => 3600,
        "d" | "day" => 86_400,
        _ => 0,
    };
    let seconds = count.parse::<u32>().ok().and_then(|count| count.checked_mul(unit_seconds));
    seconds.filter(|seconds| (1..=MAX_PERIOD_SECONDS).contains(seconds)).ok_or_else(|| {
        setting.mistake(format!("`{text}` is not a period from a second to a day"), "write \"10s\", \"5m\" or \"1h\"")
    })
}

fn header_name(name: &str) -> Result<String, Mistake> {
    let is_token = |char: char| char.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(char);
    if let Some(at) = name.find(|char| !is_token(char)).or(name.is_empty().then_some(0)) {
        return Err(Mistake::new(at, "this is not a header's name", "use letters, digits and hyphens, with no colon"));
    }
    if FRAMING_HEADERS.iter().any(|framing| framing.eq_ignore_ascii_case(name)) {
        let help = "it frames or routes the request, so change it in the proxy";
        return Err(Mistake::new(0, format!("a rule may not change `{name}`"), help));
    }
    within_header_limit(name)
}

fn header_value(value: &str) -> Result<String, Mistake> {
    match value.find(|char| !matches!(char, ' '..='~')) {
        Some(at) => Err(Mistake::new(at, "a header's value must be printable ASCII", "remove or percent-encode this")),
        None => within_header_limit(value.trim()),
    }
}

fn within_header_limit(text: &str) -> Result<String, Mistake> {
    if text.len() > MAX_HEADER_BYTES {
        let cause = format!("this has {} bytes, and the limit is {MAX_HEADER_BYTES}", text.len());
        return Err(Mistake::new(0, cause, "shorten it"));
    }
    Ok(text.into())
}
