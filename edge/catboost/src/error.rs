/// Why a model was refused. The fault is always the file's, so trying again does not help.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Something else, such as one of CatBoost's exports.
    #[error("not a CatBoost model in the cbm format: the file does not start with CBM1")]
    NotAModel,
    /// The format has no checksum, so damage that turns one plausible number into another goes unnoticed.
    #[error("the model is damaged: {0}")]
    Damaged(&'static str),
    /// A sound model of a kind that this crate does not evaluate.
    #[error("the model has {0}, which Whorl does not support")]
    Unsupported(String),
    /// A model beyond one of the bounds on memory.
    #[error("the model needs {found} {what}, and the limit is {limit}")]
    TooLarge {
        /// What was counted.
        what: &'static str,
        /// How many the model needs, at least.
        found: usize,
        /// How many it may have.
        limit: usize,
    },
}

impl From<whorl_flatbuffer::Damaged> for Error {
    fn from(damage: whorl_flatbuffer::Damaged) -> Self {
        Self::Damaged(damage.0)
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

pub(crate) fn at_most(limit: usize, found: usize, what: &'static str) -> Result<()> {
    if found > limit { Err(Error::TooLarge { what, found, limit }) } else { Ok(()) }
}
