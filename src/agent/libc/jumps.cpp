// Interposes longjmp and its variants. A jump may restore a saved signal mask, and it ends the traced calls that it
// jumps out of.

#include "agent/process/next.hpp"
#include "agent/process/services.hpp"
#include "agent/sampling/signal_masks.hpp"
#include "agent/sampling/signal_stacks.hpp"
#include "arch/calls.hpp"

namespace mpisample::agent {
namespace {

void prepare_jump(const __jmp_buf_tag* buffer) {
    hooks::jumping_to(arch::stack_pointer_in(buffer));
    if (buffer->__mask_was_saved != 0) hand_mask_to_kernel();
}

}  // namespace

// The symbols are named by asm labels, since <setjmp.h> may redirect the usual names.
#define MPISAMPLE_JUMP(name, target)                                            \
    MPISAMPLE_INTERPOSE void interposed_##name(sigjmp_buf, int) __asm__(#name); \
    void interposed_##name(sigjmp_buf place, int value) {                       \
        prepare_jump(place);                                                    \
        (target)(place, value);                                                 \
    }
MPISAMPLE_JUMP(longjmp, next().longjmp)
MPISAMPLE_JUMP(_longjmp, next()._longjmp)
MPISAMPLE_JUMP(siglongjmp, next().siglongjmp)
// _FORTIFY_SOURCE turns longjmp into this. It aborts on a jump to a lower address, unless sigaltstack says that the
// thread is on its alternate stack. The kernel knows only the agent's alternate stack, so on the program's own the
// check would fail, and the unchecked jump is used.
MPISAMPLE_JUMP(__longjmp_chk, is_on_programs_signal_stack() ? next().siglongjmp : next().checked_longjmp)
#undef MPISAMPLE_JUMP

}  // namespace mpisample::agent
