// With -DLIBRARY, a library whose symbol table takes 6 MB, and with -DDEBUG_BYTES=N that many more bytes of DWARF.
// Otherwise a program that runs in it: `huge_library PATH` goes through `early`, and then stays in `late` for a
// moment, or for good if there is a second argument.

#include <dlfcn.h>
#include <stddef.h>
#include <time.h>

#ifdef LIBRARY

#define TEXT(x) #x
#define TEXT_OF(x) TEXT(x)
#define TEN_TIMES(x) x x x x x x x x x x

__asm__(".text\n.macro filler\n"
        ".type " TEN_TIMES(TEN_TIMES("ab")) "\\@, @function\n"
        TEN_TIMES(TEN_TIMES("ab")) "\\@: ret\n"
        ".size " TEN_TIMES(TEN_TIMES("ab")) "\\@, 1\n"
        ".endm\n.rept 28000\nfiller\n.endr\n");

#ifdef DEBUG_BYTES
__asm__(".pushsection .debug_addr\n.zero " TEXT_OF(DEBUG_BYTES) "\n.popsection\n");
#endif

#ifndef LATE
#define LATE late
#endif

static volatile int sink;

static inline __attribute__((always_inline)) void spin(double seconds) {
    for (const clock_t end = clock() + (clock_t)(seconds * CLOCKS_PER_SEC); clock() < end;)
        for (int i = 0; i < 1000000; ++i) sink += 1;
}

static __attribute__((noipa)) void early(double seconds) {
    spin(seconds);
}

static __attribute__((noipa)) void LATE(double seconds) {
    spin(seconds);
}

void work(int stays) {
    early(stays ? 1 : 0.1);
    LATE(stays ? 1000 : 0.1);
    sink += 1;
}

#else

int main(int argc, char** argv) {
    void* const library = dlopen(argv[1], RTLD_NOW);
    if (library == NULL) return 1;
    ((void (*)(int))dlsym(library, "work"))(argc > 2);
    return 0;
}

#endif
