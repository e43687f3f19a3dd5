//! The flags of the owner's pages.

use std::path::PathBuf;

use whorl_proxy::PagesConfig;

#[derive(clap::Args)]
pub(crate) struct PagesFlags {
    /// A folder of templates: block.html, rate_limit.html, challenge.html, error.html, or page.html for all
    #[arg(long, env = "WHORL_PAGES", value_name = "DIR")]
    pages: Option<PathBuf>,
    /// An image for the pages that block, challenge or tell of an error
    #[arg(long, env = "WHORL_LOGO", value_name = "FILE")]
    logo: Option<PathBuf>,
    /// Where those pages send a visitor for help: an email address or a URL
    #[arg(long, env = "WHORL_CONTACT", value_name = "ADDRESS")]
    contact: Option<String>,
}

impl PagesFlags {
    pub(crate) fn has_files(&self) -> bool {
        self.pages.is_some() || self.logo.is_some()
    }

    pub(crate) fn config(&self) -> PagesConfig {
        PagesConfig { folder: self.pages.clone(), logo: self.logo.clone(), contact: self.contact.clone() }
    }
}
