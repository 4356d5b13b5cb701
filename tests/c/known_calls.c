/* Makes 100,000 calls of known sorts on each of four threads, which have the smallest stacks there are. */

#include <malloc.h>
#include <pthread.h>

#include "check.h"

static void *allocate(void *unused) {
    for (int round = 0; round < 10000; round++) {
        void *volatile blocks[5];
        void *aligned = NULL;
        blocks[0] = malloc(3000);
        blocks[0] = realloc(blocks[0], 5000);
        blocks[1] = calloc(100, 100);
        blocks[2] = aligned_alloc(64, 128);
        CHECK(posix_memalign(&aligned, 256, 40) == 0 && (size_t)aligned % 256 == 0);
        blocks[3] = aligned;
        CHECK(((char *)blocks[1])[9999] == 0);
        for (int each = 0; each < 4; each++) free(blocks[each]);
        free(blocks[4] = NULL);
    }
    return unused;
}

int main(void) {
    volatile size_t too_much = SIZE_MAX;
    pthread_t threads[4];
    pthread_attr_t small;
    pthread_attr_init(&small);
    CHECK(pthread_attr_setstacksize(&small, small_stack()) == 0);
    for (int each = 0; each < 4; each++) CHECK(pthread_create(&threads[each], &small, allocate, NULL) == 0);
    for (int each = 0; each < 4; each++) pthread_join(threads[each], NULL);
    free(malloc(32 << 20));
    CHECK(malloc(too_much) == NULL);
    return 0;
}
