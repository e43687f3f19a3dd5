//! A CatBoost model, tied to the scorer's features by their names.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use whorl_catboost::Category;

use crate::Error;
use crate::features::{CATEGORIES, FIRST_FLOATS, FLOATS, Features};
use crate::reload::read;

/// Under this, a request is likely automated.
pub(crate) const HUMAN: u8 = 30;
/// Only a heuristic is certain.
pub(crate) const LOWEST: u8 = 2;

/// An operator's own, and the hub's.
pub(crate) const MAX_SHADOWS: usize = 4 + 1;

pub(crate) type Hashed = [Category; CATEGORIES.len()];

#[derive(Debug)]
pub(crate) struct Model {
    model: whorl_catboost::Model,
    /// For each of the model's inputs, which feature it is.
    floats: Vec<usize>,
    categories: Vec<usize>,
    /// Whether it reads anything of a fingerprint's signals.
    pub(crate) reads_signals: bool,
    pub(crate) reads_later_features: bool,
}

impl Model {
    /// With no path, the starter model.
    pub(crate) fn load(path: Option<&Path>) -> Result<Self, Error> {
        let bytes = path.map(read).transpose()?;
        Self::new(bytes.as_deref().unwrap_or(include_bytes!("../data/starter.cbm")))
            .map_err(|cause| Error::in_file(path.unwrap_or(Path::new("the starter model")), cause))
    }

    pub(crate) fn new(bytes: &[u8]) -> Result<Self, String> {
        let model = whorl_catboost::Model::from_bytes(bytes).map_err(|error| error.to_string())?;
        if let Some(loss) = model.loss().filter(|loss| !["Logloss", "CrossEntropy"].contains(loss)) {
            return Err(format!("its loss is {loss:?}, but a score needs the odds of a bot, as Logloss gives them"));
        }
        let places = |names: &[String], known: &[&str]| -> Result<Vec<usize>, String> {
            let place = |(index, name): (usize, &String)| {
                let place = known.iter().position(|known| known == name).filter(|_| !names[..index].contains(name));
                place.ok_or_else(|| {
                    format!("it wants the feature {name:?}; those of that kind are {}", known.join(", "))
                })
            };
            names.iter().enumerate().map(place).collect()
        };
        let floats = places(model.float_names(), &FLOATS.map(|(name, _)| name))?;
        let categories = places(model.category_names(), &CATEGORIES)?;
        let reads_later_features = floats.iter().any(|place| *place >= FIRST_FLOATS);
        Ok(Self {
            reads_signals: !reads_later_features || model.float_names().iter().any(|name| name.contains("ja4_")),
            reads_later_features,
            floats,
            categories,
            model,
        })
    }

    /// From 2, surely a bot, to 99.
    pub(crate) fn rate(&self, features: &Features, hashed: &Hashed) -> u8 {
        let mut floats = features.floats;
        let mut categories = *hashed;
        floats.iter_mut().zip(&self.floats).for_each(|(input, feature)| *input = features.floats[*feature]);
        categories.iter_mut().zip(&self.categories).for_each(|(input, feature)| *input = hashed[*feature]);
        let odds = self.model.predict(&floats[..self.floats.len()], &categories[..self.categories.len()]).exp();
        if odds.is_nan() { HUMAN } else { LOWEST + (97.0 / (1.0 + odds)).round() as u8 }
    }
}

#[derive(Debug)]
pub(crate) struct Shadow {
    path: PathBuf,
    pub(crate) name: String,
    pub(crate) model: Model,
    /// By how it differed from the live model: not at all, stricter, milder.
    counts: [AtomicU64; 3],
}

/// How a shadow model has differed from the live one since it was loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShadowReport {
    /// Its file, or its id on the hub.
    pub path: PathBuf,
    /// The requests that both scored.
    pub scored: u64,
    /// Those that only it put under 30.
    pub stricter: u64,
    /// Those that only the live one put under 30.
    pub milder: u64,
}

impl Shadow {
    pub(crate) fn new(path: &Path, model: Model) -> Self {
        let name = path.file_name().unwrap_or_default().display().to_string();
        Self { path: path.into(), name, model, counts: Default::default() }
    }

    /// Returns its own score.
    pub(crate) fn count(&self, own: u8, live: u8) -> u8 {
        let difference = usize::from(own < HUMAN && live >= HUMAN) + 2 * usize::from(own >= HUMAN && live < HUMAN);
        self.counts[difference].fetch_add(1, Ordering::Relaxed);
        own
    }

    pub(crate) fn report(&self) -> ShadowReport {
        let [alike, stricter, milder] = self.counts.each_ref().map(|count| count.load(Ordering::Relaxed));
        ShadowReport { path: self.path.clone(), scored: alike + stricter + milder, stricter, milder }
    }
}
