// Leaves so many pages to the kernel that the end of the process takes long.
#include <stddef.h>
#include <sys/mman.h>

int main(void) {
    const size_t size = (size_t)2 << 30;
    char* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += 4096) memory[at] = 1;
    return 0;
}
