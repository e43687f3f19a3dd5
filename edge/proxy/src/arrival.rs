//! How a visitor came to a page. The origin must learn the same after a challenge as without one.
//!
//! A page that navigates to its own site makes the browser say `Sec-Fetch-Site: same-origin` and send `SameSite=Strict`
//! cookies, whichever site's link led there. So the challenge for another site's link is sandboxed: its origin is opaque,
//! and the browser itself treats the way back as cross-site, also when its history repeats it. No challenge sends a
//! `Referer`. What is left to do here is to put back what the browser no longer says, and that never raises trust.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use hyper::HeaderMap;
use serde::{Deserialize, Serialize};
use whorl_rules::bare_host;
use whorl_schemas::Request;

use crate::cookies::{RETURN, Scope};

/// The redirect is followed at once.
const RETURN_LIFETIME: Duration = Duration::from_secs(10);
/// A longer one is cut down to its origin, as browsers do at 4,096 bytes.
const MAX_REFERER_BYTES: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Arrival {
    pub(crate) initiator: Initiator,
    is_by_user: bool,
    referer: Option<String>,
    /// The challenges in a row that it has been through.
    pub(crate) challenges: u8,
    /// The id of the pass that the last of them gave. It ends the cookie, where older edges pass over it.
    #[serde(skip)]
    pub(crate) pass: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Initiator {
    /// Or not known.
    #[default]
    CrossSite,
    SameSite,
    SameOrigin,
    /// The address bar or a bookmark.
    User,
}

impl Initiator {
    pub(crate) fn of(request: &Request<'_>) -> Self {
        let is_own = |referer: &str| host_in(referer).eq_ignore_ascii_case(bare_host(request.host.unwrap_or("/")));
        match request.header("sec-fetch-site") {
            Some("same-origin") => Self::SameOrigin,
            Some("same-site") => Self::SameSite,
            Some("none") => Self::User,
            None if request.header("referer").is_some_and(is_own) => Self::SameOrigin,
            _ => Self::CrossSite,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::CrossSite => "cross-site",
            Self::SameSite => "same-site",
            Self::SameOrigin => "same-origin",
            Self::User => "none",
        }
    }
}

impl Arrival {
    /// As the request's own headers tell it.
    pub(crate) fn of(request: &Request<'_>) -> Self {
        let shortened = |referer: &str| match referer.match_indices('/').nth(2) {
            Some((end, _)) if referer.len() > MAX_REFERER_BYTES => referer[..=end].to_owned(),
            _ => referer.to_owned(),
        };
        Self {
            initiator: Initiator::of(request),
            is_by_user: request.header("sec-fetch-user").is_some(),
            referer: request.header("referer").map(shortened).filter(|it| it.len() <= MAX_REFERER_BYTES),
            challenges: 0,
            pass: None,
        }
    }

    /// The arrival that this request is the end of, if it comes back from a challenge.
    pub(crate) fn resumed_by(request: &Request<'_>, scope: Scope<'_>) -> Option<Self> {
        let cookie = scope.read(request, RETURN).filter(|_| request.header("referer").is_none())?;
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(cookie).ok()?;
        let ((url, mut arrival), rest) = postcard::take_from_bytes::<(u64, Self)>(&bytes).ok()?;
        arrival.pass = postcard::from_bytes(rest).unwrap_or_default();
        if url != url_hash(request) {
            return None;
        }
        // Another site can send the browser here while the cookie lasts, and must not inherit a better arrival.
        let is_from_own_page = Initiator::of(request) == Initiator::SameOrigin;
        let is_foreign = matches!(arrival.initiator, Initiator::CrossSite | Initiator::SameSite);
        Some(match (is_from_own_page, is_foreign) {
            (true, _) => arrival,
            (false, true) => Self { initiator: Initiator::CrossSite, ..arrival },
            (false, false) => Self { challenges: arrival.challenges, pass: arrival.pass, ..Self::of(request) },
        })
    }

    /// Has the browser bring it along on its next request, which is for `page`.
    pub(crate) fn hand_over(&self, page: &Request<'_>, scope: Scope<'_>, headers: &mut HeaderMap) {
        let bytes = postcard::to_stdvec(&(url_hash(page), self, self.pass)).unwrap_or_default();
        scope.set(headers, RETURN, &BASE64_URL_SAFE_NO_PAD.encode(bytes), RETURN_LIFETIME);
    }

    /// The headers to put back into the request that resumes it.
    pub(crate) fn headers(&self, request: &Request<'_>) -> impl Iterator<Item = (&'static str, &str)> + use<'_> {
        let has_metadata = request.header("sec-fetch-site").is_some();
        let site = has_metadata.then(|| ("sec-fetch-site", self.initiator.name()));
        let user = (has_metadata && self.is_by_user).then_some(("sec-fetch-user", "?1"));
        self.referer.as_deref().map(|referer| ("referer", referer)).into_iter().chain(site).chain(user)
    }
}

fn url_hash(request: &Request<'_>) -> u64 {
    let mut hasher = blake3::Hasher::new();
    hasher.update(request.path.unwrap_or_default().as_bytes()).update(b"?");
    let hash = hasher.update(request.query.unwrap_or_default().as_bytes()).finalize();
    hash.as_bytes().first_chunk().map_or(0, |word| u64::from_le_bytes(*word))
}

fn host_in(url: &str) -> &str {
    bare_host(url.split('/').nth(2).unwrap_or_default())
}
