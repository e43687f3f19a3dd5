//! Why a request met its fate, in sentences.

use foldhash::HashMap;
use whorl_control::Control;
use whorl_schemas::{Action, Timestamp};
use whorl_scorer::internal::{AI_RULE, PROTECTION_RULE, detection_sentence};

use crate::scored::{Flagged, HUMAN_SCORE, Scored};

/// The highest attack score that is called an attack.
const ATTACK_SCORE: u8 = 20;
/// The highest bot score that does not speak for a person.
const NEUTRAL_SCORE: u8 = 50;
const MAX_CONDITION_CHARS: usize = 400;

pub(crate) struct Reasons<'a> {
    control: &'a Control,
    /// The rules' files that have been read, by version.
    files: HashMap<u64, toml::Table>,
}

impl<'a> Reasons<'a> {
    pub(crate) fn new(control: &'a Control) -> Self {
        Self { control, files: HashMap::default() }
    }

    pub(crate) fn of(&mut self, request: &Scored) -> Vec<String> {
        let outcome = &request.outcome;
        let action = outcome.withheld.unwrap_or(outcome.action);
        let mut reasons = Vec::new();
        reasons.extend(outcome.rule.as_deref().map(|rule| self.of_rule(rule, action, request.event().ts)));
        let own_status = outcome.reply_status.filter(|_| outcome.withheld.is_none());
        reasons.extend(own_status.map(|status| format!("The rule answered it with the status {status}.")));
        reasons.extend(outcome.withheld.map(|_| "It passed all the same, since nothing was being enforced.".into()));
        reasons.extend(outcome.detections.iter().filter_map(|id| detection_sentence(*id)).map(String::from));
        reasons.extend(outcome.score.filter(|_| outcome.detections.is_empty()).map(|score| match score {
            _ if outcome.verified_bot => "It is a verified bot.".into(),
            ..HUMAN_SCORE => format!("The model finds its behaviour like that of bots, and scores it {score}."),
            _ if request.lacks_evidence() => "Nothing was known of this client yet, for it or against it.".into(),
            HUMAN_SCORE..=NEUTRAL_SCORE => format!("Too little is known to call it a bot, and it scores {score}."),
            _ => format!("Nothing else speaks against it: its bot score of {score} is a person's."),
        }));
        let attack_score = outcome.attack_score.filter(|score| *score <= ATTACK_SCORE);
        reasons.extend(attack_score.map(|score| format!("What it sent looks like an attack, and scores {score}.")));
        let flagged = attack_score.and(outcome.attack_flagged.as_deref());
        reasons.extend(flagged.map(|Flagged { place, name }| match name {
            Some(name) => format!("The flagged value is {place}:{name}."),
            None => format!("The flagged value is in the {place}."),
        }));
        reasons
    }

    fn of_rule(&mut self, rule: &str, action: Action, time: Option<Timestamp>) -> String {
        let sentence = match (rule, action) {
            (PROTECTION_RULE, Action::Challenge) => "Protection was on for this page, and the visitor had no pass yet.",
            (PROTECTION_RULE, _) => "Protection was rationing this page, and the visitor had to wait.",
            (AI_RULE, _) => "It is an AI crawler, and the switch that blocks those was on.",
            _ => {
                let deed = if action == Action::RateLimit { "went over the limit of" } else { "matched" };
                let condition =
                    self.condition(rule, time).map_or(".".into(), |it| format!(": {it:.MAX_CONDITION_CHARS$}"));
                return format!("It {deed} the rule \"{rule}\"{condition}");
            }
        };
        sentence.into()
    }

    /// As the hub had it at that time. `None` for a rule from an edge's own file.
    fn condition(&mut self, name: &str, time: Option<Timestamp>) -> Option<&str> {
        let mut unread = None;
        let version = self.control.read(|ledger| {
            let then = ledger.versions.iter().rfind(|it| Some(it.when) <= time)?;
            unread = (!self.files.contains_key(&then.version)).then(|| then.policy.rules.clone());
            Some(then.version)
        });
        let file = self
            .files
            .entry(version.ok()??)
            .or_insert_with(|| unread.and_then(|it| it.parse().ok()).unwrap_or_default());
        let rules = file.get("rule")?.as_array()?;
        rules.iter().find(|rule| rule.get("name").and_then(toml::Value::as_str) == Some(name))?.get("when")?.as_str()
    }
}
