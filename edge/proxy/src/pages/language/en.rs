//! English.

use super::Language;

pub(super) static TEXT: Language = Language {
    tag: "en",
    direction: "ltr",
    plural: super::one_or_more,
    waits: [
        &["in a second", "in {} seconds"],
        &["in a minute", "in {} minutes"],
        &["in an hour", "in {} hours"],
        &["in a day", "in {} days"],
    ],
    request_id_label: "Request id:",
    contact_label: "Contact:",

    block_title: "Blocked",
    block: "This site's rules refused your request. If that is a mistake, send its owner the id below.",
    rate_limit_title: "Too many requests",
    try_again: "Try again {}.",

    challenge_title: "One moment",
    checking: "Checking your browser. This takes a moment.",
    progress: "Progress",
    continue_to_site: "Continue to the site",
    needs_browser: "This site checks its visitors. Open it in a browser, then try again.",
    needs_script: "This check needs JavaScript and cookies. Allow them for this site, then reload the page.",
    needs_cookies: "This check needs cookies. Allow them for this site, then open the page again.",
    automated: "This browser is controlled by a program. Open the page in one that is not.",
    unfinished: "The check could not be finished. Reload the page to try again.",
    keeps_asking: "Your browser passed the check, but the site keeps asking. Reload the page to try again.",
    passed: "Your browser has passed the check. Go back, and open the link again.",
    form_not_sent: "What you sent has not reached the site.",
    form_send_again: "Go back, and send it again.",
    form_wait: "Go back, wait a moment, and send it again.",
    form_passed: "Your browser has now passed the check: go back, and send it again.",
    form_needs_cookies: "Allow cookies for this site, then go back and send it again.",
    busy_title: "The site is busy",
    queued: "You are in the queue. This page goes on by itself when it is your turn.",

    not_accepted_title: "Request not accepted",
    bad_request: "The site could not read your request.",
    too_large: "What you sent is too large.",
    too_slow: "What you sent took too long to arrive. Try again.",
    busy: "The site cannot take your request just now.",
    unavailable_title: "The site is unavailable",
    origin_down: "The site is not answering. Try again later.",
    unknown_host: "There is no site at this address. Check how it is spelt.",
};
