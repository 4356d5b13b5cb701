/* A preloaded library that only passes malloc and free on: the floor for ours. */

#include <dlfcn.h>
#include <stddef.h>

static void *(*next_malloc)(size_t);
static void (*next_free)(void *);

__attribute__((constructor)) static void look_up(void) {
    next_malloc = dlsym(RTLD_NEXT, "malloc");
    next_free = dlsym(RTLD_NEXT, "free");
}

void *malloc(size_t size) {
    return next_malloc(size);
}

void free(void *block) {
    next_free(block);
}
