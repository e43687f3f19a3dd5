//! The keys of `redirect` and `respond` rules.

use super::effect::header_value;
use super::setting::{Setting, Settings};
use crate::expression::{Operand, RegexBudget};
use crate::mistake::Mistake;
use crate::redirect::{MAX_LOCATION_BYTES, Redirect, Target, authority_of, is_authority};
use crate::reply::{PLAIN_TEXT, ReplyRule};

/// With its headers, it fits the buffer that HAProxy has for a reply.
const MAX_BODY_BYTES: usize = 8192;
const REDIRECT_STATUSES: [u32; 5] = [301, 302, 303, 307, 308];

pub(super) fn redirect(settings: &Settings<'_>, budget: &mut RegexBudget) -> Result<ReplyRule, Mistake> {
    let target = match settings.get("url_expression") {
        Some(second) if settings.get("url").is_some() => {
            return Err(second.mistake("this rule has both `url` and `url_expression`", "remove one of them"));
        }
        Some(expression) => Target::built_by(expression.parse(|text| Operand::parse_text(text, budget))?),
        None => Target::Fixed(settings.require("url")?.parse(fixed_url)?),
    };
    let flag = |key| settings.get(key).map_or(Ok(false), Setting::flag);
    let status = settings.get("status").map_or(Ok(302), redirect_status)?;
    Ok(ReplyRule::Redirect(Redirect {
        status,
        target,
        keeps_path: flag("keep_path")?,
        keeps_query: flag("keep_query")?,
    }))
}

pub(super) fn respond(settings: &Settings<'_>) -> Result<ReplyRule, Mistake> {
    let written = settings.require("status")?;
    let status = written.number(200..=599)? as u16;
    if (300..400).contains(&status) {
        return Err(written.mistake(format!("`respond` cannot answer with {status}"), "write action = \"redirect\""));
    }
    let body = settings.get("body").map(|body| body.parse(|text| checked_body(text, status))).transpose()?;
    let content_type = settings.get("content_type").map(|it| it.parse(media_type)).transpose()?;
    let content_type = content_type.unwrap_or_else(|| PLAIN_TEXT.into());
    Ok(ReplyRule::Respond { status, content_type, body: body.unwrap_or_default() })
}

fn redirect_status(setting: Setting<'_>) -> Result<u16, Mistake> {
    let status = setting.number(0..=999).ok().filter(|status| REDIRECT_STATUSES.contains(status));
    let help = "write 301, 302, 303, 307 or 308, without quotes";
    status.map(|status| status as u16).ok_or_else(|| setting.mistake("this is not a redirect's status", help))
}

fn fixed_url(written: &str) -> Result<String, Mistake> {
    let url = written.trim();
    let mistake = |cause: &str, help| Err(Mistake::new(0, cause, help));
    if let Some(at) = written.trim_end().find(|char: char| char.is_control() || char == '\\') {
        return Err(Mistake::new(at, "a URL has no backslash or control character", "remove or percent-encode this"));
    }
    match authority_of(url) {
        _ if url.len() > MAX_LOCATION_BYTES => {
            mistake(&format!("this has {} bytes, and the limit is {MAX_LOCATION_BYTES}", url.len()), "shorten it")
        }
        _ if url.contains("${") => {
            mistake("`url` is fixed, and nothing fills in `${…}`", "write url_expression = 'wildcard_replace(…)'")
        }
        Some(authority) if is_authority(authority) => Ok(url.into()),
        Some(_) => mistake("this URL has no valid host", "write the host in ASCII, with no user or password"),
        None if url.starts_with("//") => mistake("this URL has no scheme", "start it with https://, or with one slash"),
        None if url.starts_with('/') => Ok(url.into()),
        None if url.contains('(') => mistake("`url` takes no expression", "name the key `url_expression`"),
        None => mistake("this is neither a URL nor a path", "start it with https://, http:// or /"),
    }
}

fn checked_body(body: &str, status: u16) -> Result<String, Mistake> {
    if body.len() > MAX_BODY_BYTES {
        let cause = format!("the body has {} bytes, and the limit is {MAX_BODY_BYTES}", body.len());
        return Err(Mistake::new(0, cause, "shorten it, or redirect to a page"));
    }
    if matches!(status, 204 | 205) && !body.is_empty() {
        return Err(Mistake::new(
            0,
            format!("a response with the status {status} has no body"),
            "remove it, or write 200",
        ));
    }
    Ok(body.into())
}

/// Bodies are sent in UTF-8, which a browser does not assume of text.
fn media_type(written: &str) -> Result<String, Mistake> {
    let value = header_value(written)?;
    let is_token = |part: &str| !part.is_empty() && !part.contains([' ', '/', ':', ',']);
    match value.split(';').next().and_then(|essence| essence.trim_end().split_once('/')) {
        Some(("text", subtype)) if is_token(subtype) && !value.contains(';') => Ok(value + "; charset=utf-8"),
        Some((kind, subtype)) if is_token(kind) && is_token(subtype) => Ok(value),
        _ => {
            Err(Mistake::new(0, "this is not a media type", "write one such as \"text/html\" or \"application/json\""))
        }
    }
}
