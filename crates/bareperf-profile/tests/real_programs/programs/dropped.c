/* A large function that the linker drops, so that its DWARF comes to lie over the live code. */
static inline __attribute__((always_inline)) void dropped_inlined(void) {
    __asm__ volatile(".rept 65536\nnop\n.endr");
}
void dropped(void) { dropped_inlined(); }
/* Without live code, the linker would drop all of this file's DWARF too. */
__attribute__((constructor)) void kept(void) { __asm__ volatile(""); }
