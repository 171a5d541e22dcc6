// Macros with which the agent's assembly files define a function that has unwind information.

.macro hidden_function name
    .p2align 4
    .globl \name
    .hidden \name
    .type \name, @function
\name:
.endm

.macro begin_function name
    hidden_function \name
    .cfi_startproc
.endm

.macro begin_exported_function name
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
.endm

.macro end_function name
    .cfi_endproc
    .size \name, . - \name
.endm
