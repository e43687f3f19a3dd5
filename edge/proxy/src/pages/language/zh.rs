//! Chinese, in simplified characters.

use super::Language;

pub(super) static TEXT: Language = Language {
    tag: "zh",
    direction: "ltr",
    plural: |_| 0,
    waits: [&["{} 秒后"], &["{} 分钟后"], &["{} 小时后"], &["{} 天后"]],
    request_id_label: "请求 ID：",
    contact_label: "联系方式：",

    block_title: "访问被拒绝",
    block: "本网站的规则拒绝了您的请求。如有错误，请将下方的 ID 发送给网站所有者。",
    rate_limit_title: "请求过多",
    try_again: "请在 {}重试。",

    challenge_title: "请稍候",
    checking: "正在检查您的浏览器，请稍等片刻。",
    progress: "进度",
    continue_to_site: "继续访问网站",
    needs_browser: "本网站会检查访问者。请在浏览器中打开本网站，然后重试。",
    needs_script: "此检查需要 JavaScript 和 Cookie。请为本网站启用它们，然后重新加载页面。",
    needs_cookies: "此检查需要 Cookie。请为本网站启用 Cookie，然后重新打开页面。",
    automated: "此浏览器正由程序控制。请使用不受程序控制的浏览器打开页面。",
    unfinished: "未能完成检查。请重新加载页面再试一次。",
    keeps_asking: "您的浏览器已通过检查，但网站仍反复要求检查。请重新加载页面再试一次。",
    passed: "您的浏览器已通过检查。请返回并重新打开链接。",
    form_not_sent: "您提交的内容未送达网站。",
    form_send_again: "请返回并重新提交。",
    form_wait: "请返回，稍等片刻后重新提交。",
    form_passed: "您的浏览器现已通过检查，请返回并重新提交。",
    form_needs_cookies: "请为本网站启用 Cookie，然后返回并重新提交。",
    busy_title: "网站繁忙",
    queued: "您正在排队。轮到您时，页面会自动继续。",

    not_accepted_title: "请求未被接受",
    bad_request: "网站无法读取您的请求。",
    too_large: "您提交的内容过大。",
    too_slow: "您提交的内容传输时间过长。请重试。",
    busy: "网站暂时无法处理您的请求。",
    unavailable_title: "网站无法访问",
    origin_down: "网站没有响应。请稍后重试。",
    unknown_host: "此地址没有对应的网站。请检查拼写。",
};
