//! HTML with `{{placeholders}}`. What is the same for every request is put in once, when the template is read.

use std::path::{Component, Path};

use super::{Contact, Kind, files};

/// With all that is inlined. It bounds what a flood of refused requests costs.
pub(super) const MAX_PAGE_BYTES: usize = 128 << 10;
/// Room for the values of a usual page.
const VALUES_BYTES: usize = 512;
const FILE_PREFIX: &str = "file:";
const FIXED_NAMES: [&str; 4] = ["logo", "contact", "contact_url", "file:NAME"];
const PLACEHOLDERS: [(&str, Placeholder); 14] = [
    ("title", Placeholder::Title),
    ("message", Placeholder::Message),
    ("challenge", Placeholder::Challenge),
    ("detail", Placeholder::Detail),
    ("wait", Placeholder::Wait),
    ("status", Placeholder::Status),
    ("action", Placeholder::Action),
    ("request_id", Placeholder::RequestId),
    ("request_id_label", Placeholder::RequestIdLabel),
    ("contact_label", Placeholder::ContactLabel),
    ("lang", Placeholder::Lang),
    ("dir", Placeholder::Dir),
    ("host", Placeholder::Host),
    ("ip", Placeholder::Ip),
];

/// Those whose values depend on the request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Placeholder {
    Title,
    Message,
    /// The only one that stands for markup.
    Challenge,
    Detail,
    Wait,
    Status,
    Action,
    RequestId,
    RequestIdLabel,
    ContactLabel,
    Lang,
    Dir,
    Host,
    Ip,
}

/// What the other placeholders stand for.
pub(super) struct Fixed<'a> {
    pub(super) folder: Option<&'a Path>,
    pub(super) logo: Option<&'a str>,
    pub(super) contact: Option<&'a Contact>,
}

#[derive(Default)]
pub(super) struct Template {
    html: String,
    /// Each with its offset in `html`, in order.
    placeholders: Vec<(usize, Placeholder)>,
    pub(super) is_owners: bool,
}

pub(super) struct Mistake {
    pub(super) line: Option<usize>,
    pub(super) cause: String,
}

impl Template {
    pub(super) fn parse(source: &str, kind: Kind, fixed: &Fixed<'_>) -> Result<Self, Mistake> {
        let mut template = Self::default();
        let mut rest = source;
        while let Some(start) = next_opening(rest) {
            let offset = source.len() - rest.len() + start;
            let here = |cause: String| Mistake::at(source, offset, cause);
            let inside = rest[start + 2..].split_once("}}").filter(|(name, _)| !name.trim().contains(['\n', '{', '}']));
            let (name, after) = inside.ok_or_else(|| here("a `{{` is not closed by `}}`".into()))?;
            template.html.push_str(&rest[..start]);
            template.add(name.trim(), fixed).map_err(here)?;
            rest = after;
        }
        template.html.push_str(rest);
        template.check_size().map_err(Mistake::in_whole)?;
        if kind == Kind::Challenge {
            template.check_challenge(source)?;
        }
        Ok(template)
    }

    pub(super) fn of_owner(self) -> Self {
        Self { is_owners: true, ..self }
    }

    /// Without the values that depend on the request.
    pub(super) fn size(&self) -> usize {
        self.html.len()
    }

    /// Otherwise the language of its text is not known.
    pub(super) fn is_translated(&self) -> bool {
        [Placeholder::Lang, Placeholder::Title, Placeholder::Message].into_iter().any(|it| self.has(it))
    }

    /// `write` appends a placeholder's value.
    pub(super) fn render(&self, more_bytes: usize, mut write: impl FnMut(Placeholder, &mut String)) -> String {
        let mut page = String::with_capacity(self.html.len() + more_bytes + VALUES_BYTES);
        let mut done = 0;
        for &(offset, placeholder) in &self.placeholders {
            page.push_str(&self.html[done..offset]);
            write(placeholder, &mut page);
            done = offset;
        }
        page.push_str(&self.html[done..]);
        page
    }

    fn has(&self, wanted: Placeholder) -> bool {
        self.placeholders.iter().any(|(_, placeholder)| *placeholder == wanted)
    }

