#pragma once

#include <cstdint>
#include <span>

namespace mpisample::arch {

/// What the instructions themselves prove about code that has no unwind information.
struct BareCode {
    enum class Kind : std::uint8_t {
        unknown,
        returns,        ///< CFA = sp + cfa_offset, and no callee-saved register has changed.
        has_pushed,     ///< As `returns`, but callee_saved[frame_pointer_index] lies just below the return address.
        after_clone,    ///< As `returns` in the parent. The new thread has no caller.
        context_start,  ///< Where makecontext() points the return address of a context's function.
        signal_return,  ///< Where a handler returns to. All registers lie in their order, from sp + cfa_offset on.
    };
    Kind kind = Kind::unknown;
    std::int32_t cfa_offset = 0;
};

/// Knows the stubs that toolchains and glibc leave undescribed: PLTs, _init, _fini, GCC's start files, clone and
/// __start_context. `position` is that of the next instruction to run.
BareCode read_bare_code(std::span<const std::uint8_t> code, std::uint64_t position);

/// Knows the code that is entered without a call, and whose unwind information, if it has any, is wrong.
BareCode read_misdescribed_code(std::span<const std::uint8_t> code, std::uint64_t position);

}  // namespace mpisample::arch
