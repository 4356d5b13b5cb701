/* Does what each argument says, in turn. */
#include "common.h"
#include <dlfcn.h>
#include <link.h>

static void *library;
static char *code;
static size_t code_size;

static int find_code(struct dl_phdr_info *object, size_t size, void *unused) {
    if (!strstr(object->dlpi_name, "first.so")) return 0;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; ; part++) {
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_X)) continue;
        size_t start = object->dlpi_addr + part->p_vaddr;
        code = (char *)(start & -getpagesize());
        code_size = start + part->p_memsz - (size_t)code;
        return 1;
    }
}

static void replace_code(const void *bytes, size_t offset, size_t size) {
    if (mmap(code, code_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != code) exit(1);
    memcpy(code + offset, bytes, size);
    __builtin___clear_cache(code, code + code_size);
    if (mprotect(code, code_size, PROT_READ | PROT_EXEC)) exit(1);
}

extern char __start_movable[], __stop_movable[];
__attribute__((section("movable"), used)) static void template(char *pages) { touch_100(pages); }

int main(int count, char **arguments) {
    void (*entry)(void) = 0;
    for (char **word = arguments + 1; *word; word++) {
        if (!strcmp(*word, "call")) entry();
        else if (!strcmp(*word, "pause")) pause_for_the_test();
        else if (!strcmp(*word, "delete")) unlink("first.so");
        else if (!strcmp(*word, "close")) dlclose(library);
        else if (!strcmp(*word, "copy")) {
            size_t size = (code_size + getpagesize() - 1) & -getpagesize();
            replace_code(memcpy(malloc(size), code, size), 0, size);
        } else if (!strcmp(*word, "generate")) {
            size_t offset = (char *)entry - code, size = __stop_movable - __start_movable;
            code_size += size;
            replace_code(__start_movable, offset, size);
            ((void (*)(char *))entry)(fresh_pages());
        } else {
            library = dlopen(*word, RTLD_NOW);
            entry = dlsym(library, "entry");
            dl_iterate_phdr(find_code, 0);
        }
    }
    /* The library's own clean-up may be gone. */
    _exit(0);
}
