//! The file of `analyze --report`.

use std::fs;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use whorl_aggregator::analysis::Window;
use whorl_ingest::{Block, Report, admit_skew};
use whorl_networks::Locator;
use whorl_report::{Error, Log, Scope};
use whorl_schemas::Timestamp;

use crate::analyze::empty_window;

pub(crate) struct ReportFile {
    path: PathBuf,
    log: Log,
    locator: Locator,
}

impl ReportFile {
    /// Fails now if it would fail at the end of a long run, or would replace a log.
    pub(crate) fn create(path: &Path, inputs: &[PathBuf], locator: &Locator) -> Result<Self> {
        let name = path.display();
        ensure!(
            path != Path::new("-"),
            "a report cannot go to standard output\n  help: name a file, as in --report report.html"
        );
        ensure!(
            !path.as_os_str().as_encoded_bytes().ends_with(b"/"),
            "{name} is a folder, so the report cannot be written there"
        );
        if let Ok(existing) = fs::metadata(path) {
            ensure!(existing.is_file(), "{name} is not a file, so the report cannot be written there");
            let is_html =
                path.extension().is_some_and(|it| it.eq_ignore_ascii_case("html") || it.eq_ignore_ascii_case("htm"));
            let is_same = |input: fs::Metadata| (input.dev(), input.ino()) == (existing.dev(), existing.ino());
            ensure!(
                !inputs.iter().any(|input| metadata_of(input).is_ok_and(is_same)),
                "{name} is one of the inputs, and the report would replace it\n  help: name a new file, as in --report report.html"
            );
            ensure!(
                is_html || existing.len() == 0,
                "{name} exists and is not named .html, so the report will not replace it\n  help: name the page, as in --report report.html"
            );
        }
        unfinished(path)?;
        Ok(Self { path: path.into(), log: Log::default(), locator: locator.clone() })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.log.is_empty()
    }

    /// Adds one input. The records before a read error count.
    pub(crate) fn add(&mut self, mut blocks: impl Iterator<Item = io::Result<Block>>) -> (Report, io::Result<()>) {
        let mut report = Report::default();
        let read = blocks.try_for_each(|block| block.map(|block| self.add_block(&block, &mut report)));
        (report, read)
    }

    /// Adds a block whose troubles another reader tells of.
    pub(crate) fn add_too(&mut self, block: &io::Result<Block>) {
        block.iter().for_each(|block| self.add_block(block, &mut Report::default()));
    }

    fn add_block(&mut self, block: &Block, report: &mut Report) {
        let now = Timestamp::now();
        let databases = self.locator.databases();
        block.decode_requests(report, |event, extras| {
            if event.ts.is_some_and(|time| admit_skew(time, now).is_err()) {
                return self.log.note_future_request();
            }
            let location = event.ip.map(|ip| databases.locate(ip)).filter(|location| location.asn == event.asn);
            extras.with_request(event, |request| {
                let mut request = *request;
                request.place = location.as_ref().map(|location| &location.place);
                self.log.add(&request, event.status, event.weight.get());
            });
        });
    }

    pub(crate) fn finish(
        self,
        inputs: Vec<String>,
        at: Option<Timestamp>,
        window: Window,
        is_whole: bool,
    ) -> Result<()> {
        let minutes = if let Window::Minutes(minutes) = window { Some(minutes) } else { None };
        let page = match whorl_report::make(self.log, &Scope { inputs, at, minutes, is_whole }) {
            Err(Error::EmptyWindow { window, extent }) => return Err(empty_window((window, extent))),
            page => page?,
        };
        let mut file = unfinished(&self.path)?;
        let written = file.write_all(page.html.as_bytes()).and_then(|()| whorl_atomic_file::finish(file, &self.path));
        written.with_context(|| cannot_write(&self.path))?;
        eprintln!("{}\nwrote {}", page.headline, self.path.display());
        Ok(())
    }
}

fn metadata_of(input: &Path) -> io::Result<fs::Metadata> {
    if input == Path::new("-") {
        return fs::File::from(io::stdin().as_fd().try_clone_to_owned()?).metadata();
    }
    fs::metadata(input)
}

fn unfinished(path: &Path) -> Result<NamedTempFile> {
    let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    whorl_atomic_file::unfinished_in(folder).with_context(|| cannot_write(path))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the report to {}", path.display())
}
