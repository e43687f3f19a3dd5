//! French.

use super::Language;

pub(super) static TEXT: Language = Language {
    tag: "fr",
    direction: "ltr",
    plural: super::one_or_more,
    waits: [
        &["dans une seconde", "dans {} secondes"],
        &["dans une minute", "dans {} minutes"],
        &["dans une heure", "dans {} heures"],
        &["dans un jour", "dans {} jours"],
    ],
    request_id_label: "Identifiant de la requête\u{a0}:",
    contact_label: "Contact\u{a0}:",

    block_title: "Accès bloqué",
    block: "Les règles de ce site ont refusé votre requête. En cas d’erreur, envoyez l’identifiant ci-dessous à son propriétaire.",
    rate_limit_title: "Trop de requêtes",
    try_again: "Réessayez {}.",

    challenge_title: "Un instant",
    checking: "Vérification de votre navigateur. Cela ne prend qu’un instant.",
    progress: "Progression",
    continue_to_site: "Continuer vers le site",
    needs_browser: "Ce site vérifie ses visiteurs. Ouvrez-le dans un navigateur, puis réessayez.",
    needs_script: "Cette vérification nécessite JavaScript et les cookies. Autorisez-les, puis rechargez la page.",
    needs_cookies: "Cette vérification nécessite les cookies. Autorisez-les pour ce site, puis rouvrez la page.",
    automated: "Ce navigateur est piloté par un programme. Ouvrez la page dans un navigateur qui ne l’est pas.",
    unfinished: "La vérification n’a pas pu aboutir. Rechargez la page pour réessayer.",
    keeps_asking: "Votre navigateur a réussi la vérification, mais le site la redemande. Rechargez la page.",
    passed: "Votre navigateur a réussi la vérification. Revenez en arrière et rouvrez le lien.",
    form_not_sent: "Votre envoi n’est pas parvenu au site.",
    form_send_again: "Revenez en arrière et renvoyez-le.",
    form_wait: "Revenez en arrière, patientez un instant et renvoyez-le.",
    form_passed: "Votre navigateur a maintenant réussi la vérification. Revenez en arrière et refaites votre envoi.",
    form_needs_cookies: "Autorisez les cookies pour ce site, puis revenez en arrière et refaites votre envoi.",
    busy_title: "Le site est surchargé",
    queued: "Vous êtes dans la file d’attente. Cette page continuera d’elle-même quand ce sera votre tour.",

    not_accepted_title: "Requête non acceptée",
    bad_request: "Le site n’a pas pu lire votre requête.",
    too_large: "Votre envoi est trop volumineux.",
    too_slow: "Votre envoi a mis trop de temps à arriver. Réessayez.",
    busy: "Le site ne peut pas traiter votre requête pour le moment.",
    unavailable_title: "Le site est indisponible",
    origin_down: "Le site ne répond pas. Réessayez plus tard.",
    unknown_host: "Il n’y a aucun site à cette adresse. Vérifiez son orthographe.",
};
