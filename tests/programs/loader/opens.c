/* Runs the main() of the plug-in `asks`, which only this program's own search path leads to. */
#include <dlfcn.h>
#include <stddef.h>

int main(void) {
    void* plugin = dlopen("asks", RTLD_LAZY | RTLD_LOCAL);
    return plugin == NULL ? 1 : ((int (*)(void))dlsym(plugin, "main"))();
}
