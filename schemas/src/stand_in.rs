//! What identifies a client that has no JA4: its agent, and the order of its headers where that is known.

use std::fmt;

use xxhash_rust::xxh3::xxh3_64;

use crate::Ja4;

/// The order of the headers that a program sends with every request. Others come and go with the kind of request, and
/// would part a browser's pages from its images.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
// A hex digit for each header that was sent, which is its place in `HEADERS` plus one. 0 is unknown.
pub struct HeaderOrder(u16);

impl HeaderOrder {
    pub const UNKNOWN: Self = Self(0);
    const HEADERS: [&str; 4] = ["user-agent", "accept", "accept-encoding", "accept-language"];

    /// From the names of a request's headers, in their order and in either letter case.
    #[inline]
    pub fn of<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut digits = 0;
        let mut seen = 0;
        for name in names {
            let place = Self::HEADERS.iter().position(|known| known.eq_ignore_ascii_case(name));
            if let Some(place) = place.filter(|place| seen >> place & 1 == 0) {
                seen |= 1 << place;
                digits = digits << 4 | (place as u16 + 1);
            }
        }
        Self(digits)
    }

    /// The reverse of `Display`. The list may name other headers too.
    pub fn from_list(names: &str) -> Self {
        Self::of(names.split(',').map(str::trim))
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let digits = [12, 8, 4, 0].into_iter().map(move |shift| usize::from(self.0 >> shift & 15));
        digits.filter_map(|digit| Self::HEADERS.get(digit.checked_sub(1)?).copied())
    }
}

impl fmt::Display for HeaderOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.names().collect::<Vec<_>>().join(","))
    }
}

#[doc(hidden)]
impl Ja4 {
    /// What takes the place of a JA4 for a client that has none. It reads `agent-hash_`, a hash of the agent, and the
    /// order of the headers. It is stored, so its hash must never change.
    #[inline]
    pub fn stand_in(agent: Option<&str>, order: HeaderOrder) -> Self {
        let hash = agent.map_or(0, |agent| xxh3_64(agent.as_bytes()));
        Self::stand_in_of([hash, order.0.into()])
    }

    /// Of a stand-in, the order that it was made with.
    pub fn header_order(self) -> HeaderOrder {
        if self.is_stand_in() { HeaderOrder(self.second_hash() as u16) } else { HeaderOrder::UNKNOWN }
    }

    /// The JA4, unless this only stands in for one.
    #[inline]
    pub fn real(self) -> Option<Self> {
        Some(self).filter(|ja4| !ja4.is_stand_in())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_steady_headers_make_the_order() {
        let page = ["Host", "Upgrade-Insecure-Requests", "User-Agent", "Accept", "Accept-Encoding", "Accept-Language"];
        let image = ["user-agent", "accept", "referer", "accept-encoding", "accept-language", "cookie", "accept"];
        let script = HeaderOrder::of(["User-Agent", "Accept-Encoding", "Accept"]);
        assert_eq!(HeaderOrder::of(page), HeaderOrder::of(image));
        assert_eq!(script.to_string(), "user-agent,accept-encoding,accept");
        assert_eq!(HeaderOrder::from_list("Host, user-agent, accept-encoding,accept"), script);
    }

    #[test]
    fn a_stand_in_survives_every_form_and_is_never_read_as_a_ja4() {
        let order = HeaderOrder::from_list("user-agent,accept");
        let stand_in = Ja4::stand_in(Some("curl/8.5.0"), order);
        let text = stand_in.to_string();
        assert_eq!(text, "agent-hash_5ba1c0295da8_000000000012");
        assert_eq!(stand_in.header_order(), order);
        assert_eq!(Ja4::from_packed(stand_in.to_packed()), Ok(stand_in));
        assert_eq!(Ja4::from_key(&stand_in.to_key()), Ok(stand_in));
        assert_eq!(Ja4::parse_or_stand_in(&text), Ok(stand_in));
        assert!(text.parse::<Ja4>().is_err());
        assert!(text.replace("agent-hash", "a00i000000").parse::<Ja4>().is_err());
        assert_ne!(Ja4::stand_in(None, order), Ja4::stand_in(Some(""), order));
    }
}
