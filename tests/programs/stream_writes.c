/* stream_writes MODE: writes for a second to a file opened so. With "wc", glibc takes another way into the kernel. */
#include <stdio.h>
#include <time.h>

int main(int count, char** arguments) {
    static char block[1 << 16];
    FILE* file = fopen("/tmp/written", arguments[count - 1]);
    while (clock() < CLOCKS_PER_SEC) {
        rewind(file);
        for (int i = 0; i < 16; ++i) fwrite(block, sizeof block, 1, file);
    }
    return fclose(file);
}
