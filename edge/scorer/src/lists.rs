//! The lists that rules name by a file or a URL.

use std::collections::BTreeMap;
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
        self.setup.arc_swap().load().own.rules.external_lists().cloned().collect()
    }

    /// Takes a new version of one of those from its URL. After an error, the old one stays.
    pub fn supply_own_list(&self, source: &ListSource, file: &[u8]) -> Result<(), String> {
        let setup = self.setup.arc_swap().load_full();
        let items = next_list(&setup.own.rules, source, setup.supplied.downloaded.get(source).map(|it| &**it), file)?;
        Setup::change_supplied(self.setup.arc_swap(), |lists| _ = lists.downloaded.insert(source.clone(), items));
        Ok(())
    }

    /// Takes a list for the hub's rules, or with `None` forgets it.
    pub fn supply_hub_list(&self, source: &str, items: Option<ListItems>) {
        Setup::change_supplied(self.setup.arc_swap(), |lists| {
            lists.from_hub.remove(source);
            lists.from_hub.extend(items.map(|items| (source.into(), Arc::new(items))));
        });
    }

    /// The name of each rule that is passed over for want of a list or of these sources, and why.
    pub fn passed_over(&self, lacking: Sources) -> Vec<(String, String)> {
        let setup = self.setup.arc_swap().load();
        setup.rules.passed_over(lacking).map(|(name, why)| (name.into(), why)).collect()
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
    let mut uses = rules.external_lists().filter(|list| list.source == *source);
    if let Some(misfit) = uses.find_map(|list| rules.list_misfit(list, &items)) {
        return Err(misfit);
    }
    check_shrinkage(old.map_or(0, ListItems::len), items.len())?;
    Ok(Arc::new(items))
}
