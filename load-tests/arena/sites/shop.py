"""A shop: few categories, whose filters combine without end, and product pages at the top of the site."""

from random import Random
from urllib.parse import urlencode

from .site import Data, Document, Feed, Page, Site

CATEGORIES = ["boots", "jackets", "tents", "stoves", "ropes", "lamps", "maps", "socks", "packs", "gloves", "knives"]
FILTERS = {
    "colour": ["red", "green", "blue", "black", "sand", "olive", "grey", "orange"],
    "size": ["xs", "s", "m", "l", "xl", "xxl"],
    "brand": ["alder", "birch", "cedar", "elm", "fir", "hazel", "larch", "oak", "rowan", "yew"],
    "price": [f"{low}-{low + 25}" for low in range(0, 400, 25)],
    "sort": ["price", "newest", "rating", "name"],
    "page": [str(page) for page in range(1, 30)],
}
PRODUCTS = 80_000


class Shop(Site):
    name = "shop"
    quiet_page = "/help/returns"
    feed = "/feeds/new-products.xml"

    def deep_link(self, random: Random) -> str:
        if random.random() < 0.3:
            return _product(random)
        names = random.sample(list(FILTERS), random.randint(2, 5))
        query = urlencode({name: random.choice(FILTERS[name]) for name in names})
        return f"/c/{random.choice(CATEGORIES)}?{query}"

    def api_link(self, random: Random) -> str:
        return f"/api/stock?product={random.randrange(PRODUCTS)}"

    def document(self, path: str, query: str) -> Document | None:
        random = Random(path + query)
        match path.split("/")[1:]:
            case [""] | ["help", "returns"]:
                return Page("A shop", [f"/c/{category}" for category in CATEGORIES])
            case ["api", "stock"]:
                return Data({"in_stock": random.randrange(50)})
            case ["feeds", "new-products.xml"]:
                return Feed("New products", [_product(random) for _ in range(10)])
            case ["c", category] if category in CATEGORIES:
                return Page(category, [self.deep_link(random) for _ in range(3)])
            case [product] if product.endswith(".html"):
                return Page(product.removesuffix(".html"), [_product(random) for _ in range(3)])
        return None


def _product(random: Random) -> str:
    number = random.randrange(PRODUCTS)
    brand = FILTERS["brand"][number % len(FILTERS["brand"])]
    category = CATEGORIES[number % len(CATEGORIES)]
    return f"/{brand}-{category}-{number}.html"
