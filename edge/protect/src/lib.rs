//! Finds raids by swarms of scrapers, and decides who is challenged. Internal: not a stable API. It does no I/O and
//! is told the time, so an edge, a replayed log and a test drive it alike. Depends on the scorer and what that uses.
//!
//! One request proves nothing, so requests are counted by *group*: a host and the shape of a path. Once a second the
//! counts decide which groups are raided, and at which level. `docs/protection.md` describes the method.

#![forbid(unsafe_code)]

mod answers;
mod bucket;
mod certificates;
mod clients;
mod counts;
mod decision;
mod group;
mod overload;
mod pool;
mod protection;
mod raid;
mod recent;
mod replay;
mod report;
mod rule_counts;
mod shape;
mod site;
mod view;
mod visit;

pub use certificates::{CertificateReport, CertificateState, CertificateView, CertificatesReport, CertificatesView};
pub use clients::ShownPass;
pub use pool::{Pool, TooManyEdges};
pub use protection::{Config, Protection, Subject};
pub use raid::Cause;
pub use replay::Replay;
pub use report::{Pooled, RaidReport, Report};
pub use shape::{PageGroups, has_shape};
pub use view::{Challenges, EdgeView, OriginLoad, RaidView, View};
pub use visit::{Answer, Content, Mitigation, Visit, VisitFacts};
