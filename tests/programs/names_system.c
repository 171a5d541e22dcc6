// Spends its time in the vDSO, in a PLT stub and in the kernel. It must be linked without PIE and with lazy binding.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static void* volatile* slot;
static void* target;

static int before(clock_t end) {
    return clock() < end;
}

static void leave_stub(int number) {
    (void)number;
    *slot = target;
}

// Some processors all but never take an interrupt on a stub's one jump, so the stub is made to jump to itself.
static void stay_in_stub(void) {
    long (*volatile stub)(long) = labs;  // In a program that is not PIE, this is the address of the stub.
    stub(0);
    target = dlsym(RTLD_NEXT, "labs");
    const ElfW(Dyn)* entry = _DYNAMIC;
    while (entry->d_tag != DT_PLTGOT) ++entry;
    for (slot = (void**)entry->d_un.d_ptr; *slot != target;) ++slot;
    *slot = (void*)stub;
    if (signal(SIGVTALRM, leave_stub) == SIG_ERR) exit(1);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 200000}, NULL);
    stub(0);
}

int main(void) {
    static char block[1 << 20];
    const int zeros = open("/dev/zero", O_RDONLY);
    struct timespec now;
    while (before(CLOCKS_PER_SEC / 10))
        for (int i = 0; i < 10000; ++i) clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    stay_in_stub();
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 10; before(end);)
        if (read(zeros, block, sizeof block) < 0) return 1;
    return 0;
}
