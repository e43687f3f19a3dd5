-- Has HAProxy ask a sidecar about each request; see docs/sidecar.md#haproxy.

local SIDECAR = "http://127.0.0.1:8084/v1/forward-auth"
local TIMEOUT_MS = 500
local FOR_APPLICATION = {
    "cf-ja4", "cf-ja3-hash", "cf-bot-score", "cf-verified-bot", "cf-ja4-signals", "whorl-request-id",
    "cf-waf-score", "cf-waf-score-sqli", "cf-waf-score-xss", "cf-waf-score-rce", "cf-waf-score-class",
    "cf-ipcountry", "whorl-asn", "whorl-network", "whorl-hosting",
}
local FOR_VISITOR = {
    "content-type", "content-security-policy", "cache-control", "retry-after", "whorl-action", "whorl-request-id",
    "whorl-level", "referrer-policy", "location", "set-cookie", "content-language", "x-content-type-options",
}
-- After a challenge, these tell how the visitor had first come to the page.
local RESTORED = { "referer", "sec-fetch-site", "sec-fetch-user" }
local OWN_COOKIES = { whorl_clearance = true, whorl_visit = true, whorl_return = true }
local OF_THIS_HOP = { "host", "content-length", "transfer-encoding", "expect", "connection", "upgrade" }

local function question(txn)
    local headers = {}
    for name, values in pairs(txn.http:req_get_headers()) do
        headers[name] = { table.concat(values, name == "cookie" and "; " or ", ", 0, #values) }
    end
    -- The HTTP client would otherwise send its own name.
    headers["user-agent"] = headers["user-agent"] or { "" }
    headers["x-forwarded-host"] = headers.host
    headers["x-forwarded-proto"] = { txn.sf:ssl_fc() == "1" and "https" or "http" }
    headers["x-forwarded-method"] = { txn.sf:method() }
    headers["x-forwarded-uri"] = { txn.sf:pathq() }
    headers["x-forwarded-for"] = { txn.sf:src() }
    headers["x-http-version"] = { txn.sf:req_ver() }
    headers["x-ja4"] = { txn:get_var("txn.fingerprint_ja4") or "" }
    for _, name in ipairs(OF_THIS_HOP) do
        headers[name] = nil
    end
    return headers
end

local function remove_own_cookies(txn)
    local values = txn.http:req_get_headers().cookie
    local all = values and table.concat(values, "; ", 0, #values) or ""
    if not all:find("whorl_", 1, true) then
        return
    end
    local kept = {}
    for cookie in all:gmatch("%s*([^;]+)") do
        if not OWN_COOKIES[cookie:gsub("^__Host%-", ""):match("^[^=]*")] then
            table.insert(kept, cookie)
        end
    end
    txn.http:req_del_header("cookie")
    if #kept > 0 then
        txn.http:req_add_header("cookie", table.concat(kept, "; "))
    end
end

core.register_action("whorl", { "http-req" }, function(txn)
    for _, name in ipairs(FOR_APPLICATION) do
        txn.http:req_del_header(name)
    end
    local answer = core.httpclient():get({ url = SIDECAR, headers = question(txn), timeout = TIMEOUT_MS })
    local headers = answer and answer.headers or {}

    -- With no answer from the sidecar, the request passes.
    if headers["whorl-action"] then
        local status = headers["whorl-status"] and tonumber(headers["whorl-status"][0]) or answer.status
        local reply = txn:reply({ status = status, body = answer.body })
        for _, name in ipairs(FOR_VISITOR) do
            for _, value in pairs(headers[name] or {}) do
                reply:add_header(name, value)
            end
        end
        return txn:done(reply)
    end
    remove_own_cookies(txn)
    for _, name in ipairs(RESTORED) do
        if headers[name] then
            txn.http:req_set_header(name, headers[name][0])
        end
    end
    if headers["whorl-link"] then
        txn:set_var("txn.whorl_link", headers["whorl-link"][0])
    end
    for _, name in ipairs(FOR_APPLICATION) do
        if headers[name] and headers[name][0] ~= "" then
            txn.http:req_add_header(name, headers[name][0])
        end
    end
end)
