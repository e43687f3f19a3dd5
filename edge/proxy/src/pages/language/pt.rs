//! Portuguese, as in Brazil.

use super::Language;

pub(super) static TEXT: Language = Language {
    tag: "pt",
    direction: "ltr",
    plural: super::one_or_more,
    waits: [
        &["em um segundo", "em {} segundos"],
        &["em um minuto", "em {} minutos"],
        &["em uma hora", "em {} horas"],
        &["em um dia", "em {} dias"],
    ],
    request_id_label: "ID da solicitação:",
    contact_label: "Contato:",

    block_title: "Acesso bloqueado",
    block: "As regras deste site recusaram sua solicitação. Se for um engano, envie o ID abaixo ao responsável pelo site.",
    rate_limit_title: "Muitas solicitações",
    try_again: "Tente novamente {}.",

    challenge_title: "Um momento",
    checking: "Verificando seu navegador. Isso leva só um instante.",
    progress: "Progresso",
    continue_to_site: "Continuar para o site",
    needs_browser: "Este site verifica seus visitantes. Abra-o em um navegador e tente novamente.",
    needs_script: "Esta verificação precisa de JavaScript e cookies. Permita-os neste site e recarregue a página.",
    needs_cookies: "Esta verificação precisa de cookies. Permita-os neste site e abra a página novamente.",
    automated: "Este navegador é controlado por um programa. Abra a página em um que não seja.",
    unfinished: "Não foi possível concluir a verificação. Recarregue a página para tentar novamente.",
    keeps_asking: "Seu navegador passou na verificação, mas o site continua a pedi-la. Recarregue a página.",
    passed: "Seu navegador passou na verificação. Volte e abra o link novamente.",
    form_not_sent: "O que você enviou não chegou ao site.",
    form_send_again: "Volte e envie novamente.",
    form_wait: "Volte, aguarde um momento e envie novamente.",
    form_passed: "Seu navegador já passou na verificação: volte e envie novamente.",
    form_needs_cookies: "Permita cookies neste site, depois volte e envie novamente.",
    busy_title: "O site está sobrecarregado",
    queued: "Você está na fila. Esta página continuará sozinha quando chegar a sua vez.",

    not_accepted_title: "Solicitação não aceita",
    bad_request: "O site não conseguiu ler sua solicitação.",
    too_large: "O que você enviou é grande demais.",
    too_slow: "O que você enviou demorou demais para chegar. Tente novamente.",
    busy: "O site não pode atender sua solicitação agora.",
    unavailable_title: "O site está indisponível",
    origin_down: "O site não está respondendo. Tente novamente mais tarde.",
    unknown_host: "Não há nenhum site neste endereço. Verifique se ele está correto.",
};
