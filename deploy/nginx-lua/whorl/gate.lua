-- Scores each request and acts on the verdict. If that fails, the request passes.

local hello = require("whorl.hello")
local library = require("whorl.library")

local CHECK_INTERVAL_SECONDS = 1
-- One more than is inspected, which tells the library that the body goes on.
local BODY_BYTES = 128 * 1024 + 1
-- By the values of whorl_action.
local ACTIONS = { [0] = "allow", "log", "block", "challenge", "rate_limit" }
local REFUSALS = { block = 403, challenge = 403, rate_limit = 429 }

local gate = {}
local settings, last_fault

local function open_or_check()
    if library.is_open() then return library.check_files() end
    library.load(settings.library, settings.header)
    library.open(settings.scorer)
end

local function tend(is_exiting)
    if is_exiting then return end
    local _, fault = pcall(open_or_check)
    if fault and fault ~= last_fault then
        ngx.log(ngx.ERR, "whorl: ", library.is_open() and "keeping the last good file: " or "not scoring: ", fault)
    end
    last_fault = fault
end

-- For init_worker_by_lua.
function gate.start(given)
    assert(given.challenge == "skip" or given.challenge == "block", 'whorl: challenge must be "skip" or "block"')
    settings = given
    tend()
    assert(ngx.timer.every(CHECK_INTERVAL_SECONDS, tend))
end

local function read_body()
    ngx.req.read_body()
    local path = ngx.req.get_body_file()
    if not path then return ngx.req.get_body_data() end
    local file = assert(io.open(path, "rb"))
    local start = file:read(BODY_BYTES)
    file:close()
    return start
end

-- A body that cannot be read must not spare the rest of the request its verdict.
local function body()
    local succeeded, outcome = pcall(read_body)
    if succeeded then return outcome end
    ngx.log(ngx.ERR, "whorl: scoring without the body: ", outcome)
end

local function headers()
    local list = {}
    -- With no limit but nginx's buffers, or a hundred others would hide a header from the rules.
    for name, values in pairs(ngx.req.get_headers(0)) do
        for _, value in ipairs(type(values) == "table" and values or { values }) do
            list[#list + 1] = { name, value }
        end
    end
    return list
end

local function score(ja4, grease)
    local var = ngx.var
    local path, query = var.request_uri:match("^([^?]*)%??(.*)$")
    return library.score({
        ja4 = ja4,
        grease = grease,
        ip = var.remote_addr ~= "unix:" and var.remote_addr,
        protocol = var.server_protocol,
        method = var.request_method,
        host = var.host,
        path = path,
        query = query,
        headers = headers(),
        body = settings.inspect_bodies and body(),
        solved_challenge = settings.challenge == "skip",
    })
end

local function tell_origin(verdict)
    local var = ngx.var
    var.whorl_score = verdict.score > 0 and verdict.score or ""
    var.whorl_verified_bot = tostring(verdict.verified_bot == 1)
    var.whorl_attack = verdict.attack_score
    var.whorl_attack_class = library.text(verdict.attack_class)
    var.whorl_sqli = verdict.sqli_score
    var.whorl_xss = verdict.xss_score
    var.whorl_rce = verdict.rce_score
    for index = 0, tonumber(verdict.header_change_count) - 1 do
        local change = verdict.header_changes[index]
        ngx.req.set_header(library.text(change.name), library.text(change.value))
    end
end

-- Returns the status to refuse the request with, if any, and the reply that a rule gives in its place.
local function judge()
    local ja4, grease = hello.of_request()
    ngx.var.whorl_ja4 = ja4 or ""
    if not library.is_open() then return end
    local verdict = score(ja4, grease)
    ngx.ctx.whorl_verdict = verdict
    local action = ACTIONS[tonumber(verdict.action)]
    local withheld = ACTIONS[tonumber(verdict.withheld)]
    if action ~= "allow" then
        ngx.log(ngx.WARN, "whorl: ", withheld ~= "allow" and "would " .. withheld or action,
            ' by rule "', library.text(verdict.rule), '", score ', verdict.score, ", ja4 ", ja4 or "none")
    end
    if action == "rate_limit" then ngx.header["Retry-After"] = verdict.retry_after_seconds end
    if REFUSALS[action] then return REFUSALS[action], library.reply(verdict) end
    tell_origin(verdict)
end

local function send(reply)
    ngx.status = reply.status
    ngx.header["Cache-Control"] = "no-store"
    ngx.header["Location"] = reply.location
    ngx.header["Content-Type"] = reply.content_type
    ngx.header["Content-Length"] = #reply.body
    ngx.header["X-Content-Type-Options"] = "nosniff"
    ngx.print(reply.body)
    return ngx.exit(ngx.HTTP_OK)
end

-- For access_by_lua.
function gate.access()
    local succeeded, outcome, reply = pcall(judge)
    if not succeeded then
        ngx.log(ngx.ERR, "whorl: letting a request pass: ", outcome)
    elseif outcome then
        ngx.ctx.whorl_refused = true
        if reply then return send(reply) end
        return ngx.exit(outcome)
    end
end

-- For log_by_lua, which also sees the requests that never reach the access phase.
function gate.log()
    ngx.var.whorl_ja4 = hello.of_request() or ""
    local verdict = ngx.ctx.whorl_verdict
    ngx.ctx.whorl_verdict = nil
    if verdict then library.free(verdict, not ngx.ctx.whorl_refused and ngx.status) end
end

return gate
