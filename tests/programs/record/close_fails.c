// A preloadable stand-in for an NFS quota: closing a written file fails if its path holds $CLOSE_FAILS.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int close(int fd) {
    char link[32], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    const int fails = readlink(link, path, sizeof path - 1) > 0 && strstr(path, getenv("CLOSE_FAILS")) != NULL &&
                      (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
    const int result = (int)syscall(SYS_close, fd);
    if (!fails) return result;
    errno = EDQUOT;
    return -1;
}
