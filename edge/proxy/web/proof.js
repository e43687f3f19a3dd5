// BLAKE3 of one short block, for the proof of work in proof.rs.

const IV = Int32Array.of(0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19);
const PERMUTATION = [2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8];
const ROUNDS = 7;
/** A seed and a counter. */
const BLOCK_BYTES = 36;
const COUNTER_WORD = 8;
/** The block starts its chunk, ends it, and is the root. */
const FLAGS = 1 | 2 | 8;

/**
 * Returns a function from a counter to the first word of its hash.
 * @param {string} seed 64 hex digits
 */
export function hasher(seed) {
  const bytes = Uint8Array.from(seed.match(/../g) ?? [], (byte) => parseInt(byte, 16));
  const block = Array.from({ length: 16 }, (_, index) => (index < 8 ? new DataView(bytes.buffer).getInt32(4 * index, true) : 0));
  // The block's words in the order in which the rounds take them, and where the counter is among them.
  const words = new Int32Array(16 * ROUNDS);
  const counterAt = new Int32Array(ROUNDS);
  for (let round = 0, order = [...block.keys()]; round < ROUNDS; round++) {
    words.set(order.map((index) => block[index]), 16 * round);
    counterAt[round] = 16 * round + order.indexOf(COUNTER_WORD);
    order = PERMUTATION.map((index) => order[index]);
  }
  return (/** @type {number} */ counter) => {
    for (let round = 0; round < ROUNDS; round++) words[counterAt[round]] = counter;
    return compress(words);
  };
}

/**
 * The state is in variables and each mix is written out, since an array or a call would take several times as long.
 * @param {Int32Array} m
 */
function compress(m) {
  let a0 = IV[0];
  let a1 = IV[1];
  let a2 = IV[2];
  let a3 = IV[3];
  let b0 = IV[4];
  let b1 = IV[5];
  let b2 = IV[6];
  let b3 = IV[7];
  let c0 = IV[0];
  let c1 = IV[1];
  let c2 = IV[2];
  let c3 = IV[3];
  let d0 = 0;
  let d1 = 0;
  let d2 = BLOCK_BYTES;
  let d3 = FLAGS;
  for (let i = 0; i < 16 * ROUNDS; i += 16) {
    // The columns.
    a0 = (a0 + b0 + m[i]) | 0; d0 ^= a0; d0 = (d0 >>> 16) | (d0 << 16);
    c0 = (c0 + d0) | 0; b0 ^= c0; b0 = (b0 >>> 12) | (b0 << 20);
    a0 = (a0 + b0 + m[i + 1]) | 0; d0 ^= a0; d0 = (d0 >>> 8) | (d0 << 24);
    c0 = (c0 + d0) | 0; b0 ^= c0; b0 = (b0 >>> 7) | (b0 << 25);
    a1 = (a1 + b1 + m[i + 2]) | 0; d1 ^= a1; d1 = (d1 >>> 16) | (d1 << 16);
    c1 = (c1 + d1) | 0; b1 ^= c1; b1 = (b1 >>> 12) | (b1 << 20);
    a1 = (a1 + b1 + m[i + 3]) | 0; d1 ^= a1; d1 = (d1 >>> 8) | (d1 << 24);
    c1 = (c1 + d1) | 0; b1 ^= c1; b1 = (b1 >>> 7) | (b1 << 25);
    a2 = (a2 + b2 + m[i + 4]) | 0; d2 ^= a2; d2 = (d2 >>> 16) | (d2 << 16);
    c2 = (c2 + d2) | 0; b2 ^= c2; b2 = (b2 >>> 12) | (b2 << 20);
    a2 = (a2 + b2 + m[i + 5]) | 0; d2 ^= a2; d2 = (d2 >>> 8) | (d2 << 24);
    c2 = (c2 + d2) | 0; b2 ^= c2; b2 = (b2 >>> 7) | (b2 << 25);
    a3 = (a3 + b3 + m[i + 6]) | 0; d3 ^= a3; d3 = (d3 >>> 16) | (d3 << 16);
    c3 = (c3 + d3) | 0; b3 ^= c3; b3 = (b3 >>> 12) | (b3 << 20);
    a3 = (a3 + b3 + m[i + 7]) | 0; d3 ^= a3; d3 = (d3 >>> 8) | (d3 << 24);
    c3 = (c3 + d3) | 0; b3 ^= c3; b3 = (b3 >>> 7) | (b3 << 25);
    // The diagonals.
    a0 = (a0 + b1 + m[i + 8]) | 0; d3 ^= a0; d3 = (d3 >>> 16) | (d3 << 16);
    c2 = (c2 + d3) | 0; b1 ^= c2; b1 = (b1 >>> 12) | (b1 << 20);
    a0 = (a0 + b1 + m[i + 9]) | 0; d3 ^= a0; d3 = (d3 >>> 8) | (d3 << 24);
    c2 = (c2 + d3) | 0; b1 ^= c2; b1 = (b1 >>> 7) | (b1 << 25);
    a1 = (a1 + b2 + m[i + 10]) | 0; d0 ^= a1; d0 = (d0 >>> 16) | (d0 << 16);
    c3 = (c3 + d0) | 0; b2 ^= c3; b2 = (b2 >>> 12) | (b2 << 20);
    a1 = (a1 + b2 + m[i + 11]) | 0; d0 ^= a1; d0 = (d0 >>> 8) | (d0 << 24);
    c3 = (c3 + d0) | 0; b2 ^= c3; b2 = (b2 >>> 7) | (b2 << 25);
    a2 = (a2 + b3 + m[i + 12]) | 0; d1 ^= a2; d1 = (d1 >>> 16) | (d1 << 16);
    c0 = (c0 + d1) | 0; b3 ^= c0; b3 = (b3 >>> 12) | (b3 << 20);
    a2 = (a2 + b3 + m[i + 13]) | 0; d1 ^= a2; d1 = (d1 >>> 8) | (d1 << 24);
    c0 = (c0 + d1) | 0; b3 ^= c0; b3 = (b3 >>> 7) | (b3 << 25);
    a3 = (a3 + b0 + m[i + 14]) | 0; d2 ^= a3; d2 = (d2 >>> 16) | (d2 << 16);
    c1 = (c1 + d2) | 0; b0 ^= c1; b0 = (b0 >>> 12) | (b0 << 20);
    a3 = (a3 + b0 + m[i + 15]) | 0; d2 ^= a3; d2 = (d2 >>> 8) | (d2 << 24);
    c1 = (c1 + d2) | 0; b0 ^= c1; b0 = (b0 >>> 7) | (b0 << 25);
  }
  return a0 ^ c0;
}
