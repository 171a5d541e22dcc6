#include "arch/bare_code.hpp"

#include <sys/syscall.h>

#include <csignal>
#include <cstddef>

#include "arch/aarch64/encoding.hpp"

namespace mpisample::arch {
namespace {

using aarch64::instruction_size;
using aarch64::Word;

bool is_signal_return(std::span<const std::uint8_t> code, std::uint64_t position) {
    return Word::at(code, position).chooses_system_call(SYS_rt_sigreturn) &&
           Word::at(code, position + instruction_size).is_system_call();
}

/// glibc's __startcontext is `[bti c;] mov x0, x19; cbnz x0, setcontext; b exit`.
bool is_context_start(std::span<const std::uint8_t> code, std::uint64_t position) {
    if (Word::at(code, position).is_hint()) position += instruction_size;
    return Word::at(code, position).bits == 0xaa1303e0 &&
           Word::at(code, position + instruction_size).is(0xff00001f, 0xb5000000) &&
           Word::at(code, position + 2 * instruction_size).is_jump() &&
           Word::at(code, position - instruction_size).is_hint();
}

}  // namespace

BareCode read_bare_code(std::span<const std::uint8_t> code, std::uint64_t position) {
    constexpr std::uint32_t push_x16_x30 = 0xa9bf7bf0;
    constexpr unsigned longest_stub = 5;
    std::uint64_t start = position + (Word::at(code, position).is_hint() ? instruction_size : 0);
    const bool has_yet_to_push = Word::at(code, start).bits == push_x16_x30;
    if (has_yet_to_push) start += instruction_size;
    for (unsigned back = 0; back < longest_stub; ++back, start -= instruction_size) {
        if (back > 0 && Word::at(code, start).jumps_by_register()) break;
        if (!aarch64::plt_got_entry(code, start, 0)) continue;
        // The first entry of a PLT pushes two words for the resolver.
        const bool has_pushed = !has_yet_to_push && Word::at(code, start - instruction_size).bits == push_x16_x30;
        return {BareCode::Kind::returns, has_pushed ? 16 : 0};
    }
    return {};
}

BareCode read_misdescribed_code(std::span<const std::uint8_t> code, std::uint64_t position) {
    // The first and last instructions of glibc's _dl_runtime_resolve. It is entered with two words pushed by the PLT.
    constexpr std::uint32_t push_x8_x9 = 0xa9b327e8, pop_x17_x30 = 0xa8c17bf1;
    const Word word = Word::at(code, position);
    if (word.is_hint() && Word::at(code, position + instruction_size).bits == push_x8_x9)
        return {BareCode::Kind::returns, 16};
    if (word.jumps_by_register() && Word::at(code, position - instruction_size).bits == pop_x17_x30)
        return {BareCode::Kind::returns, 0};
    if (is_context_start(code, position)) return {BareCode::Kind::context_start, 0};
    if (!is_signal_return(code, position) && !is_signal_return(code, position - instruction_size)) return {};
    return {BareCode::Kind::signal_return, sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs)};
}

}  // namespace mpisample::arch
