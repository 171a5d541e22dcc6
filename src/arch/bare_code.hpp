#pragma once

#include <cstdint>
#include <span>

namespace mpisample::arch {

/// The unwind rule for "bare" code, which has no unwind information, as recognised from its instructions.
struct BareCode {
    enum class Kind : std::uint8_t {
        unknown,
        returns,        ///< CFA = sp + cfa_offset, and no callee-saved register has changed.
        has_pushed,     ///< As `returns`, but callee_saved[frame_pointer_index] lies just below the return address.
        after_clone,    ///< As `returns` in the parent. The new thread has no caller.
        context_start,  ///< The trampoline to which the function of a makecontext() context returns.
        signal_return,  ///< The signal trampoline. All registers are saved in DWARF order from sp + cfa_offset on.
    };
    Kind kind = Kind::unknown;
    std::int32_t cfa_offset = 0;
};

/// Recognises the stubs that toolchains and glibc leave without unwind information: PLTs, _init, _fini, GCC's start
/// files, clone and __start_context. `position` is the offset in `code` of the next instruction to run.
BareCode read_bare_code(std::span<const std::uint8_t> code, std::uint64_t position);

/// Recognises code that is entered without a call, and whose unwind information, if it has any, is wrong.
BareCode read_misdescribed_code(std::span<const std::uint8_t> code, std::uint64_t position);

}  // namespace mpisample::arch
