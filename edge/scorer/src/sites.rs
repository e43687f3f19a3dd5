//! What an edge's configuration sets while the scorer runs: its own rules, and those of each of its sites.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use whorl_rules::Rules;
use whorl_schemas::ProtectMode;

use crate::lists::Supplied;
use crate::rules_file::RulesFile;
use crate::setup::Setup;
use crate::{Error, Scorer, reload};

#[derive(Clone, Debug, Default)]
pub struct SiteOptions {
    /// Its rate limits count under this name.
    pub name: String,
    /// They run before the edge's own, and the hub's.
    pub rules: Option<PathBuf>,
    /// The mode for requests for which no rule sets one.
    pub protect: Option<ProtectMode>,
    pub dry_run: bool,
}

/// It is kept up to date for as long as anyone holds it. So a request that began before a reload still has its rules.
pub struct SitePolicy {
    options: SiteOptions,
    pub(crate) file: Option<Arc<RulesFile>>,
    /// Those of its file, followed by all others. `None` if it has no file.
    rules: ArcSwapOption<Rules>,
}

/// Reads rules files for a new configuration. One that is in use is not read again, and keeps its counts.
pub struct Reconfiguration {
    scorer: Scorer,
    files: HashMap<PathBuf, Arc<RulesFile>>,
    own: Option<Arc<RulesFile>>,
    sites: Vec<Arc<SitePolicy>>,
}

/// The site whose request a scorer has in hand.
#[derive(Clone, Default)]
pub(crate) struct Selected {
    pub(crate) rules: Option<Arc<Rules>>,
    pub(crate) protect: Option<ProtectMode>,
    pub(crate) dry_run: bool,
}

#[doc(hidden)]
impl Scorer {
    /// Nothing changes before [`Reconfiguration::commit`].
    pub fn reconfigure(&self, own_rules: Option<&Path>) -> Result<Reconfiguration, Error> {
        reload::watch_rules(&self.current)?;
        let files = self.current.load().parts.rules_files().into_iter().map(|file| (file.path.clone(), file));
        let mut next = Reconfiguration { scorer: self.clone(), files: files.collect(), own: None, sites: Vec::new() };
        next.own = own_rules.map(|path| next.file(path)).transpose()?;
        Ok(next)
    }

    /// Has this clone score requests as those of this site, until the next call.
    #[inline]
    pub fn select_site(&mut self, site: Option<&SitePolicy>) {
        self.site = site.map_or_else(Selected::default, |site| Selected {
            rules: site.file.as_ref().and_then(|_| site.rules.load_full()),
            protect: site.options.protect,
            dry_run: site.options.dry_run,
        });
    }
}

impl SitePolicy {
    /// Puts its own rules into use, with the `later` ones after them. `None` if it has none.
    pub(crate) fn join_rules(&self, supplied: &Supplied, later: &Rules) -> Option<Arc<Rules>> {
        let own = self.file.as_ref()?.rules_with_lists(supplied).counting_apart(&self.options.name);
        let joined = Arc::new(own.followed_by(later));
        self.rules.store(Some(Arc::clone(&joined)));
        Some(joined)
    }
}

impl Reconfiguration {
    pub fn add_site(&mut self, options: SiteOptions) -> Result<Arc<SitePolicy>, Error> {
        let file = options.rules.as_deref().map(|path| self.file(path)).transpose()?;
        let site = Arc::new(SitePolicy { options, file, rules: ArcSwapOption::empty() });
        self.sites.push(Arc::clone(&site));
        Ok(site)
    }

    /// The sites have their rules on return.
    pub fn commit(self, dry_run: bool) {
        Setup::change(&self.scorer.current, |parts| {
            parts.rules_file = self.own;
            parts.dry_run = dry_run;
            parts.sites.extend(self.sites.iter().filter(|site| site.file.is_some()).map(Arc::downgrade));
        });
    }

    fn file(&mut self, path: &Path) -> Result<Arc<RulesFile>, Error> {
        if !self.files.contains_key(path) {
            self.files.insert(path.into(), RulesFile::open(path, Rules::parse_sparse)?);
        }
        Ok(Arc::clone(&self.files[path]))
    }
}
