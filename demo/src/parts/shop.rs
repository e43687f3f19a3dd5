//! The simulated site: what can be asked of it, and how it answers.

use fastrand::Rng;

use crate::parts::random::Draw;

/// Where people log in, and where the demo's credential stuffer tries to.
pub const LOGIN_PATH: &str = "/login";

pub const PRODUCTS: u32 = 20_000;

const PAGES_HOST: &str = "www.shop.example";
const ASSETS_HOST: &str = "static.shop.example";
const API_HOST: &str = "api.shop.example";

const MATERIALS: [&str; 7] = ["oak", "linen", "steel", "wool", "clay", "glass", "cork"];
const GOODS: [&str; 9] = ["lamp", "stool", "rug", "bowl", "shelf", "vase", "tray", "clock", "mug"];
const BUNDLES: [&str; 5] = ["/css/shop.css", "/js/shop.js", "/js/vendor.js", "/fonts/text.woff2", "/img/logo.svg"];

/// A request to the shop and its answer, whoever asked.
#[derive(Debug)]
pub struct Exchange {
    pub host: &'static str,
    pub method: &'static str,
    pub path: String,
    pub status: u16,
    pub cacheable: bool,
}

impl Exchange {
    /// A page that differs from one visitor to the next.
    pub fn page(path: impl Into<String>) -> Self {
        Self { host: PAGES_HOST, method: "GET", path: path.into(), status: 200, cacheable: false }
    }

    /// A page, more often a popular one.
    pub fn browse(rng: &mut Rng) -> Self {
        match rng.u32(..100) {
            0..15 => Self::page("/"),
            15..35 => Self::page(["/category/", rng.pick(&GOODS)].concat()),
            35..43 => Self::page("/search"),
            43..47 => Self::page("/cart"),
            _ => Self::product(rng.skewed(PRODUCTS)),
        }
    }

    /// A product's page. One product in 64 has been withdrawn.
    pub fn product(id: u32) -> Self {
        let material = MATERIALS[id as usize % MATERIALS.len()];
        let good = GOODS[id as usize % GOODS.len()];
        let page = Self::page(["/products/", material, "-", good, "-", &id.to_string()].concat());
        if id % 64 == 63 { page.answered(404) } else { page }
    }

    /// One of the endless ways to filter a category, which no cache holds.
    pub fn filtered_category(rng: &mut Rng) -> Self {
        Self::page(format!("/browse/{}/{}-{}", rng.u32(..40), rng.pick(&MATERIALS), rng.u32(..PRODUCTS)))
    }

    /// The styles, scripts and fonts that every page needs.
    pub fn bundles() -> impl Iterator<Item = Self> {
        BUNDLES.into_iter().map(|path| Self::asset(path.into()))
    }

    pub fn bundle(rng: &mut Rng) -> Self {
        Self::asset(rng.pick(&BUNDLES).into())
    }

    pub fn image(rng: &mut Rng) -> Self {
        let image = Self::asset(["/img/", &rng.skewed(PRODUCTS).to_string(), ".webp"].concat());
        if rng.percent(8) { image.answered(304) } else { image }
    }

    fn asset(path: String) -> Self {
        Self { host: ASSETS_HOST, cacheable: true, ..Self::page(path) }
    }

    pub fn api(method: &'static str, path: impl Into<String>) -> Self {
        Self { host: API_HOST, method, ..Self::page(path) }
    }

    pub fn stock(rng: &mut Rng) -> Self {
        Self::api("GET", ["/api/stock/", &rng.skewed(PRODUCTS).to_string()].concat())
    }

    pub fn login(succeeds: bool) -> Self {
        Self { method: "POST", status: if succeeds { 302 } else { 401 }, ..Self::page(LOGIN_PATH) }
    }

    /// A scanner's look for something that the shop does not have.
    pub fn probe(rng: &mut Rng) -> Self {
        Self::page(rng.pick(&["/.env", "/wp-login.php", "/.git/config", "/admin", "/backup.zip"])).answered(404)
    }

    pub fn answered(self, status: u16) -> Self {
        Self { status, ..self }
    }
}
