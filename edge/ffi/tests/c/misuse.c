// Gives each function what it cannot use. Prints the messages.
#include "check.h"

#define FAILS(status, call) (CHECK((call) == (status)), puts(whorl_last_error()))
#define REFUSED(call) FAILS(WHORL_BAD_ARGUMENT, call)

int main(int count, char **arguments) {
    CHECK(count == 2 && !*whorl_last_error());
    const uint8_t byte = 22;
    whorl_hello hello = {.size = sizeof hello};
    whorl_hello unsized = {.size = 0};
    REFUSED(whorl_fingerprint(NULL, 1, &hello));
    REFUSED(whorl_fingerprint(&byte, (size_t)-1, &hello));
    REFUSED(whorl_fingerprint(&byte, 1, NULL));
    REFUSED(whorl_fingerprint(&byte, 1, &unsized));
    CHECK(whorl_fingerprint(NULL, 0, &hello) == WHORL_INCOMPLETE);

    whorl_snapshots *snapshots;
    whorl_signals signals = {.size = sizeof signals};
    REFUSED(whorl_snapshots_open(NULL, &snapshots));
    REFUSED(whorl_snapshots_open("snapshots", NULL));
    REFUSED(whorl_snapshots_clone(NULL, &snapshots));
    FAILS(WHORL_BAD_FILE, whorl_snapshots_open("rules.toml", &snapshots));
    CHECK(!snapshots && whorl_snapshots_open("snapshots", &snapshots) == WHORL_OK);
    REFUSED(whorl_snapshots_get(NULL, text(arguments[1]), &signals));
    REFUSED(whorl_snapshots_get(snapshots, text("\xff"), &signals));
    REFUSED(whorl_snapshots_get(snapshots, (whorl_text){NULL, 0}, &signals));
    REFUSED(whorl_snapshots_get(snapshots, text(arguments[1]), NULL));

    whorl_scorer *scorer;
    const size_t sized = sizeof(whorl_options);
    FAILS(WHORL_BAD_FILE, whorl_scorer_open(&(whorl_options){.size = sized, .rules = "missing.toml"}, &scorer));
    FAILS(WHORL_BAD_FILE, whorl_scorer_open(&(whorl_options){.size = sized, .model = "hello"}, &scorer));
    REFUSED(whorl_scorer_open(&(whorl_options){.size = sized, .dns = "\xff"}, &scorer));
    REFUSED(whorl_scorer_open(NULL, NULL));
    REFUSED(whorl_scorer_clone(NULL, &scorer));
    REFUSED(whorl_scorer_check(NULL));
    CHECK(!scorer && whorl_scorer_open(NULL, &scorer) == WHORL_OK);

    whorl_verdict *verdict;
    const size_t size = sizeof(whorl_request);
    const whorl_request good = {.size = size}, bad[] = {
        {.size = 3},
        {.size = size, .ip = text("localhost")},
        {.size = size, .ja4 = text("t13d")},
        {.size = size, .path = {NULL, 5}},
        {.size = size, .header_count = 1},
    };
    for (size_t index = 0; index < sizeof bad / size; index++) REFUSED(whorl_score(scorer, &bad[index], &verdict));
    REFUSED(whorl_score(NULL, &good, &verdict));
    REFUSED(whorl_score(scorer, NULL, &verdict));
    REFUSED(whorl_score(scorer, &good, NULL));
    CHECK(!verdict);
    REFUSED(whorl_verdict_count_status(NULL, 200));
    whorl_verdict_free(NULL);
    whorl_scorer_free(NULL);
    whorl_snapshots_free(NULL);
}
