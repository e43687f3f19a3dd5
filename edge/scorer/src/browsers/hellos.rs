//! Hellos that a file spells out, and the hashes that they come to.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::handshake::{Handshake, Hash, is_hex};

/// Each one doubles the hashes.
const MAX_OPTIONAL: usize = 10;
/// The pairs of hashes under one key of a file.
const MAX_HASHES: usize = 50_000;

/// Numbers as a raw JA4 has them: `000a,000b`.
#[derive(Default, Deserialize)]
#[serde(try_from = "String")]
struct Codes(String);

impl TryFrom<String> for Codes {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const MAX_CODES: usize = 64;
        let codes = Self(text);
        if let Some(code) = codes.iter().find(|code| code.len() != 4 || !is_hex(code)) {
            return Err(format!("{code:?} is not 4 hex digits in lower case; write a list as \"000a,000b\""));
        }
        match codes.iter().count() {
            count if count > MAX_CODES => Err(format!("{count} numbers are past the limit of {MAX_CODES}")),
            _ => Ok(codes),
        }
    }
}

impl Codes {
    fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_terminator(',')
    }
}

/// All hellos with one of these sets of ciphers, these extensions, any optional ones, and one list of algorithms.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Hellos {
    #[serde(default)]
    ciphers: Vec<Hash>,
    extensions: Codes,
    #[serde(default)]
    optional: Codes,
    signature_algorithms: Vec<Codes>,
}

impl Hellos {
    /// The sorted extensions and the algorithms of each.
    fn variants(&self) -> impl Iterator<Item = (String, &str)> {
        (0..1_u32 << self.optional.iter().count()).flat_map(|chosen| {
            let optional = self.optional.iter().enumerate().filter(|(index, _)| chosen >> index & 1 == 1);
            let extensions: BTreeSet<_> = self.extensions.iter().chain(optional.map(|(_, code)| code)).collect();
            let extensions = Vec::from_iter(extensions).join(",");
            self.signature_algorithms.iter().map(move |algorithms| (extensions.clone(), &*algorithms.0))
        })
    }
}

/// `copies` says how many hashes each variant makes.
fn check_size(all: &[Hellos], copies: impl Fn(&Hellos) -> usize) -> Result<(), String> {
    let mut total = 0_usize;
    for hellos in all {
        let optional = hellos.optional.iter().count();
        if optional > MAX_OPTIONAL {
            return Err(format!("{optional} optional extensions are past the limit of {MAX_OPTIONAL}"));
        }
        total = total.saturating_add((hellos.signature_algorithms.len() << optional).saturating_mul(copies(hellos)));
    }
    if total > MAX_HASHES {
        return Err(format!("these come to {total} handshakes, which is past the limit of {MAX_HASHES}"));
    }
    Ok(())
}

/// Handshakes that are known by both hashes, since their ciphers alone are another program's too.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "Vec<Hellos>")]
pub(super) struct Exact(BTreeSet<(Hash, Hash)>);

impl TryFrom<Vec<Hellos>> for Exact {
    type Error = String;

    fn try_from(all: Vec<Hellos>) -> Result<Self, String> {
        if all.iter().any(|hellos| hellos.ciphers.is_empty()) {
            return Err("each of these needs `ciphers`".into());
        }
        check_size(&all, |hellos| hellos.ciphers.len())?;
        let mut hashes = BTreeSet::new();
        for hellos in &all {
            for (extensions, algorithms) in hellos.variants() {
                let extensions = Hash::of(&format!("{extensions}_{algorithms}"));
                hashes.extend(hellos.ciphers.iter().map(|&ciphers| (ciphers, extensions)));
            }
        }
        Ok(Self(hashes))
    }
}

impl Exact {
    pub(super) fn has(&self, ciphers: Hash, extensions: Hash) -> bool {
        self.0.contains(&(ciphers, extensions))
    }

    pub(super) fn has_ciphers(&self, ciphers: Hash) -> bool {
        self.0.iter().any(|known| known.0 == ciphers)
    }

    pub(super) fn add(&mut self, more: &Self) {
        self.0.extend(&more.0);
    }
}

/// The third parts that a JA4 gets when the GREASE value before its signature algorithms is hashed.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "Vec<Hellos>")]
pub(super) struct Greased {
    right_by_wrong: BTreeMap<Hash, Hash>,
    wrong_by_right: BTreeMap<Hash, [Hash; 16]>,
}

impl TryFrom<Vec<Hellos>> for Greased {
    type Error = String;

    fn try_from(all: Vec<Hellos>) -> Result<Self, String> {
        check_size(&all, |_| 16)?;
        let mut greased = Self::default();
        for (extensions, algorithms) in all.iter().flat_map(Hellos::variants) {
            let right = Hash::of(&format!("{extensions}_{algorithms}"));
            let wrong =
                std::array::from_fn(|digit| Hash::of(&format!("{extensions}_{digit:x}a{digit:x}a,{algorithms}")));
            greased.right_by_wrong.extend(wrong.map(|wrong| (wrong, right)));
            greased.wrong_by_right.insert(right, wrong);
        }
        Ok(greased)
    }
}

impl Greased {
    /// What the handshake's third part should have been, if it is wrong.
    pub(super) fn correction(&self, handshake: &Handshake) -> Option<Hash> {
        self.right_by_wrong.get(&handshake.extensions()).copied()
    }

    pub(super) fn wrong_forms_of(&self, right: Hash) -> Option<&[Hash; 16]> {
        self.wrong_by_right.get(&right)
    }

    pub(super) fn add(&mut self, more: &Self) {
        self.right_by_wrong.extend(&more.right_by_wrong);
        self.wrong_by_right.extend(&more.wrong_by_right);
    }
}
