// Computes the JA4 of a ClientHello (RFC 8446, section 4.1.2) in `stream`, and hands it to `http`.
// JA4 is by FoxIO, under the BSD-3-Clause license.
//
// The two share no variables, and nginx 1.22 reads no PROXY extensions. So the JA4 travels in a PROXY header,
// packed into the 128 bits of an IPv6 destination address.

import crypto from 'crypto';

const HANDSHAKE = 22;
const CLIENT_HELLO = 1;
const SERVER_NAME = 0;
const SIGNATURE_ALGORITHMS = 13;
const ALPN = 16;
const SUPPORTED_VERSIONS = 43;
const VERSION_CODES = [0x0304, 0x0303, 0x0302, 0x0301, 0x0300, 0x0002];
const VERSION_NAMES = ['00', '13', '12', '11', '10', 's3', 's2'];

// njs frees nothing until the connection ends, so both bound its memory.
const MAX_BYTES = 16384;
const MAX_READS = 1024;
// The destination port that marks the destination address as a JA4.
const MARK = '4';

// Reads big-endian numbers and length-prefixed vectors, and throws past the end.
function Cursor(bytes) {
    this.bytes = bytes;
    this.at = 0;
}

Cursor.prototype.more = function () {
    return this.at < this.bytes.length;
};

Cursor.prototype.take = function (length) {
    if (this.at + length > this.bytes.length) throw new RangeError('a length runs past its end');
    this.at += length;
    return this.bytes.slice(this.at - length, this.at);
};

Cursor.prototype.number = function (width) {
    this.at += width;
    return this.bytes.readUIntBE(this.at - width, width);
};

Cursor.prototype.vector = function (width) {
    return new Cursor(this.take(this.number(width)));
};

Cursor.prototype.codes = function () {
    const codes = [];
    while (this.more()) codes.push(this.number(2));
    return codes.filter(code => !isGrease(code));
};

function isGrease(code) {
    return (code & 0x0f0f) === 0x0a0a && code >> 8 === (code & 0xff);
}

// Returns a function that takes the next bytes and gives the hello's body once it is whole. It throws if there is none.
function helloReader() {
    const wire = Buffer.alloc(MAX_BYTES);
    const fragments = [];
    let filled = 0;
    let at = 0;
    let received = 0;
    let needed = Infinity;
    return function (bytes) {
        filled += bytes.copy(wire, filled);
        while (at < filled) {
            if (wire[at] !== HANDSHAKE) throw new Error('not a TLS handshake');
            if (at + 5 > filled) break;
            const length = wire.readUInt16BE(at + 3);
            if (length === 0) throw new Error('an empty record');
            if (at + 5 + length > filled) break;
            fragments.push(wire.slice(at + 5, at + 5 + length));
            at += 5 + length;
            received += length;
            if (needed === Infinity && received >= 4) {
                const start = Buffer.concat(fragments, 4);
                if (start[0] !== CLIENT_HELLO) throw new Error('not a ClientHello');
                needed = 4 + start.readUIntBE(1, 3);
            }
            if (received >= needed) return Buffer.concat(fragments, needed).slice(4);
        }
        if (filled === MAX_BYTES) throw new Error(`a hello of over ${MAX_BYTES} bytes`);
        return null;
    };
}

function parse(body) {
    const cursor = new Cursor(body);
    const hello = { version: cursor.number(2), extensions: [], algorithms: [], alpn: Buffer.alloc(0) };
    cursor.take(32); // random
    cursor.vector(1); // session id
    hello.ciphers = cursor.vector(2).codes();
    cursor.vector(1); // compression methods
    // Old clients send no extensions.
    const block = cursor.more() ? cursor.vector(2) : cursor;
    while (block.more()) {
        const kind = block.number(2);
        const extension = block.vector(2);
        if (!isGrease(kind)) hello.extensions.push(kind);
        if (kind === ALPN) {
            const names = extension.vector(2);
            while (names.more()) {
                const name = names.vector(1).bytes;
                if (name.length === 2 && isGrease(name.readUInt16BE(0))) continue;
                hello.alpn = name;
                break;
            }
        } else if (kind === SIGNATURE_ALGORITHMS) {
            hello.algorithms = extension.vector(2).codes();
        } else if (kind === SUPPORTED_VERSIONS) {
            const offered = extension.vector(1).codes();
            if (offered.length > 0) hello.version = Math.max.apply(null, offered);
        }
    }
    return hello;
}

