use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::AttackClass;

/// The kinds of attack, in the order of a model's outputs: SQL injection, XSS, command injection.
pub(crate) const KINDS: usize = 3;

/// How much a request looks like an attack. Each score is from 1 to 99, and low means malicious.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attack {
    scores: Scores,
    truncated: bool,
}

impl Attack {
    /// The lowest of the three scores.
    pub fn score(&self) -> u8 {
        self.sqli().min(self.xss()).min(self.rce())
    }

    /// The score for SQL injection.
    pub fn sqli(&self) -> u8 {
        self.scores.0[0]
    }

    /// The score for cross-site scripting.
    pub fn xss(&self) -> u8 {
        self.scores.0[1]
    }

    /// The score for command injection.
    pub fn rce(&self) -> u8 {
        self.scores.0[2]
    }

    /// `attack`, `likely_attack`, `likely_clean` or `clean`.
    pub fn class(&self) -> &'static str {
        self.class_kind().name()
    }

    /// [`Self::class`] as an enum.
    pub fn class_kind(&self) -> AttackClass {
        match self.score() {
            ..=20 => AttackClass::Attack,
            21..=50 => AttackClass::LikelyAttack,
            51..=80 => AttackClass::LikelyClean,
            81.. => AttackClass::Clean,
        }
    }

    /// Whether some of the request went unrated: it was too long, or the model failed on it.
    pub fn truncated(&self) -> bool {
        self.truncated
    }

    pub(crate) fn new(scores: Scores, truncated: bool) -> Self {
        Self { scores, truncated }
    }
}

/// That of a request with nothing in it.
impl Default for Attack {
    fn default() -> Self {
        Self::new(Scores::CLEAN, false)
    }
}

impl Serialize for Attack {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Attack", 6)?;
        fields.serialize_field("score", &self.score())?;
        fields.serialize_field("sqli", &self.sqli())?;
        fields.serialize_field("xss", &self.xss())?;
        fields.serialize_field("rce", &self.rce())?;
        fields.serialize_field("class", self.class())?;
        fields.serialize_field("truncated", &self.truncated)?;
        fields.end()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scores([u8; KINDS]);

impl Scores {
    pub(crate) const CLEAN: Self = Self([99; KINDS]);

    pub(crate) fn from_chances(chances: [f32; KINDS]) -> Self {
        Self(chances.map(|chance| (99.5 - 98.0 * chance.clamp(0.0, 1.0)) as u8))
    }

    pub(crate) fn worst(self, other: Self) -> Self {
        Self(std::array::from_fn(|kind| self.0[kind].min(other.0[kind])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chances_span_the_scores() {
        assert_eq!(Scores::from_chances([0.0, 0.5, 1.0]), Scores([99, 50, 1]));
        assert_eq!(Scores::from_chances([-3.0, 0.49, 7.0]), Scores([99, 51, 1]));
    }

    #[test]
    fn the_lowest_score_sets_the_class() {
        let classes = [("attack", 1, 20), ("likely_attack", 21, 50), ("likely_clean", 51, 80), ("clean", 81, 99)];
        for (class, lowest, highest) in classes {
            for scores in [[lowest, 99, 99], [99, highest, 99], [99, 99, highest]] {
                assert_eq!(Attack::new(Scores(scores), false).class(), class);
            }
        }
    }

    #[test]
    fn json_has_every_field() {
        assert_eq!(
            serde_json::to_string(&Attack::new(Scores([70, 30, 90]), true)).unwrap(),
            r#"{"score":30,"sqli":70,"xss":30,"rce":90,"class":"likely_attack","truncated":true}"#
        );
    }
}
