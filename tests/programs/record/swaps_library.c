// Usage: swaps_library FIRST.so SECOND.so
// The second library takes the addresses of the first, and never runs.
#include <dlfcn.h>
#include <unistd.h>

#include "spin.h"

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    dlclose(dlopen(argv[1], RTLD_NOW));
    if (dlopen(argv[2], RTLD_NOW) == NULL) return 1;
    spin(0.1);
    _exit(0);
}
