//! The fields that are left out of the attack score.

use whorl_schemas::Request;

use crate::Rules;
use crate::expression::{bare_host, normal_path, other_reading};

#[derive(Clone, Debug)]
pub(crate) struct Exemption {
    pub(crate) host: Option<String>,
    pub(crate) path: PathPattern,
    pub(crate) fields: Vec<ExemptField>,
}

/// In the normal form.
#[derive(Clone, Debug)]
pub(crate) enum PathPattern {
    Exact(String),
    Prefix(String),
}

/// As a verdict names it. The name is empty for a place that has none.
#[derive(Clone, Debug)]
pub(crate) struct ExemptField {
    pub(crate) place: &'static str,
    pub(crate) name: String,
}

impl Rules {
    /// Whether the value that a verdict would call by this place and name is to be left out of the attack score.
    #[doc(hidden)]
    pub fn exempts(&self, request: &Request<'_>, place: &str, name: &str) -> bool {
        let has_field = |it: &&Exemption| it.fields.iter().any(|field| field.place == place && field.name == name);
        self.exemptions.iter().filter(has_field).any(|it| it.covers(request))
    }
}

impl Exemption {
    fn covers(&self, request: &Request<'_>) -> bool {
        let is_host = |host: &str| request.host.is_some_and(|it| bare_host(it).eq_ignore_ascii_case(host));
        // As for a rule that allows, both readings of the path must match.
        let is_path = |path| self.path.matches(path) && other_reading(path).is_none_or(|it| self.path.matches(&it));
        self.host.as_deref().is_none_or(is_host) && request.path.is_some_and(is_path)
    }
}

impl PathPattern {
    fn matches(&self, path: &str) -> bool {
        let path = normal_path(path);
        match self {
            Self::Exact(exact) => *exact == path,
            // Java's servers take `..;` for `..`, which would lead out from under the prefix.
            Self::Prefix(prefix) => path.strip_prefix(prefix).is_some_and(|rest| !rest.contains("..;")),
        }
    }
}
