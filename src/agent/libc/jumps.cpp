// longjmp and its variants. A jump may restore a signal mask, and it ends the calls that it leaves.

#include "agent/libc/next.hpp"
#include "agent/libc/signal_masks.hpp"
#include "agent/libc/signal_stacks.hpp"
#include "agent/services.hpp"
#include "arch/calls.hpp"

namespace mpisample::agent {
namespace {

void prepare_jump(const __jmp_buf_tag* buffer) {
    hooks::jumping_to(arch::stack_pointer_in(buffer));
    if (buffer->__mask_was_saved != 0) hand_mask_to_kernel();
}

}  // namespace

// Labels name them, since <setjmp.h> may redirect the usual names.
#define MPISAMPLE_JUMP(name, target)                                            \
    MPISAMPLE_INTERPOSE void interposed_##name(sigjmp_buf, int) __asm__(#name); \
    void interposed_##name(sigjmp_buf place, int value) {                       \
        prepare_jump(place);                                                    \
        (target)(place, value);                                                 \
    }
MPISAMPLE_JUMP(longjmp, next().longjmp)
MPISAMPLE_JUMP(_longjmp, next()._longjmp)
MPISAMPLE_JUMP(siglongjmp, next().siglongjmp)
// _FORTIFY_SOURCE makes this of longjmp. It aborts a jump down the stack unless the kernel says that it leaves a signal
// stack. The kernel does not know the program's, so there the unchecked jump has to be taken.
MPISAMPLE_JUMP(__longjmp_chk, is_on_programs_signal_stack() ? next().siglongjmp : next().checked_longjmp)
#undef MPISAMPLE_JUMP

}  // namespace mpisample::agent
