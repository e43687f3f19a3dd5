#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "whorl.h"

#define CHECK(claim) \
    ((claim) ? (void)0 : (fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #claim, whorl_last_error()), exit(1)))

static inline whorl_text text(const char *string) {
    return (whorl_text){string, strlen(string)};
}

static inline int is(whorl_text found, const char *expected) {
    return found.data && found.length == strlen(expected) && !memcmp(found.data, expected, found.length);
}
