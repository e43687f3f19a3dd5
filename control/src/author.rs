//! Whose name a change gets, and what only an admin may change.

use std::collections::HashSet;

use whorl_rules::{ListSource, Rules};
use whorl_service::api::ApiError;
use whorl_service::roles::{Caller, Proof};

use crate::ledger::Ledger;

/// After a typed name that is also a known person's. Older clients show the name alone.
pub const UNVERIFIED: &str = " (unverified)";

/// The name for the record, and how it is known. `typed` counts only for the shared token, which has no name.
pub(crate) fn author(caller: &Caller, typed: &str, ledger: &Ledger) -> (String, Option<Proof>) {
    if let Some(name) = &caller.name {
        return (name.clone(), caller.verified_by);
    }
    let of_tokens = ledger.tokens.0.values().map(|token| &token.name);
    let of_versions = ledger.versions.iter().filter(|it| it.verified_by.is_some()).map(|it| &it.who);
    let of_corrections = ledger.corrections.values().filter(|it| it.verified_by.is_some()).map(|it| &it.who);
    let typed = typed.trim();
    let is_known = of_tokens.chain(of_versions).chain(of_corrections).any(|name| name.eq_ignore_ascii_case(typed));
    (if is_known { format!("{typed}{UNVERIFIED}") } else { typed.into() }, None)
}

/// A hub fetches a list's URL from inside its network, and hands the answer to every reader. So an editor may keep the
/// URLs that are in use, but not add one.
pub(crate) fn check_urls(old_rules: &str, new_rules: &str) -> Result<(), ApiError> {
    let known: HashSet<_> = lists_from_urls(old_rules).into_iter().map(|(_, url)| url).collect();
    match lists_from_urls(new_rules).into_iter().find(|(_, url)| !known.contains(url)) {
        Some((name, _)) => Err(ApiError::Forbidden(format!(
            "the list `{name}` has a new URL, which the hub would fetch, and that needs the role admin"
        ))),
        None => Ok(()),
    }
}

/// The name and the URL of each.
fn lists_from_urls(rules: &str) -> Vec<(String, String)> {
    let rules = Rules::parse(rules.as_bytes()).unwrap_or_default();
    let from_url = rules.external_lists().filter_map(|list| match &list.source {
        ListSource::Url(url) => Some((list.name.clone(), url.clone())),
        ListSource::File(_) => None,
    });
    from_url.collect()
}
