//! One rule, written for each place that it may be pasted into. Its path and agent come from strangers, and stay text.

use percent_encoding::percent_decode_str;
use serde::Serialize;
use whorl_schemas::Ja4;

use crate::scope::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Block,
    Challenge,
}

/// Whom a rule is for.
#[derive(Clone, Copy)]
pub(crate) enum Client<'a> {
    Ja4(Ja4),
    Agent(&'a str),
}

impl<'a> Client<'a> {
    /// `None` if it is too long for nginx.
    pub(crate) fn with_agent(agent: &'a str) -> Option<Self> {
        (agent.len() <= Rule::MAX_AGENT_BYTES).then_some(Self::Agent(agent))
    }
}

pub(crate) struct Rule<'a> {
    pub(crate) client: Client<'a>,
    pub(crate) action: Action,
    /// `None` for the whole site.
    pub(crate) scope: Option<Scope<'a>>,
}

#[derive(Serialize)]
pub(crate) struct Snippet {
    target: &'static str,
    text: String,
    note: &'static str,
}

impl Rule<'_> {
    const MAX_AGENT_BYTES: usize = 400;
    const NAME_CHARS: usize = 80;

    pub(crate) fn snippets(&self) -> Vec<Snippet> {
        let snippet =
            |target, text, notes: [&'static str; 2]| Snippet { target, text, note: notes[self.action as usize] };
        let (nginx_note, haproxy_note) = match self.client {
            Client::Ja4(_) => (
                "For a server block. $ja4 comes from the nginx recipe.",
                "For the frontend, after txn.fingerprint_ja4 is set.",
            ),
            Client::Agent(_) => ("For a server block.", "For the frontend."),
        };
        vec![
            snippet(
                "Whorl",
                self.whorl(),
                ["For Whorl's edges and sidecars: make it live from here, or put it in a rules file."; 2],
            ),
            snippet(
                "nginx",
                self.nginx(),
                [
                    nginx_note,
                    "nginx has no challenge. This blocks nobody: it marks the requests, for your application to show its own.",
                ],
            ),
            snippet(
                "HAProxy",
                self.haproxy(),
                [
                    haproxy_note,
                    "HAProxy has no challenge. This blocks nobody: it marks the requests, for your application to show its own.",
                ],
            ),
            snippet(
                "Cloudflare",
                self.expression(),
                [
                    "The expression of a custom rule. Choose the action Block.",
                    "The expression of a custom rule. Choose the action Managed Challenge.",
                ],
            ),
        ]
    }

    fn expression(&self) -> String {
        const PATH: &str = "http.request.uri.path";
        let on_path = self.scope.map(|scope| match scope {
            Scope::Exact(path) => format!(" and {PATH} eq \"{}\"", quoted(path)),
            Scope::Around(start, "") => format!(" and starts_with({PATH}, \"{}\")", quoted(start)),
            Scope::Around("/", end) => format!(" and ends_with({PATH}, \"{}\")", quoted(end)),
            Scope::Around(start, end) => {
                format!(" and starts_with({PATH}, \"{}\") and ends_with({PATH}, \"{}\")", quoted(start), quoted(end))
            }
            Scope::Numbered(end) => format!(" and {PATH} matches \"^/[0-9].*{}$\"", pattern_of(end.as_bytes())),
        });
        let client = match self.client {
            Client::Ja4(ja4) => format!("cf.bot_management.ja4 eq \"{ja4}\""),
            Client::Agent(agent) => format!("http.user_agent eq \"{}\"", quoted(agent)),
        };
        client + &on_path.unwrap_or_default()
    }

    fn whorl(&self) -> String {
        let action = if self.action == Action::Block { "block" } else { "challenge" };
        let when = toml::Value::String(self.expression());
        let name = toml::Value::String(match self.client {
            Client::Ja4(ja4) => format!("{action} {ja4}"),
            Client::Agent("") => format!("{action} requests with no agent"),
            Client::Agent(agent) => format!("{action} {:.1$}", quoted(agent), Self::NAME_CHARS),
        });
        format!("[[rule]]\nname = {name}\nwhen = {when}\naction = \"{action}\"")
    }

    /// Both proxies compare the decoded path, so that `/%6cogin` is no way around the rule. As in Whorl's own rules, any
    /// run of slashes and backslashes is a slash.
    fn path_pattern(&self) -> Option<String> {
        let literal = |text| pattern_of(&percent_decode_str(text).collect::<Vec<_>>());
        let pattern = match self.scope? {
            Scope::Exact(path) => format!("{}$", literal(path)),
            Scope::Around(start, "") => literal(start),
            Scope::Around(start, end) => format!("{}.*{}$", literal(start), literal(end)),
            Scope::Numbered(end) => format!("/[0-9].*{}$", literal(end)),
        };
        Some(pattern.replace('/', r"[/\x5c]+"))
    }

    fn nginx(&self) -> String {
        let (variable, client) = match self.client {
            Client::Ja4(ja4) => ("$ja4", ja4.to_string()),
            Client::Agent(agent) => ("$http_user_agent", pattern_of(agent.as_bytes())),
        };
        let pattern = format!("^{client} {}", self.path_pattern().unwrap_or("/".into()));
        match (self.action, self.scope, self.client) {
            (Action::Block, None, Client::Ja4(ja4)) => format!("if ($ja4 = \"{ja4}\") {{\n    return 403;\n}}"),
            (Action::Block, None, _) => format!("if ({variable} ~ \"^{client}$\") {{\n    return 403;\n}}"),
            (Action::Block, ..) => {
                format!(
                    "set $whorl_request \"{variable} $uri\";\nif ($whorl_request ~ \"{pattern}\") {{\n    return 403;\n}}"
                )
            }
            (Action::Challenge, ..) => format!(
                "# In the http block:\nmap \"{variable} $uri\" $whorl_challenge {{\n    \"~{pattern}\" 1;\n}}\n\
                 # Beside proxy_pass:\nproxy_set_header X-Whorl-Challenge $whorl_challenge;"
            ),
        }
    }

    fn haproxy(&self) -> String {
        let on_path = self.path_pattern().map(|path| format!(" {{ path,url_dec -m reg '^{path}' }}"));
        let action = if self.action == Action::Block { "deny" } else { "set-header X-Whorl-Challenge 1" };
        let client = match self.client {
            Client::Ja4(ja4) => format!("{{ var(txn.fingerprint_ja4) -m str {ja4} }}"),
            Client::Agent("") => "!{ req.fhdr(user-agent) -m reg . }".into(),
            Client::Agent(agent) => format!("{{ req.fhdr(user-agent) -m reg '^{}$' }}", pattern_of(agent.as_bytes())),
        };
        format!("http-request {action} if {client}{}", on_path.unwrap_or_default())
    }
}

