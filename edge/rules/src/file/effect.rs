//! A rule's action, with the keys that belong to it.

use std::sync::Arc;
use std::time::Duration;

use whorl_schemas::{Action, Level, ProtectMode};

use super::setting::{Setting, Settings};
use super::{limit, reply};
use crate::Challenge;
use crate::expression::RegexBudget;
use crate::limit::RateLimit;
use crate::mistake::Mistake;
use crate::rule::{Effect, HeaderChange};

const COMMON_KEYS: [&str; 5] = ["name", "when", "action", "log_only", "expires"];
pub(super) const CHALLENGE_KEYS: [&str; 2] = ["level", "lifetime"];
/// A key that several actions take is put down to the first.
const OWN_KEYS: [(Kind, &[&str]); 7] = [
    (Kind::Challenge, &CHALLENGE_KEYS),
    (Kind::Limit, &["limit", "period", "by", "statuses", "scope", "over_limit", "level", "lifetime"]),
    (Kind::SetHeader, &["header", "value"]),
    (Kind::RemoveHeader, &["header"]),
    (Kind::Protect, &["mode"]),
    (Kind::Respond, &["status", "body", "content_type"]),
    (Kind::Redirect, &["url", "url_expression", "status", "keep_path", "keep_query"]),
];

const ACTIONS: [(&str, Kind); 13] = [
    ("allow", Kind::End(Action::Allow)),
    ("skip", Kind::End(Action::Allow)),
    ("block", Kind::End(Action::Block)),
    ("challenge", Kind::Challenge),
    ("managed_challenge", Kind::Challenge),
    ("js_challenge", Kind::Challenge),
    ("redirect", Kind::Redirect),
    ("respond", Kind::Respond),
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
const MAX_HEADER_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    End(Action),
    Challenge,
    Redirect,
    Respond,
    Protect,
    Log,
    Limit,
    SetHeader,
    RemoveHeader,
}

pub(super) fn keys<'a>() -> impl Iterator<Item = &'a str> {
    let own = || OWN_KEYS.iter().flat_map(|(_, keys)| keys.iter().copied()).enumerate();
    let firsts = own().filter(move |(index, key)| own().all(|(earlier, other)| earlier >= *index || other != *key));
    COMMON_KEYS.into_iter().chain(firsts.map(|(_, key)| key))
}

pub(super) fn is_key(key: &str) -> bool {
    COMMON_KEYS.contains(&key) || owner_of(key).is_some()
}

fn owner_of(key: &str) -> Option<&'static str> {
    let (owner, _) = OWN_KEYS.iter().find(|(_, keys)| keys.contains(&key))?;
    ACTIONS.iter().find(|(_, kind)| kind == owner).map(|(name, _)| *name)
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
            let help = "the actions are allow, block, challenge, redirect, respond, protect, log, rate_limit, \
                set_header and remove_header";
            Mistake::unknown(action.at(), "action", written, ACTIONS.map(|(name, _)| name), help)
        })?;
        let own_keys = OWN_KEYS.iter().find(|(owner, _)| *owner == kind).map_or(&[][..], |(_, keys)| keys);
        if let Some((key, at)) = settings.keys().find(|(key, _)| !COMMON_KEYS.contains(key) && !own_keys.contains(key))
        {
            let help = format!("remove it, or write action = \"{}\"", owner_of(key).unwrap_or_default());
            return Err(Mistake::new(at, format!("`{key}` has no meaning for the action `{name}`"), help));
        }
        let one_too_many = |what, max| action.mistake(format!("a file may have {max} {what}"), "join or remove some");
        match kind {
            Kind::End(action) => Ok(Effect::End(action)),
            Kind::Challenge => Ok(Effect::Challenge(challenge(settings)?)),
            Kind::Redirect => Ok(Effect::Reply(Arc::new(reply::redirect(settings, budget)?))),
            Kind::Respond => Ok(Effect::Reply(Arc::new(reply::respond(settings)?))),
            Kind::Protect => Ok(Effect::Protect(settings.get("mode").map_or(Ok(ProtectMode::Auto), mode)?)),
            Kind::Log => Ok(Effect::Log),
            Kind::Limit if self.rate_limits == RateLimit::MAX_PER_FILE => {
                Err(one_too_many("rate limits", RateLimit::MAX_PER_FILE))
            }
            Kind::Limit => {
                self.rate_limits += 1;
                Ok(Effect::Limit(limit::read(settings, budget)?))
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

pub(super) fn challenge(settings: &Settings<'_>) -> Result<Challenge, Mistake> {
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

pub(super) fn header_value(value: &str) -> Result<String, Mistake> {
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
