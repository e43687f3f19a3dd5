//! The words by which programs name themselves.

use crate::search::Boundary;

/// What a word says about the agent that holds it. When there are several, the last kind listed here wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Meaning {
    Nothing,
    /// A bare host name. Apps and modified browsers append their maker's too.
    Host,
    /// Suggests a crawler, but libraries use it too: `node-fetch/1.0 (+https://…)`.
    Service,
    Tool,
    Crawler,
}

#[derive(Debug)]
pub(crate) struct Group {
    pub(crate) meaning: Meaning,
    pub(crate) boundary: Boundary,
    /// False for words that browsers and their host apps also use; those only sort the agents that are not browsers.
    pub(crate) rules_out_browser: bool,
    pub(crate) words: &'static [&'static str],
}

const fn proof(meaning: Meaning, boundary: Boundary, words: &'static [&'static str]) -> Group {
    Group { meaning, boundary, rules_out_browser: true, words }
}

const fn hint(meaning: Meaning, boundary: Boundary, words: &'static [&'static str]) -> Group {
    Group { meaning, boundary, rules_out_browser: false, words }
}

#[rustfmt::skip]
pub(crate) const GROUPS: &[Group] = &[
    proof(Meaning::Crawler, Boundary::NameEnd, &["bot", "bots"]),
    // A maker of phones, whose name in-app browsers repeat outside the model's field.
    hint(Meaning::Nothing, Boundary::Anywhere, &["cubot"]),
    // Old browsers said this of themselves.
    hint(Meaning::Nothing, Boundary::Anywhere, &["(compatible; msie"]),

    // What the program does.
    proof(Meaning::Crawler, Boundary::Anywhere, &[
        "crawl", "spider", "scrap", "slurp", "indexer", "archiver", "fetcher", "harvest", "scanner", "monitor",
        "uptime", "synthetic", "checker", "validator", "inspect", "preview", "screenshot", "thumbnail",
    ]),
    // Services that drive a real browser, often as a phone, where an unknown name would pass for an app's.
    proof(Meaning::Crawler, Boundary::Anywhere, &[
        "google-", "-google", "googleother", "externalhit", "lighthouse", "ptst/", "gtmetrix", "pingdom",
        "appinsights", "catchpoint", "site24x7", "prerender", "-agent",
    ]),
    hint(Meaning::Service, Boundary::Anywhere, &[
        "(compatible", "; compatible", "search", "index", "archiv", "fetch", "scan", "check", "probe", "audit",
        "survey", "verif", "feed", "rss", "subscriber", "hook", "favicon", "proxy", "seo", "-user", "whatsapp",
        "wordpress", "nutch", "service", "connector", "generator", "parser", "extractor", "resolver", "unfurl", "embed",
        "onebox", "analy", "research", "cloudfront", "cloudflare", "zabbix", "nagios",
    ]),

    // A way to reach the operator, which no browser offers.
    proof(Meaning::Service, Boundary::Anywhere, &["http:", "https:", "mailto:", "[at]", "(at)"]),
    proof(Meaning::Service, Boundary::BeforeHost, &["@"]),
    proof(Meaning::Host, Boundary::Anywhere, &["www."]),
    proof(Meaning::Host, Boundary::HostEnd, &[".com", ".org", ".net", ".edu", ".gov", ".info", ".io", ".ai"]),

    // Automated browsers, and tools that borrow a browser's agent.
    proof(Meaning::Tool, Boundary::Anywhere, &[
        "headless", "phantomjs", "slimerjs", "casperjs", "puppeteer", "playwright", "selenium", "webdriver",
        "cypress/", "htmlunit", "jsdom", "wkhtmlto", "powershell", "httrack", "winhttp", "indy library",
    ]),
    // Scanners of vulnerabilities and of ports.
    proof(Meaning::Tool, Boundary::Anywhere, &[
        "sqlmap", "nikto", "masscan", "zgrab", "nuclei", "gobuster", "dirbuster", "feroxbuster", "wfuzz", "fuzz faster",
        "whatweb", "openvas", "nessus", "acunetix", "l9explore",
    ]),
    // Libraries and command-line clients.
    hint(Meaning::Tool, Boundary::Anywhere, &[
        "curl", "wget", "aria2", "httpie", "postman", "apachebench", "jmeter", "libwww", "python", "urllib", "aiohttp",
        "httpx", "httplib", "httpclient", "http-client", "http_client", "http client", "okhttp", "fasthttp",
        "node-fetch", "undici", "axios", "superagent", "guzzle", "faraday", "typhoeus", "rest-client", "restsharp",
        "reqwest", "hackney", "mechanize", "reactornetty", "libfetch", "-http/", "http_get", "http.rb", "httparty",
        "httpoison", "unirest", "newspaper/", "trafilatura", "aws-sdk", "akka-http", "vert.x", "lua-resty", "luasocket",
        "cpp-httplib", "cpprestsdk", "yt-dlp", "youtube-dl", "rclone", "gatling", "autocannon",
    ]),
    hint(Meaning::Tool, Boundary::Alone, &[
        "java", "jetty", "perl", "lwp", "php", "ruby", "dart", "node", "deno", "bun", "got", "ureq", "resty", "grpc",
        "git", "k6", "wrk", "hey", "siege", "splash", "insomnia", "colly", "nmap", "ffuf", "axel", "lftp", "excon",
        "httr", "h2load",
    ]),
];
