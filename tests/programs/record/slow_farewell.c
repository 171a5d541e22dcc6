// Linked into plugin.c, this works on after __cxa_finalize, for long enough to be sampled by copies.
void plugin_work(double seconds);

__attribute__((destructor(101))) static void slow_farewell(void) {
    plugin_work(1.7);
}
