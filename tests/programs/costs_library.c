/* A library whose work has no name once it is stripped. */
__attribute__((noipa)) static void butterfly(void) {
    for (volatile int i = 0; i < 1000000; ++i) continue;
}

void transform(void) {
    for (int i = 0; i < 300; ++i) butterfly();
}
