use std::fmt;

/// The band that an attack score is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AttackClass {
    /// 1 to 20.
    Attack,
    /// 21 to 50.
    LikelyAttack,
    /// 51 to 80.
    LikelyClean,
    /// 81 to 99.
    Clean,
}

impl AttackClass {
    /// As JSON, headers and rules spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Attack => "attack",
            Self::LikelyAttack => "likely_attack",
            Self::LikelyClean => "likely_clean",
            Self::Clean => "clean",
        }
    }
}

impl fmt::Display for AttackClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
