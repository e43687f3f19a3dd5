//! What a request is answered by, beside the filter.

use std::sync::Arc;

use whorl_schemas::Request;
use whorl_scorer::internal::SitePolicy;

use crate::access_log::Entry;
use crate::pages::{Audience, Pages, RequestId};

/// What is a site's own.
pub struct SiteContext {
    /// `None` for one that only flags describe.
    pub name: Option<Arc<str>>,
    pub pages: Arc<Pages>,
    pub policy: Option<Arc<SitePolicy>>,
}

impl SiteContext {
    pub fn unnamed(pages: Arc<Pages>) -> Self {
        Self { name: None, pages, policy: None }
    }
}

/// What the server that faces the visitor knows of one request.
#[derive(Clone, Copy)]
pub(crate) struct Front<'a> {
    pub(crate) is_secure: bool,
    /// Whether it is certain to put an arrival's headers back. A sidecar's proxy may not.
    pub(crate) restores_headers: bool,
    pub(crate) site: &'a SiteContext,
    /// `None` with no access log.
    pub(crate) entry: Option<&'a Entry<'a>>,
}

impl<'a> Front<'a> {
    pub(crate) fn of_proxy(request: &Request<'_>, site: &'a SiteContext, entry: Option<&'a Entry<'a>>) -> Self {
        Self { is_secure: request.is_https(), restores_headers: true, site, entry }
    }

    pub(crate) fn of_sidecar(request: &Request<'_>, site: &'a SiteContext) -> Self {
        Self { is_secure: request.is_https(), restores_headers: false, site, entry: None }
    }

    pub(crate) fn audience(self, request: &'a Request<'a>, id: RequestId) -> Audience<'a> {
        Audience::new(&self.site.pages, request, id)
    }
}
