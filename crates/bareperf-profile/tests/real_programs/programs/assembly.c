#include "common.h"

/* Touches 100 pages. It has no size, no type and no unwind table. */
void untabled(char *pages);
#ifdef __x86_64__
#define LOOP "mov $100, %ecx; 1: movb $1, (%rdi); add $65536, %rdi; dec %ecx; jnz 1b; ret"
#else
#define LOOP "mov x1, #100; 1: strb wzr, [x0]; add x0, x0, #65536; subs x1, x1, #1; b.ne 1b; ret"
#endif
__asm__(".text; .globl untabled; untabled: " LOOP);

static APART void next_in_the_file(char *pages) { touch_100(pages); }
APART void caller(void) { untabled(fresh_pages()); next_in_the_file(fresh_pages()); STAY; }
int main(void) { caller(); }
