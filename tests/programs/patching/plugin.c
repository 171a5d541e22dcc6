// A plug-in whose constructor already calls the function that is traced.
static volatile int calls;

__attribute__((noipa)) static void plugin_step(void) {
    ++calls;
}

__attribute__((constructor)) static void plugin_start(void) {
    plugin_step();
}

int plugin_run(void) {
    for (int i = 0; i < 9; ++i) plugin_step();
    return calls;
}
