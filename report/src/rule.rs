//! The text of a rule. Whatever a log holds stays a string in it.

use std::fmt::Write;

const MAX_NAME_CHARS: usize = 80;
/// A longer set gets a line for each item.
const MAX_SET_LINE_BYTES: usize = 70;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effect {
    Block,
    Challenge,
    /// Refuses an address that has had too many 404s.
    LimitMisses,
    /// Refuses an address beyond so many requests a minute.
    Limit(u32),
    Protect,
    Log,
}

#[derive(Clone)]
pub(crate) struct Rule {
    pub(crate) effect: Effect,
    pub(crate) toml: String,
}

impl Rule {
    pub(crate) const MAX_MISSES: u32 = 5;

    /// It matches where all `conditions` hold. Text from the log gets into those only through [`string`].
    pub(crate) fn new(name: &str, conditions: &[String], effect: Effect) -> Self {
        let is_plain = |character: &char| character.is_ascii_alphanumeric() || " /._-:".contains(*character);
        let name = toml::Value::from(name.chars().filter(is_plain).take(MAX_NAME_CHARS).collect::<String>());
        let when = match conditions {
            [only] if !only.contains('\n') => format!("'{only}'"),
            _ => format!("'''\n{}\n'''", conditions.join("\nand ")),
        };
        let action = match effect {
            Effect::Block => "\"block\"".into(),
            Effect::Challenge => "\"challenge\"".into(),
            Effect::LimitMisses => {
                format!("\"rate_limit\"\nlimit = {}\nperiod = \"10m\"\nstatuses = [404]", Self::MAX_MISSES)
            }
            Effect::Limit(limit) => format!("\"rate_limit\"\nlimit = {limit}\nperiod = \"1m\""),
            Effect::Protect => "\"protect\"".into(),
            Effect::Log => "\"log\"".into(),
        };
        Self { effect, toml: format!("[[rule]]\nname = {name}\nwhen = {when}\naction = {action}\n") }
    }
}

/// A string of the rule language, in printable ASCII and with no `'`, which would end the TOML string around it.
pub(crate) fn string(text: &str) -> String {
    let mut quoted = String::from('"');
    for byte in text.bytes() {
        match byte {
            b'"' | b'\\' => quoted.extend(['\\', byte.into()]),
            b' '..=b'~' if byte != b'\'' => quoted.push(byte.into()),
            _ => _ = write!(quoted, "\\x{byte:02x}"),
        }
    }
    quoted + "\""
}

/// The condition that a field is one of some literals. `None` if there are none.
pub(crate) fn one_of(field: &str, literals: &[String]) -> Option<String> {
    let line = literals.join(" ");
    match literals {
        [] => None,
        [only] => Some(format!("{field} eq {only}")),
        _ if line.len() <= MAX_SET_LINE_BYTES => Some(format!("{field} in {{{line}}}")),
        _ => Some(format!("{field} in {{\n  {}\n}}", literals.join("\n  "))),
    }
}
