// A preloadable stand-in for a file system that does not answer: mkdir below "stalled" never returns.
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int mkdir(const char* path, mode_t mode) {
    while (strncmp(path, "stalled", strlen("stalled")) == 0) pause();
    return mkdirat(AT_FDCWD, path, mode);
}
