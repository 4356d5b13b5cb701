/* Works for a second or so in some calls deep. It prints how many milliseconds that took, and when it ended. */

#include <stdio.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

__attribute__((noipa)) static unsigned long descend(unsigned depth, unsigned long seed) {
    for (int step = 0; step < 40; step++) seed = seed * 6364136223846793005UL + 1442695040888963407UL;
    return depth == 0 ? seed : descend(depth - 1, seed) ^ descend(depth - 1, ~seed);
}

int main(void) {
    double begin = now();
    volatile unsigned long result = descend(23, 1);
    double end = now();
    (void)result;
    printf("%f %f", end - begin, end);
    return 0;
}
