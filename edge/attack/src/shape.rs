use crate::grams;

/// The features that a model takes, and the kinds of attack that it rates. The width of its input tells which.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// SQL injection, XSS and command injection, from the value alone. Nothing is decoded from base64 or decompressed.
    ThreeKinds,
    /// Path traversal and template injection too, from the value and its [`Context`](crate::Context).
    FiveKinds,
}

impl Shape {
    /// The width of the input.
    pub const fn inputs(self) -> usize {
        match self {
            Self::ThreeKinds => grams::INPUTS_OF_THREE_KINDS,
            Self::FiveKinds => grams::INPUTS_OF_FIVE_KINDS,
        }
    }

    /// The width of the output.
    pub const fn kinds(self) -> usize {
        match self {
            Self::ThreeKinds => 3,
            Self::FiveKinds => 5,
        }
    }
}