function alpnEnds(name) {
    if (name.length === 0) return '00';
    const first = name[0];
    const last = name[name.length - 1];
    const ends = String.fromCharCode(first, last);
    return /^[0-9A-Za-z]{2}$/.test(ends) ? ends : (first >> 4).toString(16) + (last & 0xf).toString(16);
}

function hex(codes) {
    return codes.map(code => code.toString(16).padStart(4, '0'));
}

function hash(text) {
    return text === '' ? '000000000000' : crypto.createHash('sha256').update(text).digest('hex').slice(0, 12);
}

// 3 bits of version, 1 of SNI, 7 for each count and each ALPN character, and 48 for each hash.
function pack(hello) {
    const alpn = alpnEnds(hello.alpn);
    const prefix = [
        (VERSION_CODES.indexOf(hello.version) + 1) * 2 + (hello.extensions.includes(SERVER_NAME) ? 1 : 0),
        Math.min(hello.ciphers.length, 99),
        Math.min(hello.extensions.length, 99),
        alpn.charCodeAt(0),
        alpn.charCodeAt(1),
    ].reduce((bits, field) => bits * 128 + field);
    const extensions = hex(hello.extensions.filter(kind => kind !== SERVER_NAME && kind !== ALPN)).sort().join();
    const algorithms = hello.algorithms.length > 0 ? '_' + hex(hello.algorithms).join() : '';
    const hashes = hash(hex(hello.ciphers).sort().join()) + hash(extensions + algorithms);
    return (prefix.toString(16).padStart(8, '0') + hashes).match(/.{4}/g).join(':');
}

function unpack(address) {
    const digits = address.split(':').join('');
    const prefix = parseInt(digits.slice(0, 8), 16);
    const field = shift => (prefix >>> shift) & 0x7f;
    const count = shift => String(field(shift)).padStart(2, '0');
    return 't' + VERSION_NAMES[prefix >>> 29] + (field(28) & 1 ? 'd' : 'i') + count(21) + count(14)
        + String.fromCharCode(field(7), field(0)) + '_' + digits.slice(8, 20) + '_' + digits.slice(20);
}

// nginx reads each address on its own, so an IPv4 client keeps its spelling in a TCP6 header.
function proxyHeader(session, packed) {
    const from = session.variables;
    return `PROXY TCP6 ${from.remote_addr} ${packed || '::'} ${from.remote_port} ${packed ? MARK : from.server_port}\r\n`;
}

// For js_filter. Holds the client's first bytes back, sends them after a PROXY header, and then steps aside.
function announce(session) {
    const read = helloReader();
    const held = [];
    session.on('upstream', function (bytes, flags) {
        held.push(Buffer.from(bytes));
        let packed = null;
        try {
            const body = read(bytes);
            if (body) packed = pack(parse(body));
            else if (!flags.last && held.length < MAX_READS) return;
        } catch (error) {
            session.log(`no JA4: ${error.message}`);
        }
        held.unshift(Buffer.from(proxyHeader(session, packed)));
        session.send(Buffer.concat(held), { last: flags.last, flush: true });
        session.off('upstream');
    });
}

// For js_set. The JA4 of the request's connection, or an empty string.
function fingerprint(request) {
    const variables = request.variables;
    return variables.proxy_protocol_server_port === MARK ? unpack(variables.proxy_protocol_server_addr) : '';
}

export default { announce, fingerprint };
