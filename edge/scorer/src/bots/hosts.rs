//! The names that reverse DNS gives for a bot's addresses.

use serde::Deserialize;

/// Either a domain, which stands for all names under it, or a name with one `*`, which stands for part of a label.
#[derive(Clone, Debug)]
pub(super) enum HostPattern {
    Domain(String),
    Mask { before: String, after: String },
}

/// How some of a bot's real addresses fail the check. Such a failure makes no impostor.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum DnsGaps {
    /// They have none of its names.
    Reverse,
    /// They have one, but it does not lead back to the address.
    Forward,
}

impl HostPattern {
    pub(super) fn new(text: &str) -> Result<Self, String> {
        let trimmed = text.trim_matches(['.', '*']).to_lowercase();
        match trimmed.split_once('*') {
            None if trimmed.contains('.') => Ok(Self::Domain(trimmed)),
            Some((before, after)) if after.matches('.').count() >= 2 && !after.contains('*') => {
                Ok(Self::Mask { before: before.into(), after: after.into() })
            }
            _ => Err(format!("{text:?} is neither a domain with a dot, nor a mask such as \"crawl-*.example.com\"")),
        }
    }

    pub(super) fn matches(&self, host: &str) -> bool {
        match self {
            Self::Domain(domain) => host.strip_suffix(domain).is_some_and(|rest| rest.ends_with('.')),
            Self::Mask { before, after } => {
                let middle = host.strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
                middle.is_some_and(|middle| !middle.contains('.'))
            }
        }
    }
}
