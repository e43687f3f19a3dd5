//! Times the attack score, and its inference beside LiteRT's. The argument is the path of `libLiteRt.so`. Each timing
//! includes one reading of the clock.

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use whorl_attack::{Context::Input, Features, Inspector, MAX_BODY_BYTES, Model, Shape::FiveKinds};
use whorl_schemas::Request;

/// The sides of a comparison take turns, so that a change in the machine's load falls on both.
const ROUNDS: usize = 10;
const VISITS: usize = 5000;

fn main() -> Result<()> {
    let library = PathBuf::from(std::env::args_os().nth(1).context("give the path of libLiteRt.so")?);
    let model = Model::built_in();
    let mut random = Rng::with_seed(1);
    let visits: Vec<_> = (0..VISITS).map(|_| Visit::new(&mut random)).collect();
    inference(&model, &Model::on_litert(include_bytes!("../data/attack.tflite"), &library)?, &visits)?;
    features(&mut random);
    requests(&model, &visits);
    bodies(&model, &mut random);
    Ok(())
}

fn inference(ours: &Model, litert: &Model, visits: &[Visit]) -> Result<()> {
    let mut features = Features::default();
    let mut windows = Vec::new();
    for text in visits[..300].iter().flat_map(|it| [&it.query, &it.agent, &it.referrer, &it.cookie]) {
        features.each_window(FiveKinds, text.as_bytes(), Input, |grams| windows.push(grams.to_vec()));
    }
    for grams in &windows {
        let (ours, theirs) = ours.predict(grams).zip(litert.predict(grams)).context("a model failed")?;
        // LiteRT rounds the counts to 8 bits as well.
        ensure!(ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() < 0.1), "Whorl says {ours:?}, LiteRT {theirs:?}");
    }
    println!("Inference on one window, of {} grams on average", windows.concat().len() / windows.len());
    let run = |model: &Model, index: usize| _ = black_box(model.predict(&windows[index]));
    let [whorl, peer] =
        compare(windows.len(), [("Whorl", &mut |it| run(ours, it)), ("LiteRT", &mut |it| run(litert, it))]);
    println!("  LiteRT's own allocations are not counted");
    println!("| The attack model, ns | LiteRT with XNNPACK | {peer:.0} | {whorl:.0} | {:.1} | 3 |", peer / whorl);
    Ok(())
}

fn features(random: &mut Rng) {
    println!("Normalising and features");
    let mut features = Features::default();
    for bytes in [91, 1000] {
        let values: Vec<_> = (0..500).map(|_| words(random, bytes)).collect();
        let mut run = |index: usize| {
            features.each_window(FiveKinds, values[index].as_bytes(), Input, |grams| _ = black_box(grams))
        };
        compare(values.len(), [(&format!("{bytes} bytes"), &mut run)]);
    }
}

fn requests(model: &Model, visits: &[Visit]) {
    println!("A browser's request");
    let headers: Vec<_> = visits.iter().map(Visit::headers).collect();
    let requests = visits.iter().zip(&headers).map(|(visit, headers)| {
        let mut request = Request::default();
        request.host = Some("shop.example.com");
        request.path = Some(&*visit.path);
        request.query = Some(&*visit.query);
        request.ua = Some(&*visit.agent);
        request.headers = Some(&headers[..]);
        request
    });
    let requests: Vec<_> = requests.collect();
    let mut cached = Inspector::default();
    let mut afresh = Inspector::without_cache();
    let run = |inspector: &mut Inspector, index: usize| _ = black_box(inspector.inspect(model, &requests[index]));
    compare(VISITS, [("with the cache", &mut |it| run(&mut cached, it)), ("without", &mut |it| run(&mut afresh, it))]);
    let (hits, look_ups) = cached.cache_counts();
    println!("  {:.0}% of the look-ups were hits", 100.0 * hits as f64 / look_ups as f64);
}

fn bodies(model: &Model, random: &mut Rng) {
    println!("A body of 128 KB");
    let repeated = |piece: &str| piece.repeat(MAX_BODY_BYTES / piece.len());
    let bodies =
        [("words", words(random, MAX_BODY_BYTES)), ("tiny values", repeated("'&")), ("escapes", repeated("%26%25"))];
    let mut inspector = Inspector::without_cache();
    for (name, body) in bodies {
        let mut request = Request::default();
        request.body = Some(body.as_bytes());
        compare(10, [(name, &mut |_| _ = black_box(inspector.inspect(model, &request)))]);
    }
}

type Side<'a> = (&'a str, &'a mut dyn FnMut(usize));

/// Prints a line for each side, and gives the medians.
fn compare<const N: usize>(inputs: usize, mut sides: [Side<'_>; N]) -> [f64; N] {
    let mut nanos = [(); N].map(|()| Vec::with_capacity(ROUNDS * inputs));
    let mut allocations = [0; N];
    for side in (0..ROUNDS).flat_map(|_| 0..N) {
        let counted = allocation_counter::measure(|| {
            for index in 0..inputs {
                let started = Instant::now();
                sides[side].1(black_box(index));
                nanos[side].push(started.elapsed().as_nanos());
            }
        });
        allocations[side] += counted.count_total;
    }
    std::array::from_fn(|side| {
        nanos[side].sort_unstable();
        let [p50, p99] = [50, 99].map(|percent| nanos[side][ROUNDS * inputs * percent / 100]);
        println!("  {:15} p50 {p50} ns, p99 {p99} ns, {} allocations", sides[side].0, allocations[side]);
        p50 as f64
    })
}

/// The search and the cookies are each visit's own. There are 20 agents and 200 referrers.
struct Visit {
    path: String,
    query: String,
    agent: String,
    referrer: String,
    cookie: String,
}

impl Visit {
    fn new(random: &mut Rng) -> Self {
        let chrome = random.u8(120..140);
        let page = random.u8(..200);
        let visitor = random.u32(..);
        let time = random.u32(..);
        let session: String = (0..43).map(|_| random.alphanumeric()).collect();
        Self {
            path: format!("/products/{visitor}/reviews"),
            query: format!("q={}&page=2&sort=price", words(random, 20)),
            agent: format!(
                "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{chrome}.0.0.0 \
                 Safari/537.36"
            ),
            referrer: format!("https://shop.example.com/category/{page}?sort=price"),
            cookie: format!(
                "session={session}%3D; _ga=GA1.1.{visitor}.{time}; _ga_X=GS2.1.s{time}$o3$g1$t{time}; lang=en"
            ),
        }
    }

    fn headers(&self) -> [(&str, &str); 12] {
        [
            ("sec-ch-ua", r#""Chromium";v="130", "Not?A_Brand";v="99""#),
            ("sec-ch-ua-mobile", "?0"),
            ("sec-ch-ua-platform", r#""Windows""#),
            ("user-agent", &self.agent),
            ("accept", "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"),
            ("sec-fetch-site", "same-origin"),
            ("sec-fetch-mode", "navigate"),
            ("sec-fetch-dest", "document"),
            ("referer", &self.referrer),
            ("accept-encoding", "gzip, deflate, br, zstd"),
            ("accept-language", "en-US,en;q=0.9"),
            ("cookie", &self.cookie),
        ]
    }
}

/// Random letters, with a plus for a space about every sixth.
fn words(random: &mut Rng, bytes: usize) -> String {
    (0..bytes).map(|_| if random.u8(..6) == 0 { '+' } else { random.lowercase() }).collect()
}
