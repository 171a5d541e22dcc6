// The agent's own copies of the libc functions that it calls while sampling. A sanitizer would intercept libc's and
// report our memory as the program's races, and libfaketime would move our clock.

#include <sys/syscall.h>

#include "arch/aarch64/frames.inc"

    .text

begin_function memmove
    sub x3, x0, x1
    cmp x3, x2
    b.hs memcpy
1:  subs x2, x2, #1
    ldrb w4, [x1, x2]
    strb w4, [x0, x2]
    b.ne 1b
    ret
end_function memmove

begin_function memcpy
    mov x3, x0
1:  cmp x2, #16
    b.lo 2f
    ldp x4, x5, [x1], #16
    stp x4, x5, [x3], #16
    sub x2, x2, #16
    b 1b
2:  cbz x2, 3f
    ldrb w4, [x1], #1
    strb w4, [x3], #1
    sub x2, x2, #1
    b 2b
3:  ret
end_function memcpy

begin_function memset
    mov x3, x0
    and x1, x1, #0xff
    mov x4, #0x0101010101010101
    mul x1, x1, x4
1:  cmp x2, #16
    b.lo 2f
    stp x1, x1, [x3], #16
    sub x2, x2, #16
    b 1b
2:  cbz x2, 3f
    strb w1, [x3], #1
    sub x2, x2, #1
    b 2b
3:  ret
end_function memset

begin_function memcmp
    mov x3, x0
    mov w0, #0
1:  cbz x2, 2f
    ldrb w0, [x3], #1
    ldrb w4, [x1], #1
    sub x2, x2, #1
    subs w0, w0, w4
    b.eq 1b
2:  ret
end_function memcmp

begin_function strlen
    mov x1, x0
    mov x0, #-1
1:  add x0, x0, #1
    ldrb w2, [x1, x0]
    cbnz w2, 1b
    ret
end_function strlen

begin_function clock_gettime
    load_variable x16, mpisample_vdso_clock
    cbz x16, 1f
    br x16
1:  mov x8, #SYS_clock_gettime
    svc #0
    ret
end_function clock_gettime

    .section .note.GNU-stack, "", @progbits
