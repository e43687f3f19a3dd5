"""A wiki, laid out as MediaWiki is: articles under /wiki/, and every revision of each behind one script."""

from random import Random
from urllib.parse import parse_qsl, quote, urlencode

from .site import Data, Document, Feed, Page, Site

SYLLABLES = [
    "al",
    "ber",
    "cas",
    "dor",
    "en",
    "fal",
    "gar",
    "hol",
    "is",
    "kel",
    "lin",
    "mor",
    "nor",
    "ros",
    "ton",
    "wick",
]
FOREIGN_NAMES = ["Zürich", "São_Tomé", "Łódź", "Île-de-France", "Москва", "Αθήνα", "東京", "서울", "القاهرة"]
TOPICS = ["History_of", "Battle_of", "List_of_people_from", "University_of", "Geography_of", "Treaty_of"]
QUALIFIERS = ["film", "band", "river", "novel", "1987_album", "disambiguation"]
NAMESPACES = ["Talk", "Category", "Template", "Help", "Project"]
SUBPAGES = ["sandbox", "Archive_1", "Archive_2", "Drafts/Outline", "common.js"]
FILE_TYPES = ["jpg", "JPG", "png", "svg", "pdf"]
SPECIAL_PAGES = ["WhatLinksHere", "RecentChangesLinked"]
REVISIONS = 5_000_000
UNESCAPED = ";@$!*(),/~:"
"""The punctuation that MediaWiki leaves as it is in a URL."""


class Wiki(Site):
    name = "wiki"
    # Even the main page and the About page have the shape of an article. The script folder does not.
    quiet_page = "/w/"
    # The address that MediaWiki announces in the head of every page.
    feed = "/w/index.php?title=Special:RecentChanges&feed=atom"

    def deep_link(self, random: Random) -> str:
        return random.choices([_article, _revision_view, _special_page], weights=[45, 40, 15])[0](random)

    def api_link(self, random: Random) -> str:
        title = _title(random)
        parameters = random.choice(
            [
                {"action": "query", "prop": "revisions", "rvprop": "content", "rvslots": "main", "titles": title},
                {"action": "query", "prop": "info|links", "titles": title},
                {"action": "parse", "page": title},
                {"action": "parse", "oldid": _revision(random)},
            ]
        )
        return _script("api", parameters | {"format": "json"})

    def document(self, path: str, query: str) -> Document | None:
        random = Random(f"{path}?{query}")
        parameters = dict(parse_qsl(query))
        match path.split("/", 2)[1:]:
            case [""] | ["w" | "wiki", ""]:
                return self._view("Main_Page", parameters, random)
            case ["wiki", title]:
                return self._view(title, parameters, random)
            case ["w", "index.php"]:
                return self._view(parameters.get("title", "Main_Page"), parameters, random)
            case ["w", "api.php"]:
                return _api_answer(parameters, random)
        return None

    def _view(self, title: str, parameters: dict[str, str], random: Random) -> Document:
        if title == "Special:RecentChanges" and parameters.get("feed") == "atom":
            return _recent_changes(random)
        heading = title.replace("_", " ")
        if parameters.get("action") == "history":
            return Page(f"{heading}: Revision history", [_diff(title, random) for _ in range(4)])
        history = _script("index", {"title": title, "action": "history"})
        links = [_article(random), _article(random), self.deep_link(random)]
        return Page(heading, links if title.startswith("Special:") else [*links, history])


def _api_answer(parameters: dict[str, str], random: Random) -> Document:
    match parameters.get("action"):
        case "feedrecentchanges":
            return _recent_changes(random)
        case "query":
            page_id = random.randrange(1, REVISIONS)
            page = {"pageid": page_id, "title": parameters.get("titles", "Main Page")}
            return Data({"batchcomplete": "", "query": {"pages": {str(page_id): page}}})
        case "parse":
            return Data({"parse": {"title": parameters.get("page", _title(random)), "revid": int(_revision(random))}})
    return Data({"error": {"code": "badvalue", "info": 'Unrecognized value for parameter "action".'}})


def _recent_changes(random: Random) -> Feed:
    return Feed("Recent changes", [_diff(_title(random), random) for _ in range(10)])


def _name(random: Random) -> str:
    return "".join(random.choices(SYLLABLES, k=random.randint(2, 4))).capitalize()


def _revision(random: Random) -> str:
    return str(random.randrange(1, REVISIONS))


def _title(random: Random) -> str:
    name = _name(random)
    other = _name(random)
    foreign = random.choice(FOREIGN_NAMES)
    year = random.randrange(1800, 2025)
    plain = [name, f"{name}_{other}", f"{random.choice(TOPICS)}_{name}", f"{year}_in_{name}", name[:4].upper()]
    qualified = [f"{name}_({random.choice(QUALIFIERS)})", f"{name},_{other}", f"{name}'s_law", f"{name}_&_{other}"]
    dotted = [f"St._{name}", f"{other[0]}._{name}", f"{name}_F.C.", f"{name}.js"]
    non_ascii = [f"{name}_({foreign})", f"{foreign}_{year}", f"{name}é", f"{name}\N{EN DASH}{other}_railway"]
    namespaced = [f"{random.choice(NAMESPACES)}:{name}", f"User:{name}", f"File:{name}.{random.choice(FILE_TYPES)}"]
    subpages = [f"User:{name}/{random.choice(SUBPAGES)}", f"Talk:{name}/Archive_1", f"Template:{name}/doc"]
    kinds = [plain, qualified, dotted, non_ascii, namespaced, subpages]
    return random.choice(random.choices(kinds, weights=[45, 15, 8, 10, 16, 6])[0])


def _pretty(title: str) -> str:
    return f"/wiki/{quote(title, safe=UNESCAPED)}"


def _script(name: str, parameters: dict[str, str]) -> str:
    return f"/w/{name}.php?{urlencode(parameters, safe=UNESCAPED)}"


def _article(random: Random) -> str:
    return _pretty(_title(random))


def _diff(title: str, random: Random) -> str:
    newer = random.choice(["prev", "next", "cur", _revision(random)])
    return _script("index", {"title": title, "diff": newer, "oldid": _revision(random)})


def _revision_view(random: Random) -> str:
    title = _title(random)
    if random.random() < 0.4:
        return _diff(title, random)
    offset = f"{random.randrange(2005, 2025)}{random.randint(1, 12):02}{random.randint(1, 28):02}120000"
    parameters = random.choice(
        [
            {"title": title, "action": "history"},
            {"title": title, "action": "history", "offset": offset, "limit": random.choice(["20", "50", "500"])},
            {"title": title, "oldid": _revision(random)},
            {"title": title, "action": "edit", "oldid": _revision(random)},
            {"oldid": _revision(random)},
        ]
    )
    return _script("index", parameters)


def _special_page(random: Random) -> str:
    title = _title(random)
    about_title = f"Special:{random.choice(SPECIAL_PAGES)}/{title}"
    return random.choice(
        [
            _pretty(about_title),
            _pretty(f"Special:Contributions/{_name(random)}"),
            _pretty(f"Special:Diff/{_revision(random)}"),
            _script("index", {"title": about_title, "limit": random.choice(["50", "100", "250", "500"])}),
            _script("index", {"title": "Special:Log", "page": title}),
            _script("index", {"title": "Special:UserLogin", "returnto": title}),
        ]
    )
