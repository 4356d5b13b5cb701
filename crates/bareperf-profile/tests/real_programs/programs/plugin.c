#include "common.h"

static APART void WORK(char *pages) { touch_100(pages); }
void entry(void) { WORK(fresh_pages()); STAY; }
