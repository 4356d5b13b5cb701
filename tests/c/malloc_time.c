/* Prints the median nanoseconds of a malloc and a free of a small block. */

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 101, PAIRS = 20000 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int in_order(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

int main(void) {
    double rounds[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double begin = now();
        for (int pair = 0; pair < PAIRS; pair++) {
            void *volatile block = malloc(64);
            free(block);
        }
        rounds[round] = (now() - begin) / PAIRS;
    }
    qsort(rounds, ROUNDS, sizeof *rounds, in_order);
    printf("%f", rounds[ROUNDS / 2]);
    return 0;
}
