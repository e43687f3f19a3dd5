-- The action `lua.ja4` sets `sess.ja4` to the JA4 of a connection's ClientHello (RFC 8446, section 4.1.2).
-- It consumes nothing, and leaves the variable unset if there is no well-formed hello.
-- JA4 is by FoxIO, under the BSD-3-Clause license.

local HANDSHAKE = 22
local CLIENT_HELLO = 1
local SERVER_NAME = 0
local SIGNATURE_ALGORITHMS = 13
local ALPN = 16
local SUPPORTED_VERSIONS = 43
local VERSIONS = {
    [0x0304] = "13", [0x0303] = "12", [0x0302] = "11", [0x0301] = "10", [0x0300] = "s3", [0x0002] = "s2",
}

-- The hello's body, put together from its records. Waits up to `inspect-delay`, or until the buffer is full.
local function receive_hello(channel)
    local offset = 0
    local function take(length)
        local bytes = channel:data(offset, length)
        offset = offset + length
        return bytes and #bytes == length and bytes
    end

    local fragments = {}
    local received = 0
    local needed = nil
    while not needed or received < needed do
        local header = take(1) == string.char(HANDSHAKE) and take(4)
        local length = header and string.unpack(">xxI2", header)
        local fragment = length and length > 0 and take(length)
        if not fragment then return nil end
        fragments[#fragments + 1] = fragment
        received = received + length
        if not needed and received >= 4 then
            local kind, body_length = string.unpack(">BI3", table.concat(fragments))
            if kind ~= CLIENT_HELLO then return nil end
            needed = 4 + body_length
        end
    end
    return table.concat(fragments):sub(5, needed)
end

local function is_grease(code)
    return code & 0x0f0f == 0x0a0a and code >> 8 == code & 0xff
end

local function codes(bytes)
    local list = {}
    for at = 1, #bytes, 2 do
        local code = string.unpack(">I2", bytes, at)
        if not is_grease(code) then list[#list + 1] = code end
    end
    return list
end

local function joined(list)
    local texts = {}
    for index, code in ipairs(list) do texts[index] = ("%04x"):format(code) end
    return table.concat(texts, ",")
end

local function alpn_ends(name)
    if name == "" then return "00" end
    local ends = name:sub(1, 1) .. name:sub(-1)
    if ends:find("^[0-9A-Za-z][0-9A-Za-z]$") then return ends end
    return ("%x%x"):format(name:byte(1) >> 4, name:byte(-1) & 0xf)
end

-- Raises an error if a length runs past its end.
local function fingerprint(hello, converters)
    -- Version, random, session id, ciphers, compression methods. Old clients send no extensions after them.
    local version, _, _, cipher_bytes, _, after = string.unpack(">I2 c32 s1 s2 s1", hello)
    local block = after <= #hello and string.unpack(">s2", hello, after) or ""

    local sni = "i"
    local alpn = ""
    local count = 0
    local extensions = {}
    local algorithms = {}
    local at = 1
    while at <= #block do
        local kind, body
        kind, body, at = string.unpack(">I2 s2", block, at)
        if not is_grease(kind) then
            count = count + 1
            if kind ~= SERVER_NAME and kind ~= ALPN then extensions[#extensions + 1] = kind end
        end
        if kind == SERVER_NAME then
            sni = "d"
        elseif kind == ALPN then
            local names = string.unpack(">s2", body)
            local next_name = 1
            while next_name <= #names do
                alpn, next_name = string.unpack("s1", names, next_name)
                if #alpn ~= 2 or not is_grease(string.unpack(">I2", alpn)) then break end
                alpn = ""
            end
        elseif kind == SIGNATURE_ALGORITHMS then
            algorithms = codes(string.unpack(">s2", body))
        elseif kind == SUPPORTED_VERSIONS then
            local offered = codes(string.unpack("s1", body))
            if #offered > 0 then version = math.max(table.unpack(offered)) end
        end
    end

    local function hash(text)
        if text == "" then return "000000000000" end
        return converters:hex(converters:sha2(text, 256)):sub(1, 12):lower()
    end
    local ciphers = codes(cipher_bytes)
    table.sort(ciphers)
    table.sort(extensions)
    return ("t%s%s%02d%02d%s_%s_%s"):format(
        VERSIONS[version] or "00", sni, math.min(#ciphers, 99), math.min(count, 99), alpn_ends(alpn),
        hash(joined(ciphers)), hash(joined(extensions) .. (#algorithms > 0 and "_" .. joined(algorithms) or "")))
end

core.register_action("ja4", { "tcp-req" }, function(txn)
    local hello = receive_hello(txn.req)
    if not hello then return end
    local well_formed, ja4 = pcall(fingerprint, hello, txn.c)
    if well_formed then txn:set_var("sess.ja4", ja4) end
end)
