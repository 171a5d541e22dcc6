// The MPI wrappers' entry points. agent/mpi/stubs.hpp describes these functions. A Result comes back in x0 and x1,
// and MPI_Wtime's double in d0.

#include "arch/aarch64/frames.inc"

    .set register_arguments, 8

.macro indirect_target
.endm

.macro enter symbol
    load_address x17, \symbol
    b common_entry
.endm

#include "arch/mpi_entries.inc"

common_entry:
    .cfi_startproc
    ldrh w9, [x17]
    load_address x16, mpisample_mpi_direct_entries
    add x16, x16, x9, lsl #3
    ldar x16, [x16]
    cbz x16, 1f
    br x16
1:  // Lays the arguments out as one array: eight from registers, and up to eight from the caller's stack.
    open_frame 144, 128
    eight_arguments stp, sp
    add x2, sp, #144
    add x1, sp, #64
    ldrh w9, [x17, #6]
    cbz w9, 3f
2:  subs x9, x9, #1
    ldr x10, [x2, x9, lsl #3]
    str x10, [x1, x9, lsl #3]
    b.ne 2b
3:  mov x0, sp
    mov x1, x17
    mov x3, x30
    bl mpisample_mpi_dispatch
    fmov d0, x1
    close_frame 144, 128
    ret
    .cfi_endproc

.macro invoker name, count, personality
begin_function \name
    .ifnb \personality
    .cfi_personality 0x1b, \personality  // DW_EH_PE_pcrel | DW_EH_PE_sdata4
    .endif
    open_frame 80, 64
    mov x16, x0
    mov x9, x1
    .if \count > 8
    eight_arguments ldp, x9, 64
    eight_arguments stp, sp
    ldr x7, [x9, #56]
    .endif
    ldp x0, x1, [x9]
    ldp x2, x3, [x9, #16]
    ldp x4, x5, [x9, #32]
    ldr x6, [x9, #48]
    blr x16
    fmov x1, d0
    close_frame 80, 64
    ret
end_function \name
.endm

invoker mpisample_mpi_invoke, 16
#ifndef MPISAMPLE_MPI_IMPORT_COUNT
invoker mpisample_mpi_invoke_outermost, 16, mpisample_mpi_personality
invoker mpisample_mpi_invoke_outermost_with_few, 7, mpisample_mpi_personality
#endif

    .section .note.GNU-stack, "", @progbits
