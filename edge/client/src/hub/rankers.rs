//! A ranker's calls, whose bodies the aggregator makes and reads.

use std::time::Duration;

use super::{Error, Hub, Right};

/// A question may name all fingerprints of an hour's samples.
const MAX_REPLY_BYTES: u64 = 64 << 20;

impl Hub {
    pub fn post_as_ranker(&self, route: &str, body: &[u8], timeout: Duration) -> Result<Vec<u8>, Error> {
        let request = || self.agent.post(format!("{}{route}", self.base())).content_type("application/octet-stream");
        let mut response = self
            .call(|| self.bearing(Right::Admin, request()).config().timeout_global(Some(timeout)).build().send(body))?;
        response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec().map_err(|error| self.unavailable(error))
    }
}
