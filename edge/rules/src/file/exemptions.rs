//! The tables `[[exempt]]`.

use super::setting::Setting;
use crate::exemption::{ExemptField, Exemption, PathPattern};
use crate::expression::{bare_host, normal_path};
use crate::mistake::{Mistake, Mistakes};

const KEYS: [&str; 3] = ["path", "fields", "host"];
const SHAPE: &str = r#"write a line [[exempt]], and under it path = "/posts/*" and fields = ["form:text"]"#;
const FIELD_SHAPE: &str = "write query:NAME, form:NAME, json:NAME, cookie:NAME, header:NAME, body or path";
const NAMED_PLACES: [&str; 5] = ["query", "form", "json", "cookie", "header"];
const NAMELESS_PLACES: [&str; 2] = ["body", "path"];
const RATED_HEADERS: [&str; 7] =
    ["host", "user-agent", "referer", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "x-original-url"];
const MAX_EXEMPTIONS: usize = 256;
const MAX_FIELDS: usize = 64;
/// As in a verdict.
const MAX_NAME_BYTES: usize = 64;

pub(super) fn read(setting: Setting<'_>, mistakes: &mut Vec<Mistake>) -> Vec<Exemption> {
    let items = match setting.table() {
        Some(_) => Err(setting.mistake("an exemption starts with two brackets", SHAPE)),
        None => setting.list(MAX_EXEMPTIONS),
    };
    let mut exemptions = Vec::new();
    for item in items.map_err(|mistake| mistakes.push(mistake)).unwrap_or_default() {
        match exemption(item) {
            Ok(exemption) => exemptions.push(exemption),
            Err(_) if mistakes.len() >= Mistakes::MAX => break,
            Err(mistake) => mistakes.push(mistake),
        }
    }
    exemptions
}

fn exemption(item: Setting<'_>) -> Result<Exemption, Mistake> {
    let settings = item.table().ok_or_else(|| item.mistake("this is not an exemption", SHAPE))?;
    if let Some((key, at)) = settings.keys().find(|(key, _)| !KEYS.contains(key)) {
        return Err(Mistake::unknown(at, "key", key, KEYS, "an exemption's keys are path, fields and host"));
    }
    let require = |key| settings.get(key).ok_or_else(|| item.mistake(format!("this exemption has no `{key}`"), SHAPE));
    let path = require("path")?.parse(path)?;
    let listed = require("fields")?;
    let fields = listed.list(MAX_FIELDS)?.into_iter().map(|it| it.parse(field)).collect::<Result<Vec<_>, _>>()?;
    if fields.is_empty() {
        return Err(listed.mistake("`fields` is empty", FIELD_SHAPE));
    }
    Ok(Exemption { host: settings.get("host").map(|it| it.parse(host)).transpose()?, path, fields })
}

fn host(text: &str) -> Result<String, Mistake> {
    let is_odd = |char: char| !char.is_ascii_graphic() || matches!(char, '/' | '*');
    if text.is_empty() || bare_host(text) != text || text.contains(is_odd) {
        return Err(Mistake::new(0, "this is not a host", "write one such as example.com, with no scheme, port or *"));
    }
    Ok(text.into())
}

fn path(text: &str) -> Result<PathPattern, Mistake> {
    if !text.starts_with('/') {
        return Err(Mistake::new(0, "a path starts with /", r#"write one such as "/search", or "/*" for all"#));
    }
    let stem = text.strip_suffix('*').unwrap_or(text);
    if let Some(at) = stem.find('*') {
        return Err(Mistake::new(at, "* may only end a path", r#"write one such as "/posts/*""#));
    }
    if let Some(at) = stem.find(['?', '#']) {
        return Err(Mistake::new(at, "a path has no query or fragment", "name a parameter in `fields`, as query:NAME"));
    }
    let normal = normal_path(stem).into_owned();
    Ok(if stem == text { PathPattern::Exact(normal) } else { PathPattern::Prefix(normal) })
}

fn field(text: &str) -> Result<ExemptField, Mistake> {
    let (given, name) = text.split_once(':').unwrap_or((text, ""));
    let places = || NAMED_PLACES.into_iter().chain(NAMELESS_PLACES);
    let unknown = || Mistake::unknown(0, "place", given, places(), FIELD_SHAPE);
    let place = places().find(|place| *place == given).ok_or_else(unknown)?;
    let name = if place == "header" { name.to_ascii_lowercase() } else { name.into() };
    let at = text.len() - name.len();
    let cause = match (NAMED_PLACES.contains(&place), &*name) {
        (true, "") => format!("`{place}` needs a name"),
        (false, name) if !name.is_empty() => format!("`{place}` takes no name"),
        (_, name) if name.len() > MAX_NAME_BYTES => {
            format!("the name has {} bytes, and the limit is {MAX_NAME_BYTES}", name.len())
        }
        (_, name) if name.contains('*') || name.trim() != name => {
            "a name is matched exactly, with no * or spaces around it".into()
        }
        (_, name) if place == "header" && !RATED_HEADERS.contains(&name) => {
            let help = format!("the rated headers are {}; for a cookie, write cookie:NAME", RATED_HEADERS.join(", "));
            return Err(Mistake::new(at, "this header is not rated", help));
        }
        _ => return Ok(ExemptField { place, name }),
    };
    Err(Mistake::new(at, cause, FIELD_SHAPE))
}
