/* What compiled code expects of a C library. These go into the counters' object as private copies, so
 * that it links into a program that has none. */

#include <stddef.h>

/* Keeps the compiler from turning a loop back into a call of the function that it is in. */
#define OPAQUE(value) __asm__("" : "+r"(value))

void *memmove(void *destination, const void *source, size_t length) {
    unsigned char *to = destination;
    const unsigned char *from = source;
    size_t done = 0;
    if (to > from && to < from + length) {
        while (length--) {
            OPAQUE(length);
            to[length] = from[length];
        }
        return destination;
    }
    for (; length - done >= 16; done += 16) {
        unsigned char piece[16];
        OPAQUE(done);
        __builtin_memcpy(piece, from + done, 16);
        __builtin_memcpy(to + done, piece, 16);
    }
    for (; done < length; done++) {
        OPAQUE(done);
        to[done] = from[done];
    }
    return destination;
}

void *memcpy(void *destination, const void *source, size_t length) {
    return memmove(destination, source, length);
}

void *memset(void *destination, int byte, size_t length) {
    unsigned char *to = destination;
    while (length--) {
        OPAQUE(length);
        to[length] = (unsigned char)byte;
    }
    return destination;
}

int memcmp(const void *left, const void *right, size_t length) {
    const unsigned char *a = left, *b = right;
    for (; length != 0; length--, a++, b++) {
        if (*a != *b) return *a - *b;
    }
    return 0;
}

int bcmp(const void *left, const void *right, size_t length) {
    return memcmp(left, right, length);
}

size_t strlen(const char *text) {
    size_t length = 0;
    while (text[length] != 0) {
        OPAQUE(length);
        length++;
    }
    return length;
}

/* On aarch64 the compiler's atomics ask this which instructions there are. With 0 they use the oldest. */
unsigned long getauxval(unsigned long type) {
    (void)type;
    return 0;
}
