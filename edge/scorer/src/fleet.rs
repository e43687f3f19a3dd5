//! The rate limits whose counts an edge shares with its fleet.

use whorl_rules::fleet::FleetLimits;

use crate::Scorer;

#[doc(hidden)]
impl Scorer {
    /// Those of all rules that are in use.
    pub fn fleet_limits(&self) -> FleetLimits {
        self.current.load().fleet_limits.clone()
    }
}
