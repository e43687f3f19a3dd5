//! The table `[lists]`.

use std::time::Duration;

use super::effect::period_seconds;
use super::setting::{Setting, Settings};
use crate::expression::{List, Lists};
use crate::list::{ExternalList, ListSource};
use crate::mistake::{Mistake, Mistakes};

const KEYS: [&str; 3] = ["file", "url", "refresh"];
const SHAPE: &str = "write a line [lists], and under it lines such as office = [\"192.0.2.0/24\"]";
const EXTERNAL_SHAPE: &str = r#"write {file = "bad.txt"} or {url = "https://example.com/bad.txt", refresh = "1h"}"#;
const DEFAULT_REFRESH_SECONDS: u32 = 3600;
/// Each may take tens of megabytes.
const MAX_EXTERNAL: usize = 64;

pub(super) fn read(setting: Setting<'_>, mistakes: &mut Vec<Mistake>) -> Lists {
    let mut lists = Lists::default();
    let Some(table) = setting.table() else {
        mistakes.push(setting.mistake("`lists` is a table", SHAPE));
        return lists;
    };
    let mut externals = 0;
    for ((name, at), value) in table.keys().zip(table.values()) {
        if mistakes.len() >= Mistakes::MAX {
            break;
        }
        if !name.chars().all(|char| char.is_ascii_alphanumeric() || char == '_') {
            mistakes.push(Mistake::new(at, "a list's name has only letters, digits and _", SHAPE));
        }
        let list = match value.table() {
            Some(_) if externals == MAX_EXTERNAL => {
                Err(value.mistake(format!("a file may have {MAX_EXTERNAL} lists from files and URLs"), "join some"))
            }
            Some(settings) => {
                externals += 1;
                external(name, value, &settings).map(List::External)
            }
            None => written(value).map(List::Written),
        };
        // A faulty list is still declared, or each rule that names it would be a mistake too.
        let list = list.unwrap_or_else(|mistake| {
            mistakes.push(mistake);
            List::Written(Vec::new())
        });
        lists.by_name.insert(name.into(), list);
    }
    lists
}

fn written(list: Setting<'_>) -> Result<Vec<String>, Mistake> {
    let item = |item: Setting<'_>| match item.table() {
        Some(_) => Err(item.mistake("a list cannot hold a table", format!("{EXTERNAL_SHAPE}, without brackets"))),
        None => Ok(item.as_written().into()),
    };
    list.list(usize::MAX)?.into_iter().map(item).collect()
}

fn external(name: &str, list: Setting<'_>, settings: &Settings<'_>) -> Result<ExternalList, Mistake> {
    if let Some((key, at)) = settings.keys().find(|(key, _)| !KEYS.contains(key)) {
        return Err(Mistake::unknown(at, "key", key, KEYS, EXTERNAL_SHAPE));
    }
    let source = match (settings.get("file"), settings.get("url")) {
        (Some(file), None) => ListSource::File(file.parse(path)?),
        (None, Some(address)) => ListSource::Url(address.parse(url)?),
        (Some(_), Some(url)) => return Err(url.mistake("a list has a `file` or a `url`, not both", "remove one")),
        (None, None) => return Err(list.mistake("this list has no `file` or `url`", EXTERNAL_SHAPE)),
    };
    let seconds = match (settings.get("refresh"), &source) {
        (None, _) => DEFAULT_REFRESH_SECONDS,
        (Some(refresh), ListSource::Url(_)) => period_seconds(refresh)?,
        (Some(refresh), ListSource::File(_)) => {
            return Err(refresh.mistake("`refresh` is for a URL", "remove it: a file is read again when it changes"));
        }
    };
    Ok(ExternalList { name: name.into(), source, refresh: Duration::from_secs(seconds.into()) })
}

fn path(text: &str) -> Result<String, Mistake> {
    if text.contains("://") {
        return Err(Mistake::new(0, "this is a URL, not a file", "write url in the place of file"));
    }
    match text.find(char::is_control).or(text.trim().is_empty().then_some(0)) {
        Some(at) => Err(Mistake::new(at, "this is not a file's name", "write one such as 'bad.txt', in single quotes")),
        None => Ok(text.into()),
    }
}

fn url(text: &str) -> Result<String, Mistake> {
    let rest = ["http://", "https://"].into_iter().find_map(|scheme| text.strip_prefix(scheme));
    if rest.is_none_or(|rest| rest.is_empty() || rest.starts_with(['/', '?', '#', ':'])) {
        let help = "start it with https:// or http:// and a host; for a file, write file in the place of url";
        return Err(Mistake::new(0, "this is not a URL that a list can come from", help));
    }
    match text.find(|char: char| !char.is_ascii_graphic()) {
        Some(at) => Err(Mistake::new(at, "a URL has only ASCII, and no spaces", "remove or percent-encode this")),
        None => Ok(text.into()),
    }
}
