"""A code forge, laid out as Forgejo is: many owners and repositories, and a page for every file at every commit."""

from random import Random

from .site import Data, Document, Feed, Page, Site

SYLLABLES = ["an", "bel", "cor", "dun", "el", "fa", "gri", "ho", "ix", "jo", "ka", "lu", "mar", "no", "pe", "ra"]
OWNERS = [first + second for first in SYLLABLES for second in SYLLABLES]
PROJECTS = ["dotfiles", "parser", "website", "engine", "notes", "tiny-http", "firmware", "thesis", "bot", "libsound"]
FOLDERS = ["", "src/", "src/net/", "src/store/disk/", "docs/", "tests/"]
FILES = ["main.c", "lib.rs", "README.md", "Makefile", "index.js", "config.py", "queue.go", "setup.sh"]


class Forge(Site):
    name = "forge"
    quiet_page = "/about"
    feed = "/anbel/parser.atom"
    repository = "/anbel/parser.git"

    def deep_link(self, random: Random) -> str:
        return _link_within(_repository(random), random)

    def api_link(self, random: Random) -> str:
        return f"/api/v1/repos/{_repository(random)}/git/commits/{_commit(random)}"

    def document(self, path: str, query: str) -> Document | None:
        random = Random(path)
        match path.split("/")[1:]:
            case [""] | ["about"]:
                return Page("A forge", [f"/{_repository(random)}" for _ in range(4)])
            case ["api", "v1", "repos", owner, project, "git", "commits", commit]:
                return Data({"repository": f"{owner}/{project}", "sha": commit, "parents": [_commit(random)]})
            case [owner, name] if name.endswith(".atom"):
                repository = f"{owner}/{name.removesuffix('.atom')}"
                return Feed(repository, [f"/{repository}/commit/{_commit(random)}" for _ in range(10)])
            case [owner, project] | [owner, project, "commit" | "blame" | "src", _, *_] if owner in OWNERS:
                repository = f"{owner}/{project}"
                return Page(repository, [_link_within(repository, random) for _ in range(4)])
        return None


def _repository(random: Random) -> str:
    return f"{random.choice(OWNERS)}/{random.choice(PROJECTS)}"


def _commit(random: Random) -> str:
    return random.randbytes(20).hex()


def _link_within(repository: str, random: Random) -> str:
    view = random.choice(["commit", "commit", "blame", "src"])
    if view == "commit":
        return f"/{repository}/commit/{_commit(random)}"
    return f"/{repository}/{view}/commit/{_commit(random)}/{random.choice(FOLDERS)}{random.choice(FILES)}"
