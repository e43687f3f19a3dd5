//! The languages that a client asks for.

use std::cmp::Reverse;

use smallvec::SmallVec;
use whorl_schemas::Request;

/// The most wanted first, and without `*`.
pub(in crate::expression) fn each(request: &Request<'_>, visit: &mut dyn FnMut(&[u8])) -> Option<()> {
    let headers = request.headers?.iter().filter(|(name, _)| name.eq_ignore_ascii_case("accept-language"));
    let mut languages = SmallVec::<[_; 16]>::new();
    for item in headers.flat_map(|(_, value)| value.split(',')) {
        let mut pieces = item.split(';').map(str::trim);
        let tag = pieces.next().unwrap_or_default();
        let weight = pieces.find_map(|piece| piece.strip_prefix(['q', 'Q'])?.strip_prefix('=')?.parse::<f64>().ok());
        if !matches!(tag, "" | "*") {
            let thousandths = (weight.unwrap_or(1.0) * 1000.0).round() as u16;
            languages.push((Reverse(thousandths), languages.len(), tag));
        }
    }
    languages.sort_unstable();
    languages.iter().for_each(|(.., tag)| visit(tag.as_bytes()));
    Some(())
}
