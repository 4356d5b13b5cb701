#include <time.h>

void before(void), tiny(void), after(void);

int main(int count, char **arguments) {
    struct timespec now;
    before();
    while (clock() < CLOCKS_PER_SEC / 4)
        for (int call = 0; call < 100000; call++)
            if (count > 1) clock_gettime(CLOCK_MONOTONIC, &now); else tiny();
    after();
}
