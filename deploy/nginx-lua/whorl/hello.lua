-- Fingerprints the hellos that hello.js sends, and finds the result again for each request.
--
-- `stream` and `http` share no variables, and nginx 1.22 reads no PROXY extensions. So the JA4 travels packed into the
-- 128 bits of a PROXY header's IPv6 destination, and the port tells of GREASE. A table in shared memory could hold
-- more, but a flood of connections could push a client's entry out of it.

local library = require("whorl.library")

local VERSIONS = { [0] = "00", "13", "12", "11", "10", "s3", "s2" }
local PORT_OF_GREASE = { [-1] = "4", [1] = "5" }
local GREASE_OF_PORT = { ["4"] = -1, ["5"] = 1 }

local hello = {}

-- 3 bits of version, 1 of SNI, 7 for each count and each ALPN character, and 48 for each hash.
local function pack(ja4)
    local prefix = ja4:sub(4, 4) == "d" and 1 or 0
    for index, version in ipairs(VERSIONS) do
        if version == ja4:sub(2, 3) then prefix = prefix + index * 2 end
    end
    for _, field in ipairs({ tonumber(ja4:sub(5, 6)), tonumber(ja4:sub(7, 8)), ja4:byte(9, 10) }) do
        prefix = prefix * 128 + field
    end
    local digits = ("%08x"):format(prefix) .. ja4:sub(12, 23) .. ja4:sub(25, 36)
    return digits:gsub("....", ":%0"):sub(2)
end

local function unpack_ja4(address)
    local digits = address:gsub(":", "")
    local prefix = tonumber(digits:sub(1, 8), 16)
    local function field(shift) return math.floor(prefix / 2 ^ shift) % 128 end
    return ("t%s%s%02d%02d%c%c_%s_%s"):format(VERSIONS[field(29)], field(28) % 2 == 1 and "d" or "i",
        field(21), field(14), field(7), field(0), digits:sub(9, 20), digits:sub(21))
end

-- For content_by_lua. Answers with the address and port for the PROXY header, or with 204 if there is no JA4.
function hello.answer()
    ngx.req.read_body()
    local ja4, grease = library.fingerprint(ngx.req.get_body_data() or "")
    if not ja4 then return ngx.exit(ngx.HTTP_NO_CONTENT) end
    local packed = pack(ja4) .. " " .. PORT_OF_GREASE[grease]
    ngx.header["Content-Length"] = #packed
    ngx.print(packed)
end

-- The JA4 of the request's connection and its `grease`, or nothing.
function hello.of_request()
    local grease = GREASE_OF_PORT[ngx.var.proxy_protocol_server_port]
    if grease then return unpack_ja4(ngx.var.proxy_protocol_server_addr), grease end
end

return hello
