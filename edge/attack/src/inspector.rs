use std::fmt;

use whorl_schemas::Request;

use crate::attack::{Attack, FLAGGED, Scores};
use crate::cache::Cache;
use crate::features::{Features, is_inert};
use crate::field::{Context, Field, Place};
use crate::model::{Model, ModelId};
use crate::shape::Shape;
use crate::{MAX_BODY_BYTES, compression, values};

/// One thread's scratch space and cache, 640 KB in all.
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

    /// Rates each value of a request, and keeps the worst score of each kind. It allocates only to decompress a body,
    /// and its time is linear in the request's length after that.
    pub fn inspect(&mut self, model: &Model, request: &Request<'_>) -> Attack {
        self.inspect_except(model, request, |_, _| false)
    }

    /// Leaves out each value for whose place and name `is_exempt` holds. It is asked only where that matters.
    pub fn inspect_except(
        &mut self,
        model: &Model,
        request: &Request<'_>,
        is_exempt: impl Fn(Place, &str) -> bool,
    ) -> Attack {
        if self.cached_for.replace(model.id()) != Some(model.id())
            && let Some(cache) = &mut self.cache
        {
            cache.clear();
        }
        let mut worst = Scores::CLEAN;
        let mut flagged = None;
        let mut is_all_rated = true;
        let is_all_read = each_value(model.shape(), request, &mut |field, value| {
            let (scores, is_complete) = self.scores_of(model, value, field.context);
            is_all_rated &= is_complete;
            if worst.worst(scores) == worst {
                return;
            }
            let label = field.label();
            if label.is_exact && is_exempt(label.place, label.name()) {
                return;
            }
            if scores.lowest() < worst.lowest().min(FLAGGED + 1) {
                flagged = Some(label.fit_to_keep());
            }
            worst = worst.worst(scores);
        });
        Attack::new(worst, !(is_all_read && is_all_rated), flagged)
    }

    /// Gives the values that the built-in model would be asked about, for training.
    pub fn each_value(request: &Request<'_>, mut visit: impl FnMut(Context, &[u8])) {
        each_value(Shape::FiveKinds, request, &mut |field, value| visit(field.context, value));
    }

    /// The cache's hits and look-ups so far.
    pub fn cache_counts(&self) -> (u64, u64) {
        self.cache.as_ref().map_or((0, 0), Cache::counts)
    }

    fn scores_of(&mut self, model: &Model, value: &[u8], context: Context) -> (Scores, bool) {
        let mut rate = || rate(&mut self.features, model, value, context);
        match &mut self.cache {
            Some(cache) => cache.get_or(value, context, rate),
            None => rate(),
        }
    }
}

/// Visits the values that may be attacks. Gives whether all of the body was read.
fn each_value(shape: Shape, request: &Request<'_>, visit: &mut impl FnMut(Field<'_>, &[u8])) -> bool {
    let visit = &mut |field: Field<'_>, value: &[u8]| {
        if !is_inert(shape, value, field.context) {
            visit(field, value);
        }
    };
    values::in_head(request, visit);
    let Some(body) = request.body.filter(|body| !body.is_empty()) else { return true };
    let start = &body[..body.len().min(MAX_BODY_BYTES)];
    let content_type = request.header("content-type");
    let decompressed = (shape == Shape::FiveKinds).then(|| compression::decompress(request, start)).flatten();
    if let Some(decompressed) = &decompressed {
        values::in_body(&decompressed.start, content_type, visit);
    }
    // Even if it is compressed, since many origins ignore `Content-Encoding`.
    values::in_body(start, content_type, visit);
    body.len() <= MAX_BODY_BYTES && decompressed.is_none_or(|it| it.is_whole)
}

/// Also says whether all of the value was rated.
fn rate(features: &mut Features, model: &Model, value: &[u8], context: Context) -> (Scores, bool) {
    let mut worst = Scores::CLEAN;
    let mut is_complete = value.len() <= MAX_BODY_BYTES;
    features.each_window(model.shape(), value, context, |grams| match model.predict(grams) {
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
