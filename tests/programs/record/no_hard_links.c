// A preloadable stand-in for a file system without hard links.
#include <errno.h>
#include <unistd.h>

int link(const char* from, const char* to) {
    (void)from, (void)to;
    errno = EPERM;
    return -1;
}
