//! The databases and lists that a hub fetches for its edges. They are too large for its log of records, so each hub
//! fetches its own copy.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use tokio::sync::watch;
use whorl_client::{Feed, Following, Manifest, SharedFile};
use whorl_rules::{ExternalList, ListItems, ListSource, Rules};
use whorl_scorer::internal::next_list;

use crate::Control;

/// Its clones share the files.
#[derive(Clone, Default)]
pub struct SharedFiles {
    /// `None` until the hub knows which lists its rules name. An edge would drop any that were left out.
    pub(crate) manifest: watch::Sender<Option<Manifest>>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    rules: Option<Rules>,
    entries: BTreeMap<SharedFile, Entry>,
}

#[derive(Default)]
struct Entry {
    following: Option<Following>,
    content: Option<(blake3::Hash, Bytes)>,
    items: Option<Arc<ListItems>>,
}

impl SharedFiles {
    /// Hands out each version of a feed that `check` takes.
    pub fn share(
        &self,
        file: SharedFile,
        feed: Feed,
        max_bytes: u64,
        mut check: impl FnMut(Bytes) -> Result<(), String> + Send + 'static,
    ) {
        self.change(|state| _ = state.entries.entry(file.clone()).or_default());
        let files = self.clone();
        let name = file.clone();
        let following = feed.follow(max_bytes, move |bytes| {
            check(bytes.clone())?;
            let content = (blake3::hash(&bytes), bytes);
            files.change_entry(&name, |entry| entry.content = Some(content));
            Ok(())
        });
        self.change_entry(&file, |entry| entry.following = Some(following));
    }

    /// Why the newest version of a file is not the one handed out.
    pub fn troubles(&self) -> Vec<String> {
        self.read(|state| state.entries.values().filter_map(|entry| entry.following.as_ref()?.trouble()).collect())
    }

    pub fn list(&self, list: &ExternalList) -> Option<Arc<ListItems>> {
        self.read(|state| state.entries.get(&name_of(list))?.items.clone())
    }

    pub(crate) fn with_hash(&self, hash: blake3::Hash) -> Option<Bytes> {
        let has_hash = |entry: &Entry| entry.content.clone().filter(|(own, _)| *own == hash);
        self.read(|state| state.entries.values().find_map(has_hash)).map(|(_, bytes)| bytes)
    }

    /// Shares the lists that these rules name, and no others.
    fn follow_lists(&self, rules: Rules, data: &Path) {
        let wanted: BTreeMap<_, _> = rules.external_lists().map(|list| (name_of(list), list.clone())).collect();
        let mut known = BTreeMap::new();
        self.change(|state| {
            let old_lists = state.rules.iter().flat_map(Rules::external_lists);
            known.extend(old_lists.map(|list| (name_of(list), list.refresh)));
            state.entries.retain(|file, _| matches!(file, SharedFile::Database(_)) || wanted.contains_key(file));
            wanted.keys().for_each(|file| _ = state.entries.entry(file.clone()).or_default());
            state.rules = Some(rules);
        });
        for (file, list) in wanted.into_iter().filter(|(file, list)| known.get(file) != Some(&list.refresh)) {
            let feed = match &list.source {
                ListSource::File(name) if is_in_folder(name) => Feed::File(data.join(LISTS_FOLDER).join(name)),
                ListSource::File(_) => continue,
                ListSource::Url(url) => {
                    Feed::Url { url: url.clone(), interval: list.refresh, copies: Some(copies_in(data)) }
                }
            };
            let files = self.clone();
            self.share(file, feed, ListItems::MAX_FILE_BYTES as u64, move |bytes| {
                let rules = files.read(|state| state.rules.clone()).unwrap_or_default();
                let items = next_list(&rules, &list.source, files.list(&list).as_deref(), &bytes)?;
                files.change_entry(&name_of(&list), |entry| entry.items = Some(items));
                Ok(())
            });
        }
    }

    fn read<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.state.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// A download may end after its list has left the rules, and then changes nothing.
    fn change_entry(&self, file: &SharedFile, change: impl FnOnce(&mut Entry)) {
        self.change(|state| _ = state.entries.get_mut(file).map(change));
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut state);
        let hash = |entry: &Entry| entry.content.as_ref().map(|(hash, _)| hash.to_string());
        let files = state.entries.iter().map(|(file, entry)| (file.name(), hash(entry))).collect();
        self.manifest.send_replace(state.rules.is_some().then_some(Manifest { files }));
    }
}

impl Control {
    /// Keeps the shared lists in step with the rules. It never ends.
    pub async fn follow_lists(self: Arc<Self>, data: PathBuf) {
        let mut ledger = self.ledger.subscribe();
        let mut version = None;
        loop {
            let changed = ledger.wait_for(|it| it.is_whole && Some(it.current().version) != version).await;
            let Ok(current) = changed.map(|ledger| ledger.current().clone()) else { return };
            version = Some(current.version);
            let files = self.files.clone();
            let data = data.clone();
            let follow = move || Rules::parse(current.policy.rules.as_bytes()).map(|it| files.follow_lists(it, &data));
            _ = tokio::task::spawn_blocking(follow).await;
        }
    }
}

/// In a hub's data folder. The hub reads lists from nowhere else, or whoever may change the rules could read any file.
const LISTS_FOLDER: &str = "lists";

pub(crate) fn check_list_files(rules: &Rules) -> Result<(), String> {
    let is_outside = |list: &&ExternalList| matches!(&list.source, ListSource::File(name) if !is_in_folder(name));
    rules.external_lists().find(is_outside).map_or(Ok(()), |ExternalList { name, .. }| {
        Err(format!(
            "the list `{name}` names a file outside the folder `{LISTS_FOLDER}` of the hub's data folder\n  \
             help: put it there and give its name alone, or use a URL"
        ))
    })
}

fn is_in_folder(name: &str) -> bool {
    Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// Where a data folder keeps the last good version of each download.
pub fn copies_in(data: &Path) -> PathBuf {
    data.join("downloads")
}

fn name_of(list: &ExternalList) -> SharedFile {
    SharedFile::List(list.source.to_string())
}
