// From a hello's bytes to its signals. Prints its JA4, JA3 and GREASE.
#include "check.h"

int main(void) {
    uint8_t wire[4096];
    size_t length = fread(wire, 1, sizeof wire, fopen("hello", "rb"));
    whorl_hello hello = {.size = sizeof hello};
    for (size_t part = 0; part < length; part++) CHECK(whorl_fingerprint(wire, part, &hello) == WHORL_INCOMPLETE);
    CHECK(whorl_fingerprint((const uint8_t *)"G", 1, &hello) == WHORL_MALFORMED);
    CHECK(whorl_fingerprint(wire, length, &hello) == WHORL_OK);
    printf("%s %s %d\n", hello.ja4, hello.ja3, hello.grease);

    whorl_snapshots *first, *snapshots;
    whorl_signals signals = {.size = sizeof signals};
    CHECK(whorl_snapshots_open("not-yet", &first) == WHORL_OK);
    CHECK(whorl_snapshots_get(first, text(hello.ja4), &signals) == WHORL_NO_SNAPSHOT);
    whorl_snapshots_free(first);

    CHECK(whorl_snapshots_open("snapshots", &first) == WHORL_OK);
    CHECK(whorl_snapshots_clone(first, &snapshots) == WHORL_OK);
    whorl_snapshots_free(first);
    CHECK(whorl_snapshots_get(snapshots, text("t13d1516h2_000000000001_000000000002"), &signals) == WHORL_NOT_FOUND);
    CHECK(whorl_snapshots_get(snapshots, text(hello.ja4), &signals) == WHORL_OK);
    CHECK(signals.age_ms >= 5000 && signals.age_ms < 600000);
    CHECK(signals.reqs_1h == 1234 && signals.ips_1h == 56 && signals.uas_1h == 7 && signals.paths_1h == -1);
    CHECK(signals.h2h3_ratio_1h == 0.125 && signals.browser_ratio_1h == 0.25 && signals.cache_ratio_1h == 0.375);
    CHECK(signals.heuristic_ratio_1h == 0.5 && signals.post_ratio_1h == 0.625 && signals.error_ratio_1h == -1);
    CHECK(signals.reqs_rank_1h == 1 && signals.paths_rank_1h == -1);

    // Programs from an older and from a newer header.
    whorl_signals older = {.size = offsetof(whorl_signals, ips_1h), .ips_1h = 99};
    CHECK(whorl_snapshots_get(snapshots, text(hello.ja4), &older) == WHORL_OK);
    CHECK(older.reqs_1h == 1234 && older.ips_1h == 99);
    struct { whorl_signals known; int64_t added; } newer = {{.size = sizeof newer}, 99};
    CHECK(whorl_snapshots_get(snapshots, text(hello.ja4), &newer.known) == WHORL_OK);
    CHECK(newer.known.size == sizeof newer && newer.known.reqs_1h == 1234 && newer.added == 99);
    whorl_snapshots_free(snapshots);
}
