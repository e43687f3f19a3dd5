//! The rate limits whose counts an edge shares with its fleet.

use whorl_rules::fleet::FleetLimits;

use crate::Scorer;

#[doc(hidden)]
impl Scorer {
    /// Those of all rules that are in use.
    pub fn fleet_limits(&self) -> FleetLimits {
        let setup = self.setup.arc_swap().load_full();
        FleetLimits::of([&setup.rules])
    }
}
