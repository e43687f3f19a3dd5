//! Gives a scorer the lists that it does not read itself: those at URLs, and those of the hub's rules.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use whorl_client::{Feed, Following, SharedFile};
use whorl_networks::{Database, Locator, Slot};
use whorl_rules::{ListItems, ListSource};
use whorl_scorer::Scorer;

pub(crate) const MAX_LIST_BYTES: u64 = ListItems::MAX_FILE_BYTES as u64;

/// The URLs that a scorer's own rules name.
pub(crate) struct Downloads {
    scorer: Scorer,
    copies: Option<PathBuf>,
    following: BTreeMap<(String, Duration), Following>,
}

impl Downloads {
    /// The lists that have a copy in the folder `copies` are in use on return.
    pub(crate) fn start(scorer: Scorer, copies: Option<PathBuf>) -> Self {
        let mut downloads = Self { scorer, copies, following: BTreeMap::new() };
        downloads.keep_up();
        downloads
    }

    /// To be called often, since the rules may change.
    pub(crate) fn keep_up(&mut self) {
        let wanted = urls_of(&self.scorer);
        self.following.retain(|list, _| wanted.contains(list));
        for (url, interval) in wanted {
            self.following.entry((url.clone(), interval)).or_insert_with(|| {
                let scorer = self.scorer.clone();
                let source = ListSource::Url(url.clone());
                let feed = Feed::Url { url, interval, copies: self.copies.clone() };
                feed.follow(MAX_LIST_BYTES, move |file| scorer.supply_own_list(&source, &file))
            });
        }
    }

    pub(crate) fn troubles(&self) -> impl Iterator<Item = String> {
        self.following.values().filter_map(Following::trouble)
    }
}

/// For a command that runs once. Returns what went wrong.
pub(crate) fn download_once(scorer: &Scorer) -> Vec<String> {
    let download = |(url, interval): (String, Duration)| {
        let source = ListSource::Url(url.clone());
        let feed = Feed::Url { url, interval, copies: None };
        let supplied = feed.read(MAX_LIST_BYTES).and_then(|file| scorer.supply_own_list(&source, &file));
        supplied.err().map(|cause| format!("{feed}: {cause}"))
    };
    urls_of(scorer).into_iter().filter_map(download).collect()
}

/// Puts a file from the hub into use. The hub has already judged whether it should replace the last one.
pub(crate) fn apply_shared(
    scorer: &Scorer,
    locator: &Locator,
    file: &SharedFile,
    bytes: Option<Bytes>,
) -> Result<(), String> {
    match file {
        SharedFile::Database(index) => locator.set(Slot::Shared(*index), bytes.map(Database::new).transpose()?),
        SharedFile::List(source) => {
            let items = bytes.map(|bytes| ListItems::parse(&bytes)).transpose().map_err(|error| error.to_string())?;
            scorer.supply_hub_list(source, items);
        }
    }
    Ok(())
}

fn urls_of(scorer: &Scorer) -> Vec<(String, Duration)> {
    let urls = scorer.own_lists().into_iter().filter_map(|list| match list.source {
        ListSource::Url(url) => Some((url, list.refresh)),
        ListSource::File(_) => None,
    });
    urls.collect()
}
