//! How logs are to be read.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use jiff::tz::TimeZone;
use whorl_networks::{Locator, TrustedProxies};

use crate::client::Clients;
use crate::formats::{Advice, Formats, Name, Record};
use crate::plan::Planners;
use crate::text::Pattern;
use crate::time::{DateOrder, Times};

/// What the user has said. With nothing said, each record's format is recognised from its fields.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub input_format: Option<String>,
    pub mappings: Vec<PathBuf>,
    /// nginx's `log_format` or Apache's `LogFormat`.
    pub log_format: Option<String>,
    /// The names of HAProxy's captured request headers, in their order.
    pub captures: Vec<String>,
    pub time_zone: Option<String>,
    pub date_order: Option<DateOrder>,
    pub trusted_proxies: TrustedProxies,
    /// Fills in the networks and countries that records lack.
    pub locator: Option<Locator>,
}

/// An option that cannot be used. The text names it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadOption(String);

/// [`ReadOptions`], checked and loaded. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Reading {
    pub(crate) rules: Arc<Rules>,
    /// The only format to try.
    pub(crate) insisted: Option<usize>,
    pub(crate) has_plans: bool,
}

#[derive(Debug)]
pub(crate) struct Rules {
    pub(crate) formats: Formats,
    pub(crate) has_mappings: bool,
    pub(crate) pattern: Option<(Pattern, Arc<Advice>)>,
    pub(crate) captures: Vec<Option<Name>>,
    pub(crate) times: Times,
    pub(crate) clients: Clients,
    pub(crate) planners: Planners,
}

impl Default for Reading {
    fn default() -> Self {
        static DEFAULT: LazyLock<Reading> =
            LazyLock::new(|| Reading::new(&ReadOptions::default()).expect("no option can be wrong"));
        DEFAULT.clone()
    }
}

impl Reading {
    pub fn new(options: &ReadOptions) -> Result<Self, BadOption> {
        let in_file = |path: &Path, cause| BadOption(format!("{}: {cause}", path.display()));
        let mut formats = Formats::built_in();
        for path in &options.mappings {
            let bytes = fs::read(path).map_err(|error| in_file(path, error.to_string()))?;
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            formats.add(&name, &encoding_rs::UTF_8.decode(&bytes).0, true).map_err(|cause| in_file(path, cause))?;
        }
        let pattern = options.log_format.as_deref().map(|written| Pattern::new(written, None, &formats.names));
        let pattern = pattern.transpose().map_err(|cause| BadOption(format!("--log-format: {cause}")))?;
        let advice = Advice {
            title: "the format given by --log-format".into(),
            help: "write its variable as $ja4 there; if the log has none, see docs/recipes.md".into(),
            agent_help: None,
        };
        let rules = Rules {
            has_mappings: !options.mappings.is_empty(),
            pattern: pattern.map(|pattern| (pattern, Arc::new(advice))),
            captures: options.captures.iter().map(|name| formats.names.find(name)).collect(),
            times: Times { zone: options.time_zone.as_deref().map(time_zone).transpose()?, order: options.date_order },
            clients: Clients { trusted: options.trusted_proxies.clone(), locator: options.locator.clone() },
            planners: Planners::default(),
            formats,
        };
        let reading = Self { rules: Arc::new(rules), insisted: None, has_plans: true };
        options.input_format.as_deref().map_or(Ok(reading.clone()), |name| reading.insisting_on(name))
    }

    pub fn insisting_on(&self, format: &str) -> Result<Self, BadOption> {
        // A shipper may carry any format.
        let is_open = matches!(format, "auto" | "vector" | "fluent-bit");
        let insisted = (!is_open).then(|| self.rules.formats.find(format)).transpose();
        Ok(Self { insisted: insisted.map_err(|cause| BadOption(format!("input-format: {cause}")))?, ..self.clone() })
    }

    /// With the plain reader alone, which tests compare the quick path with.
    #[doc(hidden)]
    pub fn without_plans(&self) -> Self {
        Self { has_plans: false, ..self.clone() }
    }

    pub(crate) fn is_only_native(&self) -> bool {
        self.insisted == Some(Formats::NATIVE)
    }

    /// The format that `--log-format` gave, which comes before all others.
    pub(crate) fn pattern(&self) -> Option<&(Pattern, Arc<Advice>)> {
        self.rules.pattern.as_ref().filter(|_| !self.is_only_native())
    }

    /// The formats whose lines are tried, in their order. Users' formats were added last, and are tried first.
    pub(crate) fn line_formats(&self) -> impl Iterator<Item = usize> {
        let all = &self.rules.formats.all;
        let of_kind = move |is_users: bool| (0..all.len()).filter(move |index| all[*index].is_users() == is_users);
        let is_wanted = |index: &usize| self.pattern().is_none() && self.insisted.is_none_or(|only| only == *index);
        of_kind(true).chain(of_kind(false)).filter(is_wanted)
    }

    /// Reads a line of one of the formats that have lines, and returns which. Every strict reading is tried first.
    pub(crate) fn read_line<'a>(&self, line: &'a str, record: &mut Record<'a>) -> Option<usize> {
        let formats = &self.rules.formats;
        let captures = &self.rules.captures[..];
        [true, false].into_iter().find_map(|is_strict| {
            self.line_formats().find(|index| {
                let mut patterns = formats.all[*index].lines.iter();
                patterns.any(|pattern| pattern.read(line, is_strict, (&formats.names, captures), record))
            })
        })
    }
}

fn time_zone(name: &str) -> Result<TimeZone, BadOption> {
    let zone = match name {
        "local" => TimeZone::try_system(),
        name => jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name),
    };
    zone.map_err(|_| BadOption(format!("--time-zone: `{name}` is not a zone such as Europe/Paris, +01:00 or local")))
}
