// Opens and closes a plug-in three times. Only this program's RUNPATH leads to it.
// With an argument, it first kills its parent.
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

// A tail call, so dlopen sees this function's return address.
__attribute__((noipa)) void* host_open(const char* name) {
    return dlopen(name, RTLD_NOW);
}

int main(int argc, char** argv) {
    (void)argv;
    if (argc > 1) {
        prctl(PR_SET_PDEATHSIG, 0);
        kill(getppid(), SIGKILL);
    }
    for (int i = 0; i < 3; ++i) {
        void* plugin = host_open("plugin");
        if (plugin == NULL) return puts(dlerror());
        printf("%d\n", ((int (*)(void))dlsym(plugin, "plugin_run"))());
        dlclose(plugin);
    }
}
