//! Spanish.

use super::Language;

pub(super) static TEXT: Language = Language {
    tag: "es",
    direction: "ltr",
    plural: super::one_or_more,
    waits: [
        &["en un segundo", "en {} segundos"],
        &["en un minuto", "en {} minutos"],
        &["en una hora", "en {} horas"],
        &["en un día", "en {} días"],
    ],
    request_id_label: "ID de la solicitud:",
    contact_label: "Contacto:",

    block_title: "Acceso bloqueado",
    block: "Las reglas de este sitio han rechazado su solicitud. Si es un error, envíe al propietario el ID que aparece abajo.",
    rate_limit_title: "Demasiadas solicitudes",
    try_again: "Vuelva a intentarlo {}.",

    challenge_title: "Un momento",
    checking: "Estamos comprobando su navegador. Solo tardará un momento.",
    progress: "Progreso",
    continue_to_site: "Continuar al sitio",
    needs_browser: "Este sitio comprueba a sus visitantes. Ábralo en un navegador y vuelva a intentarlo.",
    needs_script: "Esta comprobación necesita JavaScript y cookies. Permítalos en este sitio y vuelva a cargar la página.",
    needs_cookies: "Esta comprobación necesita cookies. Permítalas en este sitio y vuelva a abrir la página.",
    automated: "Un programa controla este navegador. Abra la página en uno que no esté automatizado.",
    unfinished: "No se ha podido terminar la comprobación. Vuelva a cargar la página para intentarlo de nuevo.",
    keeps_asking: "Su navegador ha superado la comprobación, pero el sitio sigue pidiéndola. Vuelva a cargar la página.",
    passed: "Su navegador ha superado la comprobación. Vuelva atrás y abra el enlace de nuevo.",
    form_not_sent: "Lo que ha enviado no ha llegado al sitio.",
    form_send_again: "Vuelva atrás y envíelo de nuevo.",
    form_wait: "Vuelva atrás, espere un momento y envíelo de nuevo.",
    form_passed: "Su navegador ya ha superado la comprobación: vuelva atrás y envíelo de nuevo.",
    form_needs_cookies: "Permita las cookies en este sitio, vuelva atrás y envíelo de nuevo.",
    busy_title: "El sitio está saturado",
    queued: "Está en la cola. Esta página continuará sola cuando llegue su turno.",

    not_accepted_title: "Solicitud no aceptada",
    bad_request: "El sitio no ha podido leer su solicitud.",
    too_large: "Lo que ha enviado es demasiado grande.",
    too_slow: "Lo que ha enviado ha tardado demasiado en llegar. Vuelva a intentarlo.",
    busy: "El sitio no puede atender su solicitud en este momento.",
    unavailable_title: "El sitio no está disponible",
    origin_down: "El sitio no responde. Vuelva a intentarlo más tarde.",
    unknown_host: "No hay ningún sitio en esta dirección. Compruebe que esté bien escrita.",
};
