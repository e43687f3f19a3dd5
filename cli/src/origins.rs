//! Tells of the origins' health, in the metrics and among the edge's warnings.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use prometheus::register_int_gauge_vec;
use whorl_proxy::SiteTable;

use crate::serve::Service;
use crate::warnings::Notices;

const INTERVAL: Duration = Duration::from_millis(500);

pub(crate) fn show_health(service: &mut Service, table: SiteTable, notices: Notices) -> Result<()> {
    let help = "Whether each origin that is checked is up.";
    let gauges = register_int_gauge_vec!("whorl_edge_origin_up", help, &["origin"])?;
    service.spawn_thread(move || {
        let mut shown: Vec<(_, Option<String>)> = Vec::new();
        loop {
            let health = table.health();
            if health != shown {
                let is_gone = |name| health.binary_search_by_key(&name, |(name, _)| name).is_err();
                for (name, _) in shown.iter().filter(|(name, _)| is_gone(name)) {
                    _ = gauges.remove_label_values(&[&**name]);
                }
                for (name, trouble) in &health {
                    gauges.with_label_values(&[&**name]).set(trouble.is_none().into());
                }
                let is_up =
                    |name| health.binary_search_by_key(&name, |(name, _)| name).is_ok_and(|at| health[at].1.is_none());
                for (name, _) in shown.iter().filter(|(name, trouble)| trouble.is_some() && is_up(name)) {
                    tracing::info!("the origin {name} is up again");
                }
                notices.set("origins", health.iter().filter_map(|(_, trouble)| trouble.clone()).collect());
                shown = health;
            }
            thread::sleep(INTERVAL);
        }
    });
    Ok(())
}
