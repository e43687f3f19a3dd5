//! The files that a command was given.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Once;

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use whorl_ingest::{Blocks, Pace, Reading, Report, unpack_log_or_capture};
use whorl_schemas::wire::Reason;

pub(crate) struct Input {
    pub(crate) name: String,
    source: Source,
    /// `None` for a pipe.
    pub(crate) length: Option<u64>,
}

enum Source {
    Stdin,
    Path(PathBuf),
    Copy(File),
}

pub(crate) type InputBlocks = Blocks<Box<dyn Read + Send>>;

impl Input {
    /// Checks them all, so that a mistyped name does not end a long run half way.
    pub(crate) fn all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        paths.iter().map(|path| Self::new(path)).collect()
    }

    pub(crate) fn new(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self { name: "standard input".into(), source: Source::Stdin, length: None });
        }
        let name = path.display().to_string();
        let metadata = fs::metadata(path).with_context(|| name.clone())?;
        if metadata.is_dir() {
            bail!("{name} is a folder\n  help: name the files in it, as in {}", path.join("*").display());
        }
        Ok(Self { name, source: Source::Path(path.into()), length: metadata.is_file().then_some(metadata.len()) })
    }

    /// Copies a pipe to a temporary file, so that it can be read twice.
    pub(crate) fn make_repeatable(&mut self) -> io::Result<()> {
        if self.length.is_none() {
            let mut copy = tempfile::tempfile()?;
            self.length = Some(io::copy(&mut self.open()?, &mut copy)?);
            self.source = Source::Copy(copy);
        }
        Ok(())
    }

    pub(crate) fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match &self.source {
            Source::Stdin => Box::new(io::stdin()),
            Source::Path(path) => Box::new(File::open(path)?),
            Source::Copy(copy) => {
                let mut copy = copy.try_clone()?;
                copy.rewind()?;
                Box::new(copy)
            }
        })
    }

    pub(crate) fn blocks(&self, pace: Pace, reading: &Reading, progress: &ProgressBar) -> Result<InputBlocks> {
        let name = self.name.clone();
        let bar = progress.clone();
        let warn = move |warning: &str| bar.suspend(|| eprintln!("warning: {name}: {warning}"));
        let text = self.open().and_then(|source| unpack_log_or_capture(progress.wrap_read(source), warn));
        Ok(Blocks::new(text.with_context(|| self.name.clone())?, pace, reading))
    }

    /// Warns of what was skipped. It is an error if the input broke off, or nothing in it could be used; an empty one
    /// among several, as log rotation leaves them, is not.
    pub(crate) fn conclude(&self, report: &Report, read: io::Result<()>, is_alone: bool) -> Result<()> {
        let name = &self.name;
        if report.why_no_ja4().is_none() {
            let warnings = report.findings().into_iter().chain(report.warnings().into_iter().flatten());
            warnings.for_each(|warning| eprintln!("warning: {name}: {warning}"));
        }
        if let Some(warning) = report.ja4_warning() {
            // A log's rotations would each repeat it.
            static SAID: Once = Once::new();
            SAID.call_once(|| eprintln!("warning: {name}: {warning}"));
        }
        if let Some(warning) = report.gap_warning() {
            eprintln!("warning: {name}: {warning}");
        }
        let skipped = report.skipped.total();
        let records = report.skipped.total() + report.accepted;
        if skipped > 0 && report.accepted > 0 {
            let is_normal = report.findings().is_empty();
            eprint!("{}: ", if is_normal { "note" } else { "warning" });
            eprintln!("{name}: skipped {skipped} of {records} records: {}", report.reasons());
        }
        read.with_context(|| format!("{name} is cut off or damaged after {records} records"))?;
        if let count @ 1.. = report.skipped.get(Reason::AmbiguousTime) {
            bail!("{name}: {count} of {records} records have an ambiguous time, and were not counted");
        }
        match report.why_unusable() {
            Some(why) if is_alone || records > 0 && !report.understood_any() => bail!("{name}: {why}"),
            Some(why) => eprintln!("warning: {name}: {why}"),
            None => {}
        }
        Ok(())
    }
}

/// A bar over the inputs' bytes. It is drawn only if standard error is a terminal.
pub(crate) fn progress_bar(inputs: &[Input]) -> ProgressBar {
    let (bar, template) = match inputs.iter().map(|input| input.length).sum() {
        Some(total) => (ProgressBar::new(total), "{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {bytes}, {bytes_per_sec}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the templates are constants"))
        .with_finish(ProgressFinish::AndClear)
}
