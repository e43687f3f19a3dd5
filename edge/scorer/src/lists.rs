//! The lists that rules name by a file or a URL.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use whorl_rules::{ExternalList, ListItems, ListSource, Rules};
use whorl_schemas::{Sources, check_shrinkage};

use crate::Scorer;
use crate::setup::Setup;

/// The lists that the scorer does not read itself.
#[derive(Clone, Default)]
pub(crate) struct Supplied {
    /// For the operator's own rules.
    pub(crate) downloaded: BTreeMap<ListSource, Arc<ListItems>>,
    /// For the hub's rules, by the file or the URL.
    pub(crate) from_hub: BTreeMap<String, Arc<ListItems>>,
}

#[doc(hidden)]
impl Scorer {
    /// The lists that the operator's own rules declare.
    pub fn own_lists(&self) -> Vec<ExternalList> {
        self.current.load().parts.own_lists()
    }

    /// Takes a new version of one of those from its URL. After an error, the old one stays.
    pub fn supply_own_list(&self, source: &ListSource, file: &[u8]) -> Result<(), String> {
        let setup = self.current.load_full();
        let old = setup.parts.supplied.downloaded.get(source).map(|it| &**it);
        let items = next_list(&Rules::default(), source, old, file)?;
        for file in setup.parts.rules_files() {
            check_fit(&file.rules(), source, &items)?;
        }
        Setup::change(&self.current, |parts| _ = parts.supplied.downloaded.insert(source.clone(), items));
        Ok(())
    }

    /// Takes a list for the hub's rules, or with `None` forgets it.
    pub fn supply_hub_list(&self, source: &str, items: Option<ListItems>) {
        Setup::change(&self.current, |parts| {
            parts.supplied.from_hub.remove(source);
            parts.supplied.from_hub.extend(items.map(|items| (source.into(), Arc::new(items))));
        });
    }

    /// The name of each rule that is passed over for want of a list or of these sources, and why.
    pub fn passed_over(&self, lacking: Sources) -> Vec<(String, String)> {
        let setup = self.current.load();
        let mut all: Vec<_> = setup.rules.passed_over(lacking).map(|(name, why)| (name.to_owned(), why)).collect();
        let of_sites: BTreeSet<_> =
            setup.parts.sites().filter_map(|site| site.file.as_ref().map(Arc::as_ptr)).collect();
        for file in setup.parts.rules_files().iter().filter(|file| of_sites.contains(&Arc::as_ptr(file))) {
            let rules = file.rules_with_lists(&setup.parts.supplied);
            let in_file = |(name, why): (&str, String)| (name.into(), format!("{why} ({})", file.path.display()));
            all.extend(rules.passed_over(lacking).map(in_file));
        }
        all
    }
}

/// The items in a new version of a list, unless the `old` ones should stay.
pub fn next_list(
    rules: &Rules,
    source: &ListSource,
    old: Option<&ListItems>,
    file: &[u8],
) -> Result<Arc<ListItems>, String> {
    let items = ListItems::parse(file).map_err(|error| error.to_string())?;
    check_fit(rules, source, &items)?;
    check_shrinkage(old.map_or(0, ListItems::len), items.len())?;
    Ok(Arc::new(items))
}

fn check_fit(rules: &Rules, source: &ListSource, items: &ListItems) -> Result<(), String> {
    let mut uses = rules.external_lists().filter(|list| list.source == *source);
    uses.find_map(|list| rules.list_misfit(list, items)).map_or(Ok(()), Err)
}
