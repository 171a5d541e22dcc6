/* Exports what an interpreter does, with VERSION and perhaps one more function, MARK. Link with -rdynamic. */
#include <time.h>

#ifndef VERSION
#define VERSION 0x030c00f0
#endif

const unsigned long Py_Version = VERSION;
char _PyRuntime[4096], PyCode_Type[512];
static volatile long sink;

void PyEval_EvalFrameEx(void) {}
#ifdef MARK
void MARK(void) {}
#endif

__attribute__((noinline)) void _PyEval_EvalFrameDefault(void) {
    while (clock() < CLOCKS_PER_SEC / 10)
        for (int i = 0; i < 100000; i++) sink++;
}

int main(void) {
    /* Pointers that lead nowhere, for a reader that takes this for a Python it knows. */
    for (unsigned i = 0; i < sizeof _PyRuntime; i++) _PyRuntime[i] = i % 8 < 5 ? 0x18 : 0;
    _PyEval_EvalFrameDefault();
    return 0;
}
