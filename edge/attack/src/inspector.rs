use std::fmt;

use whorl_schemas::Request;

use crate::MAX_BODY_BYTES;
use crate::attack::{Attack, Scores};
use crate::cache::Cache;
use crate::features::Features;
use crate::model::{Model, ModelId};
use crate::normalise::is_plain;
use crate::values::each_value;

/// One thread's scratch space and cache, 384 KB in all.
#[derive(Clone)]
pub struct Inspector {
    features: Features,
    cache: Option<Cache>,
    cached_for: Option<ModelId>,
}

impl Default for Inspector {
    fn default() -> Self {
        Self { cache: Some(Cache::new()), ..Self::without_cache() }
    }
}

impl Inspector {
    /// One that rates every value afresh, with the same results.
    pub fn without_cache() -> Self {
        Self { features: Features::default(), cache: None, cached_for: None }
    }

    /// Rates each value of a request, and keeps the worst score of each kind. It allocates nothing, and its time is
    /// linear in the request's length.
    pub fn inspect(&mut self, model: &Model, request: &Request<'_>) -> Attack {
        if self.cached_for.replace(model.id()) != Some(model.id())
            && let Some(cache) = &mut self.cache
        {
            cache.clear();
        }
        let mut worst = Scores::CLEAN;
        let mut truncated = request.body.is_some_and(|body| body.len() > MAX_BODY_BYTES);
        each_value(request, &mut |value| {
            if is_plain(value) {
                return;
            }
            let mut rate = || rate(&mut self.features, model, value);
            let (scores, is_complete) = match &mut self.cache {
                Some(cache) => cache.get_or(value, rate),
                None => rate(),
            };
            worst = worst.worst(scores);
            truncated |= !is_complete;
        });
        Attack::new(worst, truncated)
    }

    /// The cache's hits and look-ups so far.
    pub fn cache_counts(&self) -> (u64, u64) {
        self.cache.as_ref().map_or((0, 0), Cache::counts)
    }
}

/// Also says whether all of the value was rated.
fn rate(features: &mut Features, model: &Model, value: &[u8]) -> (Scores, bool) {
    let mut worst = Scores::CLEAN;
    let mut is_complete = value.len() <= MAX_BODY_BYTES;
    features.each_window(value, |grams| match model.predict(grams) {
        Some(chances) => worst = worst.worst(Scores::from_chances(chances)),
        None => is_complete = false,
    });
    (worst, is_complete)
}

/// Leaves out the cached values, among which are cookies.
impl fmt::Debug for Inspector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Inspector").field("cache_counts", &self.cache_counts()).finish_non_exhaustive()
    }
}
