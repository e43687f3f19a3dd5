use whorl_schemas::{Request, Signals};

/// The attack scores for path traversal and template injection. [`Facts`] can gain no field, so they travel beside it.
pub(crate) type LaterScores = Option<[u8; 2]>;

/// All that a rule can ask about one request.
#[derive(Clone, Copy, Debug, Default)]
pub struct Facts<'a> {
    /// The request itself.
    pub request: Request<'a>,
    /// Its bot score, if one was computed.
    pub score: Option<u8>,
    /// Whether it is proven to come from the bot that it names.
    pub verified_bot: bool,
    /// The category of a verified bot: `cf.verified_bot_category`.
    pub bot_category: Option<&'a str>,
    /// The category of any declared bot, verified or not: `whorl.bot_category`.
    pub claimed_category: Option<&'a str>,
    /// The name of any declared bot, such as `GPTBot`: `whorl.bot_name`.
    pub bot_name: Option<&'a str>,
    /// Whether it asks for an image, a script or the like.
    pub static_resource: bool,
    /// The heuristics that it set off.
    pub detection_ids: &'a [u32],
    /// Its attack scores: the lowest, then those for SQL injection, XSS and command injection.
    pub attack_scores: Option<[u8; 4]>,
    /// The class of the lowest.
    pub attack_class: Option<&'a str>,
    /// Whether it was too long to be inspected whole.
    pub is_truncated: bool,
    /// Its fingerprint's signals.
    pub signals: Option<&'a Signals>,
}
