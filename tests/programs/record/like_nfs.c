// A preloadable stand-in for NFS: every file system claims to be one, unless $LOCAL_FILE_SYSTEM is set.
// Each fdatasync adds a line to the file $PUSHES, takes $PUSH_SECONDS, and fails if $PUSH_FAILS is set.
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

int fstatfs(int fd, struct statfs* status) {
    const int result = (int)syscall(SYS_fstatfs, fd, status);
    status->f_type = getenv("LOCAL_FILE_SYSTEM") != NULL ? TMPFS_MAGIC : NFS_SUPER_MAGIC;
    return result;
}

int fdatasync(int fd) {
    if (getenv("PUSHES") != NULL) {
        const int log = open(getenv("PUSHES"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
        dprintf(log, "%ld\n", (long)lseek(fd, 0, SEEK_CUR));
        close(log);
    }
    if (getenv("PUSH_SECONDS") != NULL) sleep((unsigned)strtoul(getenv("PUSH_SECONDS"), NULL, 10));
    if (getenv("PUSH_FAILS") == NULL) return 0;
    errno = EDQUOT;
    return -1;
}
