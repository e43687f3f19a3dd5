//! The built-in text, in the ten languages with the most users of the web. The translations are model-made.

mod ar;
mod de;
mod en;
mod es;
mod fr;
mod id;
mod ja;
mod pt;
mod ru;
mod zh;

/// The first is the default.
pub(super) static LANGUAGES: [&Language; 10] =
    [&en::TEXT, &zh::TEXT, &es::TEXT, &ar::TEXT, &pt::TEXT, &id::TEXT, &fr::TEXT, &ja::TEXT, &ru::TEXT, &de::TEXT];

pub(crate) struct Language {
    pub(super) tag: &'static str,
    pub(super) direction: &'static str,
    /// Which of a unit's forms a count takes.
    pub(super) plural: fn(u64) -> usize,
    /// The forms for seconds, minutes, hours and days, with `{}` for the count.
    pub(super) waits: [&'static [&'static str]; 4],
    pub(super) request_id_label: &'static str,
    pub(super) contact_label: &'static str,

    pub(super) block_title: &'static str,
    pub(super) block: &'static str,
    pub(super) rate_limit_title: &'static str,
    /// With `{}` for the wait.
    pub(super) try_again: &'static str,

    pub(crate) challenge_title: &'static str,
    pub(crate) checking: &'static str,
    pub(crate) progress: &'static str,
    pub(crate) continue_to_site: &'static str,
    pub(crate) needs_browser: &'static str,
    pub(crate) needs_script: &'static str,
    pub(crate) needs_cookies: &'static str,
    pub(crate) automated: &'static str,
    pub(crate) unfinished: &'static str,
    pub(crate) keeps_asking: &'static str,
    pub(crate) passed: &'static str,
    /// One of the four below follows it.
    pub(crate) form_not_sent: &'static str,
    pub(crate) form_send_again: &'static str,
    pub(crate) form_wait: &'static str,
    pub(crate) form_passed: &'static str,
    pub(crate) form_needs_cookies: &'static str,
    pub(crate) busy_title: &'static str,
    pub(crate) queued: &'static str,

    pub(crate) not_accepted_title: &'static str,
    pub(crate) bad_request: &'static str,
    pub(crate) too_large: &'static str,
    pub(crate) too_slow: &'static str,
    pub(crate) busy: &'static str,
    pub(crate) unavailable_title: &'static str,
    pub(crate) origin_down: &'static str,
    pub(crate) unknown_host: &'static str,
}

fn one_or_more(count: u64) -> usize {
    usize::from(count != 1)
}