/// What goes between the quotes of an expression's string.
fn quoted(text: &str) -> String {
    escaped(text.as_bytes(), |byte| (b' '..=b'~').contains(&byte) && !b"\"\\".contains(&byte))
}

/// A regular expression that matches just these bytes.
fn pattern_of(bytes: &[u8]) -> String {
    escaped(bytes, |byte| byte.is_ascii_alphanumeric() || b"/-_".contains(&byte)).replace("\\x2e", "[.]")
}

fn escaped(bytes: &[u8], is_plain: impl Fn(u8) -> bool) -> String {
    bytes.iter().map(|byte| if is_plain(*byte) { char::from(*byte).into() } else { format!("\\x{byte:02x}") }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_cannot_leave_its_string() {
        let ja4 = "t13d1516h2_8daaf6152771_e5627efa2ab1".parse().unwrap();
        let rule = Rule {
            client: Client::Ja4(ja4),
            action: Action::Challenge,
            scope: Some(Scope::Exact("/é\" or ssl or \"\\'''\n[[rule]]")),
        };
        let quoted = r#""/\xc3\xa9\x22 or ssl or \x22\x5c'''\x0a[[rule]]""#;
        let expression = format!("cf.bot_management.ja4 eq \"{ja4}\" and http.request.uri.path eq {quoted}");
        assert_eq!(rule.expression(), expression);
        let file: toml::Table = rule.whorl().parse().unwrap();
        assert_eq!(file["rule"].as_array().unwrap().len(), 1);
        assert_eq!(file["rule"][0]["when"].as_str(), Some(&*expression));
    }
}
