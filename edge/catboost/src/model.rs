//! A `.cbm` file is `CBM1`, a length, a FlatBuffer with the features and trees, and then the parts that it names.

use serde::Deserialize;

use crate::Category;
use crate::counts::Counts;
use crate::ctr::Ctrs;
use crate::error::{Error, Result};
use crate::features::Features;
use crate::flatbuffer::{Table, take_buffer};
use crate::schema::{entry, forest, root};
use crate::splits::{MAX_SLOTS, Slots};
use crate::trees::Trees;

/// The spelling is CatBoost's.
const FORMAT: &str = "FlabuffersModel_v1";
const CTR_PART: &str = "static_provider_v1";

/// Most models fit this many slots, and need not clear the largest array for each row.
const FEW_SLOTS: usize = 8192;

/// A trained model, ready to score rows from any number of threads.
#[derive(Debug)]
pub struct Model {
    features: Features,
    ctrs: Ctrs,
    trees: Trees,
    slots: usize,
    loss: Option<String>,
}

impl Model {
    /// Reads the contents of a `.cbm` file. Anything may be given: what is malformed is an [`Error`].
    ///
    /// A model may have 65,536 distinct splits, with those of each feature and each combination of features rounded up
    /// to a multiple of 8. A split that several trees share counts once.
    pub fn from_bytes(cbm: &[u8]) -> Result<Self> {
        let mut rest = cbm.strip_prefix(b"CBM1").ok_or(Error::NotAModel)?;
        let buffer = take_buffer(&mut rest)?;
        let root = buffer.root()?;
        let format = root.text(root::FORMAT)?;
        if format != FORMAT {
            return Err(Error::Unsupported(format!(
                "the format version \"{:.40}\"",
                format.escape_debug().to_string()
            )));
        }
        let forest = root.table(root::FOREST)?;
        check_kind(forest)?;
        let counts = match root.texts(root::PARTS)?[..] {
            [] => Default::default(),
            [CTR_PART] => Counts::take_all(&mut rest)?,
            _ => return Err(Error::Unsupported("a part other than trees and CTR tables".into())),
        };
        if !rest.is_empty() {
            return Err(Error::Damaged("the file goes on after the model's end"));
        }

        let mut slots = Slots::default();
        let (features, directory) = Features::read(forest, &mut slots)?;
        let ctrs = Ctrs::read(forest, &counts, &directory, &mut slots, cbm.len())?;
        Ok(Self { features, ctrs, trees: Trees::read(forest, &slots)?, slots: slots.taken(), loss: loss(root)? })
    }

    /// The float features, used or not, in the order in which [`predict`](Self::predict) takes them. One that had no
    /// name in training is called by its column's number.
    pub fn float_names(&self) -> &[String] {
        &self.features.float_names
    }

    /// The same for the categorical features.
    pub fn category_names(&self) -> &[String] {
        &self.features.category_names
    }

    /// The loss function without its parameters, such as `Logloss`, unless the model's metadata was removed.
    pub fn loss(&self) -> Option<&str> {
        self.loss.as_deref()
    }

    /// What CatBoost calls `RawFormulaVal`, with the scale and bias applied: for `Logloss`, the log-odds. It is always
    /// finite. This allocates nothing, and takes 8 KiB of stack, or 64 KiB for a model of over 8,192 splits.
    ///
    /// NaN is a missing value. If a slice is too short, the floats that it lacks are missing and the categories are the
    /// default one.
    pub fn predict(&self, floats: &[f32], categories: &[Category]) -> f64 {
        if self.slots <= FEW_SLOTS {
            self.predict_within::<FEW_SLOTS>(floats, categories)
        } else {
            self.predict_within::<MAX_SLOTS>(floats, categories)
        }
    }

    // Inlined, the larger array would be on the stack for every model.
    #[inline(never)]
    fn predict_within<const SLOTS: usize>(&self, floats: &[f32], categories: &[Category]) -> f64 {
        let mut answers = [0; SLOTS];
        let runs = answers.as_chunks_mut().0;
        let done = self.features.answer(floats, categories, runs);
        self.ctrs.answer(categories, runs, done);
        self.trees.predict(&answers)
    }
}

fn check_kind(forest: Table) -> Result<()> {
    for (field, what) in [
        (forest::NON_SYMMETRIC_NODES, "non-symmetric trees (grow_policy Depthwise or Lossguide)"),
        (forest::TEXTS, "text features"),
        (forest::EMBEDDINGS, "embedding features"),
        (forest::ESTIMATED, "estimated features"),
    ] {
        if !forest.is_empty(field)? {
            return Err(Error::Unsupported(what.into()));
        }
    }
    match forest.scalar(forest::OUTPUTS, 0_i32)? {
        ..=0 => Err(Error::Damaged("it has no output")),
        1 => Ok(()),
        outputs => Err(Error::Unsupported(format!("{outputs} outputs (a multi-class or multi-target loss)"))),
    }
}

fn loss(root: Table) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct Params {
        loss_function: Option<Loss>,
    }
    #[derive(Deserialize)]
    struct Loss {
        r#type: Option<String>,
    }

    let mut found = None;
    for entry in root.tables(root::METADATA)? {
        let loss = match entry.bytes(entry::KEY)? {
            b"params" => serde_json::from_slice::<Params>(entry.bytes(entry::VALUE)?).map(|it| it.loss_function),
            // A sum of models has this in place of parameters.
            b"loss_function" => serde_json::from_slice(entry.bytes(entry::VALUE)?),
            _ => continue,
        };
        let loss = loss.map_err(|_| Error::Damaged("its training parameters are not CatBoost's JSON"))?;
        found = found.or(loss.and_then(|loss| loss.r#type));
    }
    Ok(found)
}
