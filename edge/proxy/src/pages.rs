//! What a visitor sees in place of the site: the owner's templates or the built-in one, in the visitor's language.

mod audience;
mod files;
pub(crate) mod fuzz;
mod language;
mod negotiation;
mod reply;
mod request_id;
mod template;
mod wait;

use std::path::{Path, PathBuf};

use hyper::header::HeaderName;

pub(crate) use self::audience::{Audience, Notice};
pub(crate) use self::language::Language;
pub(crate) use self::reply::{LocalReply, empty};
pub(crate) use self::request_id::RequestId;
pub(crate) use self::template::escaped;
use self::template::{Fixed, Template};
use crate::Error;

pub(crate) const REQUEST_ID: HeaderName = HeaderName::from_static("whorl-request-id");
pub(crate) const ACTION: HeaderName = HeaderName::from_static("whorl-action");
pub(crate) const LEVEL: HeaderName = HeaderName::from_static("whorl-level");

/// The template for each kind of page that has none of its own.
const COMMON_FILE: &str = "page.html";
const MAX_CONTACT_BYTES: usize = 256;
const STYLE: &str = ":root{color-scheme:light dark}body{font:1.1rem/1.5 system-ui;max-width:34rem;margin:15vh auto;padding:1rem}\
    progress{width:100%}body>img{max-width:100%;max-height:4rem}";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PagesConfig {
    /// It holds the owner's templates.
    pub folder: Option<PathBuf>,
    pub logo: Option<PathBuf>,
    /// An email address or a URL.
    pub contact: Option<String>,
}

/// A site's pages, with all their files read.
pub struct Pages {
    /// In the order of [`Kind::ALL`].
    templates: Vec<Template>,
    contact: Option<Contact>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Block,
    RateLimit,
    /// The queue too.
    Challenge,
    Error,
}

struct Contact {
    text: String,
    url: String,
}

impl Pages {
    pub fn open(config: &PagesConfig) -> Result<Self, Error> {
        let contact = config.contact.as_deref().map(Contact::parse).transpose()?;
        let logo = config.logo.as_deref().map(|path| files::logo(path).map_err(|cause| in_file(path, &cause)));
        let logo = logo.transpose()?;
        let folder = config.folder.as_deref();
        folder.map(check_folder).transpose()?;
        let fixed = Fixed { folder, logo: logo.as_deref(), contact: contact.as_ref() };
        let templates = Kind::ALL.into_iter().map(|kind| kind.template(&fixed)).collect::<Result<_, _>>()?;
        Ok(Self { templates, contact })
    }

    pub(crate) fn largest_template_bytes(&self) -> usize {
        self.templates.iter().map(Template::size).max().unwrap_or(0)
    }
}

impl Kind {
    const ALL: [Self; 4] = [Self::Block, Self::RateLimit, Self::Challenge, Self::Error];

    fn file_name(self) -> &'static str {
        match self {
            Self::Block => "block.html",
            Self::RateLimit => "rate_limit.html",
            Self::Challenge => "challenge.html",
            Self::Error => "error.html",
        }
    }

    fn template(self, fixed: &Fixed<'_>) -> Result<Template, Error> {
        let paths =
            fixed.folder.into_iter().flat_map(|folder| [folder.join(self.file_name()), folder.join(COMMON_FILE)]);
        // A link to nothing is a mistake to report, and no missing file.
        let Some(path) = paths.into_iter().find(|path| path.symlink_metadata().is_ok()) else {
            let template = Template::parse(&self.built_in(fixed), self, fixed);
            return template.map_err(|mistake| Error(format!("the built-in page: {}", mistake.cause)));
        };
        let template = files::text(&path).and_then(|text| Template::parse(&text, self, fixed));
        template.map(Template::of_owner).map_err(|mistake| match mistake.line {
            Some(line) => Error(format!("{}:{line}: {}", path.display(), mistake.cause)),
            None => in_file(&path, &mistake.cause),
        })
    }

    fn built_in(self, fixed: &Fixed<'_>) -> String {
        let logo = fixed.logo.map(|_| "<img src=\"{{logo}}\" alt=\"\">\n");
        let contact =
            fixed.contact.map(|_| "<p>{{contact_label}} <a href=\"{{contact_url}}\" dir=ltr>{{contact}}</a>\n");
        let body = match self {
            Self::Block | Self::RateLimit => "<p>{{message}}\n",
            Self::Challenge => "{{challenge}}\n",
            Self::Error => "<p>{{message}}\n<p><small lang=en dir=ltr>{{status}}: {{detail}}</small>\n",
        };
        [
            "<!doctype html><html lang=\"{{lang}}\" dir=\"{{dir}}\"><meta charset=utf-8>\
             <meta name=viewport content=\"width=device-width\"><meta name=robots content=noindex>\
             <title>{{title}}</title><link rel=icon href=data:,><style>",
            STYLE,
            "</style>\n",
            logo.unwrap_or_default(),
            "<h1>{{title}}</h1>\n",
            body,
            contact.unwrap_or_default(),
            "<p>{{request_id_label}} <code>{{request_id}}</code>\n",
        ]
        .concat()
    }
}

impl Contact {
    fn parse(written: &str) -> Result<Self, Error> {
        let written = written.trim();
        let after = |scheme: &str| {
            let (start, rest) = written.split_at_checked(scheme.len())?;
            (start.eq_ignore_ascii_case(scheme) && !rest.is_empty()).then_some(rest)
        };
        let is_address =
            |(user, domain): (&str, &str)| !user.is_empty() && !domain.is_empty() && !written.contains(':');
        let contact = if written.contains(|letter: char| letter.is_whitespace() || letter.is_control()) {
            None
        } else if after("https://").or(after("http://")).is_some() {
            Some(Self { text: written.into(), url: written.into() })
        } else if let Some(rest) = after("mailto:").or(after("tel:")) {
            Some(Self { text: rest.split('?').next().unwrap_or(rest).into(), url: written.into() })
        } else {
            let address = written.split_once('@').is_some_and(is_address).then_some(written);
            address.map(|address| Self { text: address.into(), url: format!("mailto:{address}") })
        };
        contact.filter(|_| written.len() <= MAX_CONTACT_BYTES).ok_or_else(|| {
            Error(format!(
                "the contact `{}` is not an email address, nor an https:, http:, mailto: or tel: URL, \
                 with no spaces and at most {MAX_CONTACT_BYTES} bytes",
                written.escape_debug()
            ))
        })
    }
}

/// A template under a wrong name would otherwise go unused without a word.
fn check_folder(folder: &Path) -> Result<(), Error> {
    let known: Vec<_> = Kind::ALL.into_iter().map(Kind::file_name).chain([COMMON_FILE]).collect();
    let entries = folder.read_dir().map_err(|error| in_file(folder, &error.to_string()))?;
    let names = entries.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
    let pages = names.filter(|name| name.to_ascii_lowercase().contains(".htm") && !name.starts_with('.'));
    let (used, unused): (Vec<_>, Vec<_>) = pages.partition(|name| known.contains(&name.as_str()));
    let known = known.join(", ");
    if used.is_empty() {
        return Err(in_file(folder, &format!("it has no template\n  help: their names are {known}")));
    }
    for name in unused {
        tracing::warn!("{} is not used: the templates' names are {known}", folder.join(name).display());
    }
    Ok(())
}

fn in_file(path: &Path, cause: &str) -> Error {
    Error(format!("{}: {cause}", path.display()))
}
