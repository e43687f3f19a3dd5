//! nginx's `log_format` and Apache's `LogFormat`, as people copy them from their configuration.

use super::unescape;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Template {
    pub(super) start: String,
    /// Each variable, under nginx's name for it, and the text that follows it.
    pub(super) variables: Vec<(String, String)>,
    pub(super) is_unescaped: bool,
}

impl Template {
    pub(super) fn parse(written: &str) -> Result<Self, String> {
        let written = written.trim();
        let is_directive = ["log_format ", "LogFormat ", "'"].iter().any(|start| written.starts_with(start));
        let text = if is_directive { quoted_parts(written)? } else { written.into() };
        let text = unescape(&text, b'\\');
        let mut template = Self { is_unescaped: is_directive && written.contains("escape=none"), ..Self::default() };
        if text.contains('$') {
            template.read_nginx(&text)
        } else {
            template.read_apache(&text)?
        }
        if template.variables.is_empty() {
            return Err("it has no variable; expected nginx's, such as $remote_addr, or Apache's, such as %h. \
                        In a shell, put it in single quotes"
                .into());
        }
        Ok(template)
    }

    fn push_text(&mut self, text: &str) {
        self.variables.last_mut().map_or(&mut self.start, |(_, after)| after).push_str(text);
    }

    fn push_variable(&mut self, name: &str) {
        self.variables.push((name.into(), String::new()));
    }

    fn read_nginx(&mut self, mut text: &str) {
        while let Some((before, rest)) = text.split_once('$') {
            self.push_text(before);
            let is_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
            let (name, rest) = rest
                .strip_prefix('{')
                .and_then(|rest| rest.split_once('}'))
                .unwrap_or_else(|| rest.split_at(rest.find(|letter| !is_name(letter)).unwrap_or(rest.len())));
            if name.is_empty() {
                self.push_text("$")
            } else {
                self.push_variable(name)
            }
            text = rest;
        }
        self.push_text(text);
    }

    fn read_apache(&mut self, mut text: &str) -> Result<(), String> {
        while let Some((before, rest)) = text.split_once('%') {
            self.push_text(before);
            let rest = rest.trim_start_matches(|letter: char| letter.is_ascii_digit() || "<>!,".contains(letter));
            let (argument, rest) = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')).unwrap_or(("", rest));
            let letter = rest.chars().next().ok_or("it ends in the middle of a % directive")?;
            text = &rest[letter.len_utf8()..];
            match (letter, argument) {
                ('%', _) => self.push_text("%"),
                ('t', "") => {
                    self.push_text("[");
                    self.push_variable("time_local");
                    self.push_text("]");
                }
                ('i', header) => self.push_variable(&format!("http_{header}")),
                ('e' | 'n' | 'x', name) => self.push_variable(name),
                ('t', part) if part.ends_with("_frac") => self.push_variable("_"),
                _ => self.push_variable(match letter {
                    'a' | 'h' => "remote_addr",
                    'b' | 'B' | 'O' => "bytes_sent",
                    'H' => "server_protocol",
                    'L' => "request_id",
                    'm' => "request_method",
                    'p' => "server_port",
                    'q' => "args",
                    'r' => "request",
                    's' => "status",
                    't' => "time_iso8601",
                    'U' => "uri",
                    'v' | 'V' => "host",
                    _ => "_",
                }),
            }
        }
        self.push_text(text);
        Ok(())
    }
}

/// The directive's quoted strings, joined, with their escapes still in them.
fn quoted_parts(directive: &str) -> Result<String, String> {
    let mut joined = String::new();
    let mut quote = None;
    let mut letters = directive.chars();
    while let Some(letter) = letters.next() {
        match quote {
            None if letter == '\'' || letter == '"' => quote = Some(letter),
            None => {}
            Some(open) if letter == open => quote = None,
            Some(_) if letter == '\\' => joined.extend([Some(letter), letters.next()].into_iter().flatten()),
            Some(_) => joined.push(letter),
        }
    }
    quote.map_or(Ok(joined), |quote| Err(format!("a {quote} is not closed")))
}
