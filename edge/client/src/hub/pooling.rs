//! Calls that give a hub one edge's part of something, and get the other edges' parts.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::calls::signature_in;
use super::{Error, Hub};

/// Evidence that is later than this is of no use.
const EVIDENCE_TIMEOUT: Duration = Duration::from_secs(5);
/// A new connection may do better than one that has stalled.
const COUNTS_TIMEOUT: Duration = Duration::from_secs(3);

impl Hub {
    /// Sends an edge's evidence of raids, and returns that of the others.
    pub fn pool_evidence<T: DeserializeOwned>(&self, report: &impl Serialize) -> Result<T, Error> {
        self.pool("/v1/protection/reports", report, EVIDENCE_TIMEOUT)
    }

    /// Sends an edge's counts for the fleet's rate limits, and returns those of the others.
    pub fn pool_counts<T: DeserializeOwned>(&self, report: &impl Serialize) -> Result<T, Error> {
        self.pool("/v1/limits/counts", report, COUNTS_TIMEOUT)
    }

    fn pool<T: DeserializeOwned>(&self, route: &str, report: &impl Serialize, timeout: Duration) -> Result<T, Error> {
        let refused = |cause: String| Error::Refused { hub: self.to_string(), cause };
        let report = serde_json::to_vec(report).map_err(|error| refused(error.to_string()))?;
        let mut response = self.call(|| self.post_json(route, &report, timeout))?;
        let body = response.body_mut().read_to_vec().map_err(|error| self.unavailable(error))?;
        self.vouch(&body, signature_in(&response).as_deref()).map_err(|cause| refused(cause.into()))?;
        serde_json::from_slice(&body).map_err(|error| refused(error.to_string()))
    }
}
