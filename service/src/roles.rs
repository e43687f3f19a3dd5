//! Rights, the roles that have them, and whom a request is from.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The first three each have a shared token.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Right {
    Write,
    Read,
    Admin,
    /// The part of reading that an edge needs.
    Pull,
    /// Changing the policy.
    Edit,
}

/// A later one wins where a person is given several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Edge,
    Viewer,
    Editor,
    Admin,
}

/// How a hub knows a name to be true.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Proof {
    Token,
    SignOn,
}

/// Whom a request is from. It is in the extensions of each request that needed a right and had it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Caller {
    /// A shared token has none.
    pub name: Option<String>,
    pub verified_by: Option<Proof>,
    /// Of the shared tokens, only the admin's has one.
    pub role: Option<Role>,
}

/// What a service gives to those who show no token. It is in the extensions beside the [`Caller`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Openness {
    pub anyone_may_read: bool,
    pub anyone_may_write: bool,
}

impl Right {
    /// That of the shared token which gives it.
    pub fn variable(self) -> &'static str {
        ["WHORL_WRITE_TOKEN", "WHORL_READ_TOKEN", "WHORL_ADMIN_TOKEN"][self.shared() as usize]
    }

    pub(crate) fn shared(self) -> Self {
        match self {
            Self::Pull => Self::Read,
            Self::Edit => Self::Admin,
            shared => shared,
        }
    }

    pub(crate) fn holders(self) -> &'static [Role] {
        match self {
            Self::Write => &[Role::Edge, Role::Admin],
            Self::Pull => &Role::ALL,
            Self::Read => &[Role::Viewer, Role::Editor, Role::Admin],
            Self::Edit => &[Role::Editor, Role::Admin],
            Self::Admin => &[Role::Admin],
        }
    }
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Edge, Self::Viewer, Self::Editor, Self::Admin];

    pub fn name(self) -> &'static str {
        ["edge", "viewer", "editor", "admin"][self as usize]
    }
}

impl FromStr for Role {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let role = Self::ALL.into_iter().find(|role| role.name().eq_ignore_ascii_case(text.trim()));
        role.ok_or_else(|| format!("{text:?} is no role; there are {}", Self::ALL.map(Self::name).join(", ")))
    }
}

impl fmt::Display for Role {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl Caller {
    pub fn named(name: String, role: Role, proof: Proof) -> Self {
        Self { name: Some(name), verified_by: Some(proof), role: Some(role) }
    }
}
