//! German.

use super::Language;

pub(super) static TEXT: Language = Language {
    tag: "de",
    direction: "ltr",
    plural: super::one_or_more,
    waits: [
        &["in einer Sekunde", "in {} Sekunden"],
        &["in einer Minute", "in {} Minuten"],
        &["in einer Stunde", "in {} Stunden"],
        &["in einem Tag", "in {} Tagen"],
    ],
    request_id_label: "Anfrage-ID:",
    contact_label: "Kontakt:",

    block_title: "Zugriff gesperrt",
    block: "Diese Website hat Ihre Anfrage abgelehnt. Falls das ein Irrtum ist, senden Sie dem Betreiber die ID unten.",
    rate_limit_title: "Zu viele Anfragen",
    try_again: "Versuchen Sie es {} erneut.",

    challenge_title: "Einen Moment",
    checking: "Ihr Browser wird geprüft. Das dauert nur einen Moment.",
    progress: "Fortschritt",
    continue_to_site: "Weiter zur Website",
    needs_browser: "Diese Website prüft ihre Besucher. Öffnen Sie sie in einem Browser und versuchen Sie es erneut.",
    needs_script: "Diese Prüfung braucht JavaScript und Cookies. Erlauben Sie beides und laden Sie die Seite neu.",
    needs_cookies: "Diese Prüfung braucht Cookies. Erlauben Sie sie für diese Website und öffnen Sie die Seite erneut.",
    automated: "Dieser Browser wird von einem Programm gesteuert. Öffnen Sie die Seite in einem anderen Browser.",
    unfinished: "Die Prüfung konnte nicht abgeschlossen werden. Laden Sie die Seite neu.",
    keeps_asking: "Ihr Browser hat die Prüfung bestanden, doch die Website verlangt sie erneut. Laden Sie die Seite neu.",
    passed: "Ihr Browser hat die Prüfung bestanden. Gehen Sie zurück und öffnen Sie den Link erneut.",
    form_not_sent: "Ihre Eingaben haben die Website nicht erreicht.",
    form_send_again: "Gehen Sie zurück und senden Sie sie erneut.",
    form_wait: "Gehen Sie zurück, warten Sie kurz und senden Sie sie erneut.",
    form_passed: "Ihr Browser hat die Prüfung jetzt bestanden: Gehen Sie zurück und senden Sie die Eingaben erneut.",
    form_needs_cookies: "Erlauben Sie Cookies für diese Website, gehen Sie zurück und senden Sie die Eingaben erneut.",
    busy_title: "Die Website ist ausgelastet",
    queued: "Sie sind in der Warteschlange. Es geht von selbst weiter, sobald Sie an der Reihe sind.",

    not_accepted_title: "Anfrage nicht angenommen",
    bad_request: "Die Website konnte Ihre Anfrage nicht lesen.",
    too_large: "Die gesendeten Daten sind zu groß.",
    too_slow: "Das Senden hat zu lange gedauert. Versuchen Sie es erneut.",
    busy: "Die Website kann Ihre Anfrage gerade nicht bearbeiten.",
    unavailable_title: "Die Website ist nicht erreichbar",
    origin_down: "Die Website antwortet nicht. Versuchen Sie es später erneut.",
    unknown_host: "Unter dieser Adresse gibt es keine Website. Prüfen Sie die Schreibweise.",
};
