//! A verdict, as C gets it.

use whorl_scorer::{Action, PendingLimits, Request, Verdict};

use crate::handle::destroy;
use crate::memory::whorl_text;
use crate::request::whorl_header;
use crate::status::{Failure, guard, whorl_status};

/// What is to be done with a request. Let it pass on a value that you do not know.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum whorl_action {
    WhorlAllow = 0,
    WhorlLog = 1,
    WhorlBlock = 2,
    WhorlChallenge = 3,
    WhorlRateLimit = 4,
}

/// What a scorer makes of a request; see docs/scoring.md. Only the library allocates one, and owns what it points at.
#[repr(C)]
pub struct whorl_verdict {
    /// Its `sizeof` in the library, which may be older than your header.
    pub size: usize,
    pub action: whorl_action,
    /// In a dry run, the refusal that `WHORL_LOG` stands for. Otherwise `WHORL_ALLOW`.
    pub withheld: whorl_action,
    /// The name of the rule that gave the action, if any.
    pub rule: whorl_text,
    /// For `WHORL_RATE_LIMIT`.
    pub retry_after_seconds: u32,
    /// 1 to 29 for automated, 30 to 50 for not clear, 51 to 99 for likely human, and 0 if it was not computed.
    pub score: u32,
    /// 1 if it comes from a known bot's own address or has its signature, and otherwise 0.
    pub verified_bot: u32,
    /// This and the next three are 1 to 99, and low is malicious.
    pub attack_score: u32,
    pub sqli_score: u32,
    pub xss_score: u32,
    pub rce_score: u32,
    /// `attack`, `likely_attack`, `likely_clean` or `clean`.
    pub attack_class: whorl_text,
    /// The headers that rules set for the origin, in their order. One with no value is to be removed.
    pub header_changes: *const whorl_header,
    pub header_change_count: usize,
    /// What `whorl score` prints, with reasons and signals, if the request `wants_json`.
    pub json: whorl_text,
    /// Two more attack scores. An older library lacks them and all that follows, as `size` tells.
    pub traversal_score: u32,
    pub template_score: u32,
    /// Where the worst value was, such as `query`, if `attack_score` is 50 or less.
    pub flagged_place: whorl_text,
    /// That value's name, if it has one. The client chose it.
    pub flagged_name: whorl_text,
    /// With `WHORL_BLOCK` from a `redirect` or a `respond` rule, the status to answer with. Otherwise 0.
    pub reply_status: u32,
    /// That answer's `Location` and `Content-Type`, if it has them. Both are printable ASCII.
    pub reply_location: whorl_text,
    pub reply_content_type: whorl_text,
    pub reply_body: whorl_text,
}

/// Tells the rate limits that have `statuses` what the origin answered. Only a verdict's first call counts.
///
/// Do not call it for a request that you refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whorl_verdict_count_status(verdict: *mut whorl_verdict, status: u16) -> whorl_status {
    guard(|| {
        // SAFETY: it is null or a live verdict that no other thread is using, and each verdict starts an `OwnedVerdict`.
        let owned = unsafe { verdict.cast::<OwnedVerdict>().as_mut() }.ok_or_else(|| Failure::null("verdict"))?;
        owned.pending_limits.count(status);
        Ok(whorl_status::WhorlOk)
    })
}

/// Frees a verdict, which may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whorl_verdict_free(verdict: *mut whorl_verdict) {
    // SAFETY: it is null or a live verdict, and each verdict starts an `OwnedVerdict`.
    unsafe { destroy(verdict.cast::<OwnedVerdict>()) }
}

/// A verdict with what it points at. That is on the heap and never changes, so it stays put when this moves.
#[repr(C)]
pub(crate) struct OwnedVerdict {
    verdict: whorl_verdict,
    pending_limits: PendingLimits,
    _texts: Vec<String>,
    _changes: Vec<whorl_header>,
}

impl OwnedVerdict {
    pub(crate) fn new(verdict: &Verdict<'_>, request: &Request<'_>, wants_json: bool) -> Result<Self, Failure> {
        let json = wants_json.then(|| serde_json::to_string(verdict)).transpose();
        let json = json.map_err(|error| Failure::new(whorl_status::WhorlInternal, error))?;
        let mut texts = Vec::new();
        let mut keep = |text: Option<String>| {
            let view = whorl_text::of(text.as_deref());
            texts.extend(text);
            view
        };
        let changes: Vec<_> = verdict
            .header_changes()
            .map(|(name, value)| whorl_header { name: keep(Some(name.into())), value: keep(value.map(Into::into)) })
            .collect();
        let attack = verdict.attack();
        let reply = verdict.reply(request);
        let reply = reply.as_ref();
        let public = whorl_verdict {
            size: size_of::<whorl_verdict>(),
            action: translate(verdict.action()),
            withheld: translate(verdict.withheld().unwrap_or_default()),
            rule: keep(verdict.rule().map(Into::into)),
            retry_after_seconds: verdict.retry_after_seconds().unwrap_or(0),
            score: verdict.score().unwrap_or(0).into(),
            verified_bot: verdict.is_verified_bot().into(),
            attack_score: attack.score().into(),
            sqli_score: attack.sqli().into(),
            xss_score: attack.xss().into(),
            rce_score: attack.rce().into(),
            attack_class: whorl_text::of(Some(attack.class())),
            header_changes: changes.as_ptr(),
            header_change_count: changes.len(),
            json: keep(json),
            traversal_score: attack.traversal().into(),
            template_score: attack.template().into(),
            flagged_place: whorl_text::of(attack.flagged_place()),
            flagged_name: keep(attack.flagged_name().map(Into::into)),
            reply_status: reply.map_or(0, |reply| reply.status.into()),
            reply_location: keep(reply.and_then(|reply| reply.location.clone())),
            reply_content_type: keep(reply.and_then(|reply| reply.content_type).map(Into::into)),
            reply_body: keep(reply.map(|reply| reply.body.into())),
        };
        Ok(Self { verdict: public, pending_limits: verdict.pending_limits(request), _texts: texts, _changes: changes })
    }
}

fn translate(action: Action) -> whorl_action {
    match action {
        Action::Allow => whorl_action::WhorlAllow,
        Action::Block => whorl_action::WhorlBlock,
        Action::Challenge => whorl_action::WhorlChallenge,
        Action::RateLimit => whorl_action::WhorlRateLimit,
        _ => whorl_action::WhorlLog,
    }
}
