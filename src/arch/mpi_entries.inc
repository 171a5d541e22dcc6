// The MPI wrappers' entry points, which agent/mpi/stubs.hpp describes. The CPU's file first defines
//   register_arguments   how many arguments come in registers
//   indirect_target      a macro for what a function that is reached through a pointer begins with
//   enter SYMBOL         a macro that goes to its common entry with the address of that Symbol

    .set c, 0
    .set fortran, 1

// An entry point, and the Symbol that describes it.
.macro entry name, index, function, binding, arguments
    .section .rodata
    .balign 2
1:  .short \index, \function, \binding
    .if \arguments > register_arguments
    .short \arguments - register_arguments
    .else
    .short 0
    .endif
    .asciz "\name"
#ifdef MPISAMPLE_MPI_IMPORT_COUNT
    .section .data.rel.ro, "aw"
    .quad 1b + 8, 2f, mpisample_mpi_targets + 8 * \index  // An agent::Import.
    .text
2:  indirect_target
    enter 1b
#else
    .text
    .globl \name
    .type \name, @function
\name:
    enter 1b
    .size \name, . - \name
#endif
.endm

    .text
begin_function mpisample_mpi_entries_begin
#ifdef MPISAMPLE_MPI_IMPORT_COUNT
    .section .data.rel.ro, "aw"
    .globl mpisample_mpi_imports
    .hidden mpisample_mpi_imports
    .balign 8
mpisample_mpi_imports:
#include "imports.inc"
#else
#include "symbols.inc"
#endif
    .cfi_endproc
hidden_function mpisample_mpi_entries_end