    fn add(&mut self, name: &str, fixed: &Fixed<'_>) -> Result<(), String> {
        match PLACEHOLDERS.into_iter().find(|(known, _)| *known == name) {
            Some((_, Placeholder::Challenge)) if self.has(Placeholder::Challenge) => {
                return Err("`{{challenge}}` may stand only once".into());
            }
            Some((_, Placeholder::Challenge)) if ends_in_comment(&self.html) => {
                return Err("`{{challenge}}` is inside a comment, so no visitor could pass".into());
            }
            Some((_, placeholder)) => self.placeholders.push((self.html.len(), placeholder)),
            None => push_escaped(&mut self.html, &fixed.value(name)?),
        }
        self.check_size()
    }

    fn check_size(&self) -> Result<(), String> {
        match self.html.len() {
            ..=MAX_PAGE_BYTES => Ok(()),
            _ => Err(format!("with what it inlines, the page is over the limit of {} KiB", MAX_PAGE_BYTES >> 10)),
        }
    }

    fn check_challenge(&self, source: &str) -> Result<(), Mistake> {
        let source = source.to_ascii_lowercase();
        if !self.has(Placeholder::Challenge) {
            let cause = "it has no `{{challenge}}`, so no visitor could pass\n  help: put that into the page's body";
            let end = source.rfind("</body").unwrap_or(source.trim_end().len());
            return Err(Mistake::at(&source, end, cause.into()));
        }
        let sets_url = |offset: &usize| source[*offset..].split('>').next().is_some_and(|tag| tag.contains("href"));
        match source.match_indices("<base").map(|(offset, _)| offset).find(sets_url) {
            Some(offset) => {
                Err(Mistake::at(&source, offset, "`<base href>` would send the challenge's solution elsewhere".into()))
            }
            None => Ok(()),
        }
    }
}

impl Fixed<'_> {
    fn value(&self, name: &str) -> Result<String, String> {
        let lacking = |what: &str| format!("`{{{{{name}}}}}` has no value\n  help: give --{what}");
        match name {
            "logo" => self.logo.map(Into::into).ok_or_else(|| lacking("logo")),
            "contact" => self.contact.map(|contact| contact.text.clone()).ok_or_else(|| lacking("contact")),
            "contact_url" => self.contact.map(|contact| contact.url.clone()).ok_or_else(|| lacking("contact")),
            _ if let Some(file) = name.strip_prefix(FILE_PREFIX) => self.file(Path::new(file.trim())),
            _ => {
                let known: Vec<_> = PLACEHOLDERS.into_iter().map(|(known, _)| known).chain(FIXED_NAMES).collect();
                let name = name[..name.floor_char_boundary(60)].escape_debug();
                Err(format!("there is no placeholder `{{{{{name}}}}}`\n  help: there are {}", known.join(", ")))
            }
        }
    }

    fn file(&self, name: &Path) -> Result<String, String> {
        let is_inside = name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let folder = self.folder.filter(|_| is_inside).ok_or_else(|| "it is not in the templates' folder".to_owned());
        let url = folder.and_then(|folder| files::inlined(&folder.join(name)));
        url.map_err(|cause| format!("{}: {cause}", name.display()))
    }
}

impl Mistake {
    pub(super) fn at(source: &str, offset: usize, cause: String) -> Self {
        Self { line: Some(1 + source[..offset].matches('\n').count()), cause }
    }

    pub(super) fn in_whole(cause: String) -> Self {
        Self { line: None, cause }
    }
}

/// Two braces that no word follows are a script's or a style's own.
fn next_opening(text: &str) -> Option<usize> {
    let opens = |rest: &str| rest.strip_prefix("{{").is_some_and(|it| it.trim_start().starts_with(char::is_alphabetic));
    memchr::memchr_iter(b'{', text.as_bytes()).find(|offset| opens(&text[*offset..]))
}

fn ends_in_comment(html: &str) -> bool {
    html.rsplit_once("<!--").is_some_and(|(_, comment)| !comment.contains("-->"))
}

/// For an attribute's value in double quotes.
pub(crate) fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('"', "&quot;").replace('<', "&lt;").replace('>', "&gt;")
}

/// For text, or an attribute's value in either kind of quotes.
pub(super) fn push_escaped(html: &mut String, text: &str) {
    if text.contains(['&', '"', '\'', '<', '>']) {
        html.push_str(&escaped(text).replace('\'', "&#39;"));
    } else {
        html.push_str(text);
    }
}
