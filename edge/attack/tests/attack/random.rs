//! Any bytes may arrive.

use whorl_attack::{Inspector, Model};
use whorl_schemas::Request;

const PIECES: [&str; 30] = [
    "%",
    "%25",
    "%u",
    "3c",
    "&",
    "&#",
    "&#x",
    "&lt",
    ";",
    "\\",
    "\\u{",
    "\"",
    "'",
    "=",
    "{",
    "[",
    "]",
    "/*",
    "*/",
    " or ",
    "<",
    "é",
    "\0",
    "\r\n",
    "\r\n\r\n",
    "--X",
    "name=\"",
    "\"; filename=\"",
    "select",
    "1",
];
const TYPES: [&str; 4] = ["", "application/json", "text/plain", "multipart/form-data; boundary=X"];

#[test]
fn any_request_is_rated_without_allocating_and_the_cache_changes_nothing() {
    let model = Model::built_in();
    let mut cached = Inspector::default();
    let mut afresh = Inspector::without_cache();
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..5000 {
        let [path, query, cookie, body]: [String; 4] = std::array::from_fn(|_| {
            let most = 1 << random.u32(1..8);
            (0..random.usize(..most)).map(|_| random.choice(PIECES).unwrap()).collect()
        });
        let mut body = body.into_bytes();
        body.insert(random.usize(..=body.len()), random.u8(..));
        let headers = [("cookie", &*cookie), ("content-type", random.choice(TYPES).unwrap())];
        let mut request = Request::default();
        request.path = Some(&*path);
        request.query = Some(&*query);
        request.headers = Some(&headers[..]);
        request.body = Some(&*body);

        let allocations = allocation_counter::measure(|| {
            let attack = cached.inspect(&model, &request);
            assert_eq!(attack, afresh.inspect(&model, &request), "{request:?}");
            assert!((1..=99).contains(&attack.score()) && !attack.truncated(), "{request:?}");
        });
        assert_eq!(allocations.count_total, 0, "{request:?}");
    }
    let (hits, look_ups) = cached.cache_counts();
    assert!(hits > 500 && look_ups - hits > 5000, "{hits} of {look_ups}");
}

#[test]
fn the_types_can_cross_threads() {
    fn shared(value: impl Send + Sync + 'static + std::fmt::Debug) -> String {
        std::thread::spawn(move || format!("{value:?}")).join().unwrap()
    }
    assert_eq!(shared(Model::built_in()), "Model { on_litert: false, .. }");
    assert_eq!(shared(Inspector::default().clone()), "Inspector { cache_counts: (0, 0), .. }");
}
