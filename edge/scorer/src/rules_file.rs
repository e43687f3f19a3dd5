//! One of the operator's rules files, with the lists that it names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use whorl_rules::{ListItems, ListSource, Mistakes, Rules};

use crate::Error;
use crate::lists::{Supplied, next_list};
use crate::reload::read;
use crate::watch::Watch;

/// It decides when the tables of rate limits are allocated.
type Parse = fn(&[u8]) -> Result<Rules, Mistakes>;

/// All who name the same path share one.
pub(crate) struct RulesFile {
    pub(crate) path: PathBuf,
    content: Mutex<Content>,
}

struct Content {
    watch: Watch,
    parse: Parse,
    rules: Arc<Rules>,
    refusal: Option<Error>,
    /// Those of the rules' lists that are files.
    lists: BTreeMap<ListSource, ListFile>,
}

struct ListFile {
    watch: Watch,
    items: Option<Arc<ListItems>>,
    refusal: Option<Error>,
}

impl RulesFile {
    pub(crate) fn open(path: &Path, parse: Parse) -> Result<Arc<Self>, Error> {
        let watch = Watch::new(path.into());
        let mut content = Content { watch, parse, rules: Arc::default(), refusal: None, lists: BTreeMap::new() };
        content.load()?;
        Ok(Arc::new(Self { path: path.into(), content: content.into() }))
    }

    /// With no list filled in.
    pub(crate) fn rules(&self) -> Arc<Rules> {
        Arc::clone(&self.content().rules)
    }

    pub(crate) fn rules_with_lists(&self, supplied: &Supplied) -> Arc<Rules> {
        let content = self.content();
        if content.rules.external_lists().next().is_none() {
            return Arc::clone(&content.rules);
        }
        Arc::new(content.rules.with_lists(|list| match content.lists.get(&list.source) {
            Some(file) => file.items.clone(),
            None => supplied.downloaded.get(&list.source).cloned(),
        }))
    }

    /// Why the newest version of it, or of one of its lists, is not in use.
    pub(crate) fn refusals(&self) -> Vec<Error> {
        let content = self.content();
        content.refusal.iter().chain(content.lists.values().flat_map(|list| &list.refusal)).cloned().collect()
    }

    /// Reads what has changed, and says whether anything had. Out of its turn, it only follows up a change.
    pub(crate) fn refresh(&self, is_its_turn: bool) -> bool {
        let content = &mut *self.content();
        if !is_its_turn && !content.watch.is_changing() && !content.lists.values().any(|it| it.watch.is_changing()) {
            return false;
        }
        let mut has_changed = content.watch.is_due();
        if has_changed {
            content.refusal = content.load().err();
        }
        for (source, list) in &mut content.lists {
            if list.watch.is_due() {
                list.load(source, &content.rules);
                has_changed = true;
            }
        }
        has_changed
    }

    fn content(&self) -> MutexGuard<'_, Content> {
        self.content.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Content {
    /// A bad list is no error. Something else may fill it, and only its own rules have to wait for that.
    fn load(&mut self) -> Result<(), Error> {
        let path = &self.watch.begin_reading();
        let mut rules = (self.parse)(&read(path)?).map_err(|mistakes| Error::in_file(path, mistakes))?;
        rules.keep_counts_of(&self.rules);
        self.lists.retain(|source, _| rules.external_lists().any(|list| list.source == *source));
        for list in rules.external_lists() {
            let ListSource::File(name) = &list.source else { continue };
            self.lists.entry(list.source.clone()).or_insert_with(|| {
                let mut file = ListFile { watch: Watch::new(path.with_file_name(name)), items: None, refusal: None };
                file.load(&list.source, &rules);
                file
            });
        }
        self.rules = Arc::new(rules);
        Ok(())
    }
}

impl ListFile {
    fn load(&mut self, source: &ListSource, rules: &Rules) {
        let path = &self.watch.begin_reading();
        let items = read(path).and_then(|bytes| {
            next_list(rules, source, self.items.as_deref(), &bytes).map_err(|cause| Error::in_file(path, cause))
        });
        self.refusal = items.map(|items| self.items = Some(items)).err();
    }
}
