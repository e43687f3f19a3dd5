//! What a client asks for in `Accept` and `Accept-Language`.

use std::cmp::Reverse;

use whorl_schemas::Request;

use super::language::{LANGUAGES, Language};

/// No browser names nearly as many.
const MAX_ITEMS: usize = 64;

/// The most wanted of those that there are. English, if none is wanted.
pub(super) fn language(request: &Request<'_>) -> &'static Language {
    let known = wanted(request, "accept-language").filter_map(|(range, weight)| {
        let primary = range.split(['-', '_']).next()?;
        Some((*LANGUAGES.iter().find(|language| language.tag.eq_ignore_ascii_case(primary))?, weight))
    });
    known.min_by_key(|(_, weight)| Reverse(*weight)).map_or(LANGUAGES[0], |(language, _)| language)
}

/// Whether it wants JSON more than HTML. At the same weight a type beats a wildcard, and then the first one wins.
pub(super) fn wants_json(request: &Request<'_>) -> bool {
    let candidates = wanted(request, "accept").filter_map(|(range, weight)| {
        let ends_with =
            |end: &[u8; 5]| range.as_bytes().last_chunk::<5>().is_some_and(|it| it.eq_ignore_ascii_case(end));
        let is_json = ends_with(b"/json") || ends_with(b"+json");
        let is_wildcard = matches!(range, "*/*" | "text/*");
        (is_json || is_wildcard || ends_with(b"/html")).then_some(((Reverse(weight), is_wildcard), is_json))
    });
    candidates.min_by_key(|(rank, _)| *rank).is_some_and(|(_, is_json)| is_json)
}

/// A header's items with their weights in thousandths, but for those that the client rules out.
fn wanted<'a>(request: &Request<'a>, header: &'static str) -> impl Iterator<Item = (&'a str, u16)> {
    let headers = request.headers.unwrap_or_default().iter().filter(move |(name, _)| *name == header);
    headers.flat_map(|(_, value)| value.split(',')).take(MAX_ITEMS).filter_map(|item| {
        let mut pieces = item.split(';').map(str::trim_ascii);
        let range = pieces.next()?;
        let weight = pieces.find_map(|piece| piece.strip_prefix(['q', 'Q'])?.strip_prefix('='));
        let weight = weight.map_or(Ok(1.0), str::parse::<f32>).ok().filter(|weight| *weight > 0.0)?;
        Some((range, (weight.min(1.0) * 1000.0).round() as u16))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with<T>(name: &str, value: &str, read: impl FnOnce(&Request<'_>) -> T) -> T {
        let headers = [(name, value)];
        let mut request = Request::default();
        request.headers = Some(&headers);
        read(&request)
    }

    #[test]
    fn the_language_is_the_most_wanted_that_there_is() {
        for (header, tag) in [
            ("", "en"),
            ("*", "en"),
            ("it-IT,it;q=0.9", "en"),
            ("it, FR-ch;q=0.5, de;q=0.4", "fr"),
            ("de;q=0.2, ja ; Q=0.8", "ja"),
            ("es, pt", "es"),
            ("ru;q=0", "en"),
            ("ru;q=NaN, zh-Hant-TW;q=0.1", "zh"),
            ("arn, pt_BR;q=0.1", "pt"),
        ] {
            assert_eq!(with("accept-language", header, language).tag, tag, "{header}");
        }
    }

    #[test]
    fn json_is_for_those_who_want_it_more_than_html() {
        for (header, is_json) in [
            ("application/json", true),
            ("application/json, text/plain, */*", true),
            ("*/*, Application/Problem+JSON; charset=utf-8", true),
            ("text/html;q=0.5, application/json", true),
            ("", false),
            ("*/*", false),
            ("text/html, application/json", false),
            ("application/json;q=0.1, */*", false),
            ("application/json;q=0", false),
            ("text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8", false),
        ] {
            assert_eq!(with("accept", header, wants_json), is_json, "{header}");
        }
    }
}
