/// A categorical value, hashed as CatBoost does it. One hash serves every model.
///
/// The default is a placeholder. It is not the hash of the empty string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Category(pub(crate) i32);

impl Category {
    /// Hashes a value. One that was an integer in training is given in decimal.
    pub fn of(text: &str) -> Self {
        Self(ch_cityhash102::cityhash64(text.as_bytes()) as i32)
    }
}
