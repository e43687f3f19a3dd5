use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::AttackClass;
use crate::field::Label;

/// The kinds of attack, in the order of a model's outputs: SQL injection, XSS, command injection, path traversal,
/// template injection.
pub(crate) const KINDS: usize = 5;

/// The highest score at which a value counts as flagged.
pub(crate) const FLAGGED: u8 = 50;

/// How much a request looks like an attack. Each score is from 1 to 99, and low means malicious.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attack {
    scores: Scores,
    truncated: bool,
    flagged: Option<Label>,
}

impl Attack {
    /// The lowest of the scores.
    pub fn score(&self) -> u8 {
        self.scores.lowest()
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

    /// The score for path traversal.
    pub fn traversal(&self) -> u8 {
        self.scores.0[3]
    }

    /// The score for template or lookup injection.
    pub fn template(&self) -> u8 {
        self.scores.0[4]
    }

    /// Where the worst value was, if it scores 50 or less: `path`, `query`, `cookie`, `header`, `form`, `json` or `body`.
    pub fn flagged_place(&self) -> Option<&'static str> {
        self.flagged.map(|label| label.place.name())
    }

    /// That value's name, if it looks like one and has at most 64 bytes. The client chose it, so escape it wherever
    /// you show it.
    pub fn flagged_name(&self) -> Option<&str> {
        self.flagged.as_ref().map(Label::name).filter(|name| !name.is_empty())
    }

    /// The scores that the rules take beside their facts.
    #[doc(hidden)]
    pub fn later_scores(&self) -> Option<[u8; 2]> {
        Some([self.traversal(), self.template()])
    }

    /// The place and the name, as JSON has them.
    #[doc(hidden)]
    pub fn flagged(&self) -> Option<impl Serialize + use<>> {
        self.flagged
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

    /// Whether some of the request went unrated: it was too long or could not be decompressed, or the model failed on it.
    pub fn truncated(&self) -> bool {
        self.truncated
    }

    pub(crate) fn new(scores: Scores, truncated: bool, flagged: Option<Label>) -> Self {
        Self { scores, truncated, flagged }
    }
}

/// That of a request with nothing in it.
impl Default for Attack {
    fn default() -> Self {
        Self::new(Scores::CLEAN, false, None)
    }
}

impl Serialize for Attack {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Attack", 9)?;
        fields.serialize_field("score", &self.score())?;
        fields.serialize_field("sqli", &self.sqli())?;
        fields.serialize_field("xss", &self.xss())?;
        fields.serialize_field("rce", &self.rce())?;
        fields.serialize_field("traversal", &self.traversal())?;
        fields.serialize_field("template", &self.template())?;
        fields.serialize_field("class", self.class())?;
        fields.serialize_field("truncated", &self.truncated)?;
        fields.serialize_field("flagged", &self.flagged)?;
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

    pub(crate) fn lowest(self) -> u8 {
        self.0.into_iter().fold(99, u8::min)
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
        assert_eq!(Scores::from_chances([0.0, 0.5, 1.0, 0.49, 7.0]), Scores([99, 50, 1, 51, 1]));
        assert_eq!(Scores::from_chances([-3.0; KINDS]), Scores::CLEAN);
    }

    #[test]
    fn the_lowest_score_sets_the_class() {
        let classes = [("attack", 1, 20), ("likely_attack", 21, 50), ("likely_clean", 51, 80), ("clean", 81, 99)];
        for (class, lowest, highest) in classes {
            for scores in [[lowest, 99, 99, 99, 99], [99, highest, 99, 99, 99], [99, 99, 99, 99, highest]] {
                assert_eq!(Attack::new(Scores(scores), false, None).class(), class);
            }
        }
    }

    #[test]
    fn json_has_every_field() {
        assert_eq!(
            serde_json::to_string(&Attack::new(Scores([70, 60, 90, 80, 95]), true, None)).unwrap(),
            r#"{"score":60,"sqli":70,"xss":60,"rce":90,"traversal":80,"template":95,"class":"likely_clean","truncated":true,"flagged":null}"#
        );
    }
}
