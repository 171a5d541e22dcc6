// Usage: unloads_unseen iconv | unloads_unseen plain|deep FIRST.so SECOND.so
// Works in libraries that are then unloaded without a call of the dlclose that a preloaded library could wrap.
#include <dlfcn.h>
#include <iconv.h>

#include "copy_rings.h"

static int binding;
static int (*own_dlclose)(void*);

static void work_in(const char* path) {
    void* library = dlopen(path, RTLD_NOW | binding);
    ((void (*)(double))dlsym(library, "plugin_work"))(0.001);
    own_dlclose(library);
}
OWN_FRAME void in_first(const char* path) {
    work_in(path);
}
OWN_FRAME void in_second(const char* path) {
    work_in(path);
}

OWN_FRAME void convert(const char* charset) {
    static char text[1 << 16], converted[1 << 18];
    char *from = text, *to = converted;
    size_t left = sizeof text, room = sizeof converted;
    iconv_t converter = iconv_open("UTF-8", charset);
    iconv(converter, &from, &left, &to, &room);
    iconv_close(converter);
}

int main(int argc, char** argv) {
    const char* charsets[] = {"ISO-8859-2", "ISO-8859-5", "KOI8-R", "CP1251", "CP1252", "ISO-8859-15"};
    own_dlclose = (int (*)(void*))dlsym(dlopen("libc.so.6", RTLD_NOW), "dlclose");
    binding = argc > 1 && strcmp(argv[1], "deep") == 0 ? RTLD_DEEPBIND : 0;
    await_copies();
    for (int turn = 0; turn < 300; ++turn) {
        if (argc == 4) {
            in_first(argv[2]);
            in_second(argv[3]);
        } else {
            for (size_t i = 0; i < sizeof charsets / sizeof *charsets; ++i) convert(charsets[i]);
        }
    }
    return 0;
}
