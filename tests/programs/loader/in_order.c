/* Does what its arguments say, in pairs: `local LIBRARY`, `global LIBRARY`, `call NUMBER` and `close NUMBER`. A number
 * counts the libraries from 0, and a call runs that one's main(). */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char** arguments) {
    void* libraries[8] = {NULL};
    int (*mains[8])(void) = {NULL};
    for (int i = 1, opened = 0; i + 1 < count; i += 2) {
        const char* step = arguments[i];
        const long number = strtol(arguments[i + 1], NULL, 10);
        if (strcmp(step, "call") == 0) {
            if (mains[number] == NULL) return 1;
            mains[number]();
        } else if (strcmp(step, "close") == 0) {
            dlclose(libraries[number]);
        } else {
            libraries[opened] = dlopen(arguments[i + 1], RTLD_LAZY | (step[0] == 'g' ? RTLD_GLOBAL : RTLD_LOCAL));
            if (libraries[opened] == NULL) return 1;
            mains[opened] = (int (*)(void))dlsym(libraries[opened], "main");
            ++opened;
        }
    }
    return 0;
}
