/// Why a model was refused. Trying again helps only once the file, or the installation of LiteRT, has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Some other kind of file.
    #[error("not a TensorFlow Lite model: the file lacks the identifier TFL3")]
    NotAModel,
    /// The format has no checksum, so damage that turns one plausible number into another goes unnoticed.
    #[error("the model is damaged: {0}")]
    Damaged(&'static str),
    /// A model for some other task.
    #[error("the model's {end} must be one float32 tensor of shape [1, {width}], and it is {found}")]
    Interface {
        /// `input` or `output`.
        end: &'static str,
        /// How many numbers must pass there.
        width: usize,
        /// What the model has.
        found: String,
    },
    /// A model that only LiteRT runs, on a machine without it.
    #[error("the model has {what}, which needs LiteRT; set WHORL_LITERT to the path of libLiteRt.so ({cause})")]
    NeedsLiteRt {
        /// The operator, or whatever else Whorl does not run itself.
        what: String,
        /// Why the library did not load.
        cause: String,
    },
    /// LiteRT did not take the model either.
    #[error("the model has {what}, and LiteRT cannot run it: {cause}")]
    LiteRt {
        /// The operator, or whatever else Whorl does not run itself.
        what: String,
        /// LiteRT's reason.
        cause: String,
    },
}

impl From<whorl_flatbuffer::Damaged> for Error {
    fn from(damage: whorl_flatbuffer::Damaged) -> Self {
        Self::Damaged(damage.0)
    }
}
