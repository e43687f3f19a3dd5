//! Japanese.

use super::Language;

pub(super) static TEXT: Language = Language {
    tag: "ja",
    direction: "ltr",
    plural: |_| 0,
    waits: [&["{}秒後"], &["{}分後"], &["{}時間後"], &["{}日後"]],
    request_id_label: "リクエスト ID：",
    contact_label: "お問い合わせ：",

    block_title: "ブロックされました",
    block: "このサイトのルールによりリクエストが拒否されました。誤りの場合は、下の ID をサイトの管理者にお知らせください。",
    rate_limit_title: "リクエストが多すぎます",
    try_again: "{}にもう一度お試しください。",

    challenge_title: "少々お待ちください",
    checking: "ブラウザを確認しています。まもなく完了します。",
    progress: "進行状況",
    continue_to_site: "サイトに進む",
    needs_browser: "このサイトは訪問者を確認しています。ブラウザでサイトを開いてから、もう一度お試しください。",
    needs_script: "この確認には JavaScript と Cookie が必要です。このサイトで許可してから、ページを再読み込みしてください。",
    needs_cookies: "この確認には Cookie が必要です。このサイトで許可してから、ページを開き直してください。",
    automated: "このブラウザはプログラムによって操作されています。自動操作されていないブラウザで開いてください。",
    unfinished: "確認を完了できませんでした。ページを再読み込みして、もう一度お試しください。",
    keeps_asking: "ブラウザの確認は完了しましたが、サイトが繰り返し確認を求めています。ページを再読み込みしてください。",
    passed: "ブラウザの確認が完了しました。前のページに戻り、リンクを開き直してください。",
    form_not_sent: "送信された内容はサイトに届いていません。",
    form_send_again: "前のページに戻り、もう一度送信してください。",
    form_wait: "前のページに戻り、少し待ってからもう一度送信してください。",
    form_passed: "ブラウザの確認が完了しました。前のページに戻り、もう一度送信してください。",
    form_needs_cookies: "このサイトの Cookie を許可してから、前のページに戻ってもう一度送信してください。",
    busy_title: "サイトが混み合っています",
    queued: "順番待ちをしています。順番が来ると、自動的に先へ進みます。",

    not_accepted_title: "リクエストを受け付けられません",
    bad_request: "サイトはリクエストを読み取れませんでした。",
    too_large: "送信された内容が大きすぎます。",
    too_slow: "送信に時間がかかりすぎました。もう一度お試しください。",
    busy: "現在、サイトはリクエストを処理できません。",
    unavailable_title: "サイトを利用できません",
    origin_down: "サイトが応答していません。しばらくしてからもう一度お試しください。",
    unknown_host: "このアドレスにサイトはありません。入力に誤りがないかご確認ください。",
};
