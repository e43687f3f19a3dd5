//! Someone else's web server, whose answers a test sets.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::thread;

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use whorl_testbed::wait_for;

use crate::harness::PATIENCE;
use crate::recipes::relay::listen;

pub(crate) struct Web {
    pub(crate) url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// With an ETag for each.
    pages: HashMap<String, (u16, Vec<u8>, usize)>,
    uris: Vec<String>,
    taken_bodies: Vec<String>,
}

impl Web {
    pub(crate) fn start() -> Self {
        let (listener, port) = listen();
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        let answer = async move |uri: Uri, headers: HeaderMap, body: String| {
            let mut state = shared.lock().unwrap();
            state.uris.push(uri.to_string());
            let (status, page, etag) = state.pages.get(uri.path()).cloned().unwrap_or((404, Vec::new(), 0));
            state.taken_bodies.extend((status == 200 && !body.is_empty()).then_some(body));
            let is_known = headers.get("if-none-match").is_some_and(|known| *known == etag.to_string());
            (StatusCode::from_u16(if is_known { 304 } else { status }).unwrap(), [("etag", etag.to_string())], page)
        };
        listener.set_nonblocking(true).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let serve =
            async { axum::serve(tokio::net::TcpListener::from_std(listener)?, Router::new().fallback(answer)).await };
        thread::spawn(move || runtime.block_on(serve));
        Self { url: format!("http://127.0.0.1:{port}"), state }
    }

    pub(crate) fn serve(&self, path: &str, status: u16, page: impl Into<Vec<u8>>) {
        let mut state = self.state.lock().unwrap();
        let etag = state.pages.get(path).map_or(1, |old| old.2 + 1);
        state.pages.insert(path.into(), (status, page.into(), etag));
    }

    /// The first URI that has `part`.
    pub(crate) fn wait_for(&self, part: &str) -> String {
        wait_for(part, PATIENCE, || self.state.lock().unwrap().uris.iter().find(|uri| uri.contains(part)).cloned())
    }

    pub(crate) fn taken_bodies(&self) -> Vec<String> {
        self.state.lock().unwrap().taken_bodies.clone()
    }
}
