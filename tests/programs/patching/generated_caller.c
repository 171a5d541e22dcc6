// Calls traced_step as a language runtime does: from code of its own making, which knows its frames by their return
// addresses. The argument says where that code lies: in "memory", or in this "file" with no unwind rules.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

// Publishes its stack pointer through the first argument, and calls the second.
__asm__(
    ".text\n"
    "enter_runtime: push %rax\n"
    "    mov %rsp, (%rdi)\n"
    "    call *%rsi\n"
    "after_call: pop %rax\n"
    "    ret\n"
    "end_of_runtime:\n");
extern const char enter_runtime[], after_call[], end_of_runtime[];

static const char** last_frame;
static const char* code = enter_runtime;
static volatile int known_frames;

__attribute__((noipa)) static void traced_walk(void) {
    known_frames += last_frame[-1] == code + (after_call - enter_runtime);
}

__attribute__((noipa)) static void traced_step(void) {
    traced_walk();
    __asm__ volatile("");
}

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    if (strcmp(argv[1], "memory") == 0) {
        void* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        code = memcpy(page, enter_runtime, end_of_runtime - enter_runtime);
    }
    for (int i = 0; i < 100; ++i) ((void (*)(const char***, void (*)(void)))code)(&last_frame, traced_step);
    printf("%d\n", known_frames);
}
