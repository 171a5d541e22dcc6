// Usage: enters_image COMMAND... Runs it with IMAGE, which is given when this is compiled, as its root.
// Made set-user-id root, it does what Shifter does: it works for a while, and then gives up its privilege for good.
// Linked statically and started in a user namespace, it does what enroot's last helper does.
#define _GNU_SOURCE
#include <stdio.h>
#include <unistd.h>

#include "spin.h"

#ifndef IMAGE
#define IMAGE "image"
#endif

int main(int argc, char** argv) {
    spin(0.1);
    const int has_entered = argc > 1 && chroot(IMAGE) == 0 && chdir("/") == 0;
    if (has_entered && setresuid(getuid(), getuid(), getuid()) == 0) execv(argv[1], argv + 1);
    perror("enters_image");
    return 1;
}
