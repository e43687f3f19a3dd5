-- libwhorl through LuaJIT's FFI, with one scorer for the worker. Whatever goes wrong is thrown.

local ffi = require("ffi")

local TEXT_FIELDS = { "ja4", "ip", "protocol", "method", "host", "path", "query", "body" }

local library = {}
local C, scorer, is_declared

local function check(status)
    if tonumber(status) < 0 then error(ffi.string(C.whorl_last_error()), 0) end
end

local function new(kind)
    return ffi.new(kind, ffi.sizeof(kind))
end

-- C borrows the string, so something else must keep it from the collector.
local function lend(text, value)
    text.data = value
    text.length = #value
end

-- The declarations come from the library's own header, less what only a C preprocessor understands.
function library.load(path, header_path)
    if not is_declared then
        local file = assert(io.open(header_path))
        local header = file:read("*a")
        file:close()
        ffi.cdef((header:gsub("#ifdef __cplusplus.-#endif", ""):gsub("\n#[^\n]*", "")))
        is_declared = true
    end
    C = C or ffi.load(path)
end

-- `settings` has the fields of whorl_options.
function library.open(settings)
    local options = new("whorl_options")
    local out = ffi.new("whorl_scorer *[1]")
    for name, value in pairs(settings) do options[name] = value end
    check(C.whorl_scorer_open(options, out))
    scorer = out[0]
end

function library.is_open()
    return scorer ~= nil
end

function library.check_files()
    check(C.whorl_scorer_check(scorer))
end

-- The JA4 and `grease`; or nothing, if the bytes are no hello or the library is not there.
function library.fingerprint(bytes)
    if not C then return end
    local hello = new("whorl_hello")
    if C.whorl_fingerprint(bytes, #bytes, hello) == C.WHORL_OK then return ffi.string(hello.ja4), hello.grease end
end

-- `request` has the fields of whorl_request, with `headers` as { name, value } pairs. Give the verdict to `free`.
function library.score(request)
    local given = new("whorl_request")
    local out = ffi.new("whorl_verdict *[1]")
    local headers = ffi.new("whorl_header[?]", #request.headers)
    -- The compiler may drop a local after its last use, and the collector does not follow C's pointers.
    library.lent = { request, headers }
    for _, name in ipairs(TEXT_FIELDS) do
        if request[name] then lend(given[name], request[name]) end
    end
    for index, header in ipairs(request.headers) do
        lend(headers[index - 1].name, header[1])
        lend(headers[index - 1].value, header[2])
    end
    given.headers = headers
    given.header_count = #request.headers
    given.grease = request.grease or 0
    given.solved_challenge = request.solved_challenge
    local status = C.whorl_score(scorer, given, out)
    library.lent = nil
    check(status)
    -- An internal redirect drops a request's verdict before its log phase.
    return ffi.gc(out[0], C.whorl_verdict_free)
end

-- `status` is the origin's, if it answered.
function library.free(verdict, status)
    if status then C.whorl_verdict_count_status(verdict, status) end
    C.whorl_verdict_free(ffi.gc(verdict, nil))
end

-- What a redirect or a respond rule answers with, if one decided. An older header or library knows of none.
function library.reply(verdict)
    local offset = ffi.offsetof("whorl_verdict", "reply_body")
    if not offset or verdict.size <= offset or verdict.reply_status == 0 then return end
    return {
        status = verdict.reply_status,
        location = library.text(verdict.reply_location),
        content_type = library.text(verdict.reply_content_type),
        body = library.text(verdict.reply_body),
    }
end

function library.text(text)
    if text.data ~= nil then return ffi.string(text.data, text.length) end
end

return library
