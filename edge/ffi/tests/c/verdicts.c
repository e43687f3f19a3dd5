// Scores requests from the JA4 in its argument. Prints a blocked one's verdict as JSON.
#include "check.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static whorl_scorer *scorer;
static whorl_header agent;
static whorl_request plain;

static whorl_verdict *score(whorl_scorer *by, whorl_request request, const char *path) {
    whorl_verdict *verdict;
    request.path = text(path);
    CHECK(whorl_score(by, &request, &verdict) == WHORL_OK && verdict->size == sizeof *verdict);
    return verdict;
}

static whorl_action action(whorl_scorer *by, whorl_request request, const char *path, uint16_t status) {
    whorl_verdict *verdict = score(by, request, path);
    whorl_action action = verdict->action;
    CHECK((verdict->retry_after_seconds > 0) == (action == WHORL_RATE_LIMIT) && verdict->retry_after_seconds <= 600);
    CHECK(whorl_verdict_count_status(verdict, status) == WHORL_OK);
    CHECK(whorl_verdict_count_status(verdict, status) == WHORL_OK);
    whorl_verdict_free(verdict);
    return action;
}

static void *use_half_the_limit(void *clone) {
    for (int sent = 0; sent < 50; sent++) CHECK(action(clone, plain, "/shared", 200) == WHORL_ALLOW);
    whorl_scorer_free(clone);
    return NULL;
}

static void scores_and_header_changes(void) {
    whorl_verdict *verdict = score(scorer, plain, "/");
    CHECK(verdict->action == WHORL_ALLOW && verdict->score == 1 && !verdict->verified_bot && !verdict->json.data);
    CHECK(!verdict->rule.data && is(verdict->attack_class, "clean") && verdict->header_change_count == 2);
    const whorl_header *changes = verdict->header_changes;
    CHECK(!changes[0].value.data && changes[1].name.length == strlen("X-Mark") && is(changes[1].value, "1"));
    whorl_verdict_free(verdict);

    whorl_request request = plain;
    request.headers = &(whorl_header){text("user-agent"), text("acme-monitor \xff\xfe")};
    request.query = text("id=1%27%20UNION%20SELECT%20password%20FROM%20users--");
    verdict = score(scorer, request, "/");
    CHECK(verdict->verified_bot && verdict->attack_score <= 20 && verdict->sqli_score < verdict->xss_score);
    CHECK(is(verdict->flagged_place, "query") && is(verdict->flagged_name, "id"));
    whorl_verdict_free(verdict);

    request.query = text("file=../../../etc/passwd");
    verdict = score(scorer, request, "/");
    CHECK(verdict->traversal_score <= 20 && verdict->template_score > 50);
    whorl_verdict_free(verdict);

    verdict = score(scorer, (whorl_request){.size = sizeof request}, "/");
    CHECK(verdict->score == 0);
    whorl_verdict_free(verdict);
}

static void challenges_and_rate_limits(void) {
    whorl_request solved = plain;
    solved.solved_challenge = 1;
    CHECK(action(scorer, solved, "/checkout", 200) == WHORL_ALLOW);
    solved.size = offsetof(whorl_request, solved_challenge);
    CHECK(action(scorer, solved, "/checkout", 200) == WHORL_CHALLENGE);

    uint16_t statuses[] = {200, 401, 200, 401};
    for (int index = 0; index < 4; index++) CHECK(action(scorer, plain, "/login", statuses[index]) == WHORL_ALLOW);
    CHECK(action(scorer, plain, "/login", 200) == WHORL_RATE_LIMIT);

    pthread_t threads[2];
    for (int index = 0; index < 2; index++) {
        whorl_scorer *clone;
        CHECK(whorl_scorer_clone(scorer, &clone) == WHORL_OK);
        CHECK(!pthread_create(&threads[index], NULL, use_half_the_limit, clone));
    }
    for (int index = 0; index < 2; index++) CHECK(!pthread_join(threads[index], NULL));
    CHECK(action(scorer, plain, "/shared", 200) == WHORL_RATE_LIMIT);
}

static void replies_are_blocks_with_an_answer(void) {
    whorl_verdict *verdict = score(scorer, plain, "/moved");
    CHECK(verdict->action == WHORL_BLOCK && verdict->reply_status == 302 && is(verdict->reply_location, "/new/moved"));
    whorl_verdict_free(verdict);
    verdict = score(scorer, plain, "/prices");
    CHECK(verdict->action == WHORL_BLOCK && verdict->reply_status == 200 && !verdict->reply_location.data);
    CHECK(is(verdict->reply_content_type, "text/plain; charset=utf-8") && is(verdict->reply_body, "None."));
    whorl_verdict_free(verdict);
}

// If one of the library's threads took the signal, that would end the process.
static void signals_stay_with_the_program(void) {
    sigset_t set, before;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    CHECK(!pthread_sigmask(SIG_BLOCK, &set, &before) && !sigismember(&before, SIGUSR1));
    int taken;
    CHECK(!kill(getpid(), SIGUSR1) && !sigwait(&set, &taken));
}

int main(int count, char **arguments) {
    CHECK(count == 2);
    agent = (whorl_header){text("User-Agent"), text("curl/8.5.0")};
    plain = (whorl_request){.size = sizeof plain, .ja4 = text(arguments[1]), .ip = text("192.0.2.1"), .asn = 64500,
                            .country = text("NL"), .host = text("site.test"), .headers = &agent, .header_count = 1};
    whorl_options options = {.size = sizeof options, .snapshot = "snapshots", .rules = "rules.toml",
                             .bots = "bots.toml"};
    CHECK(whorl_scorer_open(&options, &scorer) == WHORL_OK && whorl_scorer_check(scorer) == WHORL_OK);
    scores_and_header_changes();
    challenges_and_rate_limits();
    replies_are_blocks_with_an_answer();
    signals_stay_with_the_program();

    plain.wants_json = 1;
    whorl_verdict *verdict = score(scorer, plain, "/%61dmin");
    whorl_scorer_free(scorer);
    CHECK(verdict->action == WHORL_BLOCK && verdict->withheld == WHORL_ALLOW && is(verdict->rule, "admin"));
    CHECK(verdict->reply_status == 0);
    fwrite(verdict->json.data, 1, verdict->json.length, stdout);
    whorl_verdict_free(verdict);

    options.dry_run = 1;
    CHECK(whorl_scorer_open(&options, &scorer) == WHORL_OK);
    verdict = score(scorer, plain, "/admin");
    CHECK(verdict->action == WHORL_LOG && verdict->withheld == WHORL_BLOCK);
    whorl_verdict_free(verdict);
    whorl_scorer_free(scorer);
}
