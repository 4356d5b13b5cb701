#include "common.h"

#ifndef WORK
#define WORK work
#endif

static APART void WORK(char *pages) { touch_100(pages); }
static APART void middle(void) { WORK(fresh_pages()); STAY; }

int main(int count, char **arguments) {
    middle();
    if (count > 1) pause_for_the_test();
}
