// Carries a ClientHello from `stream` to libwhorl, and its fingerprint on to `http`; hello.lua is the other end.

const HANDSHAKE = 22;
const RECORD_HEADER_BYTES = 5;
const MESSAGE_HEADER_BYTES = 4;
// Each read brings a copy of all the bytes so far, and njs frees nothing until the connection ends.
const MAX_COPIED_BYTES = 1 << 20;

// Whether the records hold all of the first handshake message, or can never hold one. The library judges the rest.
function isSettled(wire) {
    let at = 0;
    let received = 0;
    let messageLength = 0;
    while (at + RECORD_HEADER_BYTES <= wire.length && wire[at] === HANDSHAKE) {
        const start = at + RECORD_HEADER_BYTES;
        const length = wire.readUInt16BE(at + 3);
        if (length === 0) return true;
        if (start + length > wire.length) return false;
        // The message's length is in its bytes 1 to 3, which may lie in several records.
        for (let index = Math.max(received, 1); index < Math.min(received + length, MESSAGE_HEADER_BYTES); index++) {
            messageLength = messageLength * 256 + wire[start + index - received];
        }
        at = start + length;
        received += length;
        if (received >= MESSAGE_HEADER_BYTES + messageLength) return true;
    }
    return at < wire.length && wire[at] !== HANDSHAKE;
}

async function ask(session, wire) {
    try {
        const reply = await ngx.fetch(session.variables.whorl_fingerprinter, { method: 'POST', body: wire });
        if (reply.status === 200) session.variables.whorl_packed = await reply.text();
    } catch (error) {
        session.error(`whorl: no JA4: ${error.message}`);
    }
    session.done();
}

// For js_preread.
function read(session) {
    let copied = 0;
    session.on('upstream', function (wire) {
        copied += wire.length;
        if (isSettled(wire)) {
            session.off('upstream');
            ask(session, wire);
        } else if (copied > MAX_COPIED_BYTES) {
            // To let it in would give anyone a way to shed their JA4.
            session.deny();
        }
    });
}

// For js_filter. Sends a PROXY header before the client's first bytes, and then steps aside.
function announce(session) {
    const from = session.variables;
    const to = (from.whorl_packed || `:: ${from.server_port}`).split(' ');
    // nginx reads each address on its own, so an IPv4 client keeps its spelling in a TCP6 header.
    const header = Buffer.from(`PROXY TCP6 ${from.remote_addr} ${to[0]} ${from.remote_port} ${to[1]}\r\n`);
    session.on('upstream', function (bytes, flags) {
        session.send(Buffer.concat([header, bytes]), { last: flags.last, flush: true });
        session.off('upstream');
    });
}

export default { read, announce };
