// The proof of work as a well-equipped swarm would do it: BLAKE3 of one 36-byte block, eight counters at a time.

#include <stdint.h>

#define LANES 8
typedef uint32_t words __attribute__((vector_size(4 * LANES)));

static const uint32_t IV[8] = {0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0xA54FF53A,
                               0x510E527F, 0x9B05688C, 0x1F83D9AB, 0x5BE0CD19};
static const int PERMUTATION[16] = {2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8};
static const uint32_t BLOCK_BYTES = 36;
// The block starts its chunk, ends it, and is the root.
static const uint32_t FLAGS = 1 | 2 | 8;

#define ROTATE(value, bits) ((value) >> (bits) | (value) << (32 - (bits)))

static inline void mix(words *state, int a, int b, int c, int d, const words *pair) {
    state[a] += state[b] + pair[0];
    state[d] = ROTATE(state[d] ^ state[a], 16);
    state[c] += state[d];
    state[b] = ROTATE(state[b] ^ state[c], 12);
    state[a] += state[b] + pair[1];
    state[d] = ROTATE(state[d] ^ state[a], 8);
    state[c] += state[d];
    state[b] = ROTATE(state[b] ^ state[c], 7);
}

// Gives the first word of the hash for each of the counters from `first` on.
static inline void hash(const uint32_t seed[8], uint32_t first, words *result) {
    words state[16] = {0};
    words block[16] = {0};
    for (int i = 0; i < 8; i++) {
        state[i] += IV[i];
        block[i] += seed[i];
    }
    for (int i = 0; i < 4; i++) state[8 + i] += IV[i];
    state[14] += BLOCK_BYTES;
    state[15] += FLAGS;
    block[8] = (words){0, 1, 2, 3, 4, 5, 6, 7} + first;

#pragma GCC unroll 7
    for (int round = 0; round < 7; round++) {
        mix(state, 0, 4, 8, 12, block);
        mix(state, 1, 5, 9, 13, block + 2);
        mix(state, 2, 6, 10, 14, block + 4);
        mix(state, 3, 7, 11, 15, block + 6);
        mix(state, 0, 5, 10, 15, block + 8);
        mix(state, 1, 6, 11, 12, block + 10);
        mix(state, 2, 7, 8, 13, block + 12);
        mix(state, 3, 4, 9, 14, block + 14);
        words permuted[16];
        for (int i = 0; i < 16; i++) permuted[i] = block[PERMUTATION[i]];
        for (int i = 0; i < 16; i++) block[i] = permuted[i];
    }
    *result = state[0] ^ state[8];
}

// Fills `counters`, and says how many it found: `count`, unless it gave up.
int solve(const uint32_t seed[8], int bits, int count, uint32_t *counters) {
    const uint64_t limit = UINT64_C(1) << (32 - bits);
    const uint32_t give_up_at = UINT32_C(1) << 28;
    int found = 0;
    for (uint32_t first = 0; first < give_up_at && found < count; first += LANES) {
        words hashes;
        hash(seed, first, &hashes);
        for (int lane = 0; lane < LANES && found < count; lane++) {
            if (hashes[lane] < limit) counters[found++] = first + lane;
        }
    }
    return found;
}
