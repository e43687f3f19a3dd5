//! A scorer's part in rating what a request sends.

use whorl_attack::Attack;
use whorl_schemas::Request;

use crate::Scorer;

impl Scorer {
    /// The attack scores alone. This is the only step that reads the body, or whose time grows with the request.
    #[doc(hidden)]
    pub fn inspect(&mut self, request: &Request<'_>) -> Attack {
        let setup = self.setup.load();
        let rules = self.site.rules.as_deref().unwrap_or(&setup.rules);
        self.inspector
            .inspect_except(&setup.own.attack_model, request, |place, name| rules.exempts(request, place.name(), name))
    }

    /// How many of the values that this clone inspected for attacks were in its cache, and how many it looked up.
    #[doc(hidden)]
    pub fn attack_cache_counts(&self) -> (u64, u64) {
        self.inspector.cache_counts()
    }
}
