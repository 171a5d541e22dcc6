#include "arch/bare_code.hpp"

#include <algorithm>
#include <cstring>
#include <string_view>

namespace mpisample::arch {
namespace {

using namespace std::string_view_literals;

enum class Effect : std::uint8_t { none, push, release, ends_clone, jump, jump_through_got, returns };

struct KnownInstruction {
    std::string_view opcode;
    std::uint8_t length;
    Effect effect;
};

// The instructions that occur in the known stubs. None changes a callee-saved register. Conditional jumps are treated
// as not taken.
constexpr KnownInstruction known_instructions[] = {
    {"\xf3\x0f\x1e\xfa"sv, 4, Effect::none},      // endbr64
    {"\xf2"sv, 1, Effect::none},                  // the bnd prefix
    {"\x48\x8b\x05"sv, 7, Effect::none},          // mov x(%rip), %rax
    {"\x48\xc7\xc0"sv, 7, Effect::none},          // mov $x, %rax
    {"\x41\xbb"sv, 6, Effect::none},              // mov $x, %r11d
    {"\x48\x85\xc0"sv, 3, Effect::none},          // test %rax, %rax
    {"\x0f\x05"sv, 2, Effect::none},              // syscall
    {"\x7c"sv, 2, Effect::none},                  // jl
    {"\x74\x01\xc3"sv, 2, Effect::ends_clone},    // je over a ret
    {"\x74\x02\xff\xd0"sv, 2, Effect::none},      // je over a call
    {"\xff\xd0\x48\x83"sv, 2, Effect::none},      // call *%rax, in _init
    {"\x48\x83\xec\x08"sv, 4, Effect::push},      // sub $8, %rsp
    {"\x48\x83\xc4\x08"sv, 4, Effect::release},   // add $8, %rsp
    {"\x68"sv, 5, Effect::push},                  // push $x
    {"\xff\x35"sv, 6, Effect::push},              // push x(%rip)
    {"\xe9"sv, 5, Effect::jump},                  // jmp
    {"\xff\x25"sv, 6, Effect::jump_through_got},  // jmp *x(%rip)
    {"\x48\x8d\x3d"sv, 7, Effect::none},          // lea x(%rip), %rdi
    {"\x48\x8d\x35"sv, 7, Effect::none},          // lea x(%rip), %rsi
    {"\x48\x8d\x05"sv, 7, Effect::none},          // lea x(%rip), %rax
    {"\xc3"sv, 1, Effect::returns},               // ret

    // The bodies of GCC's register_tm_clones and deregister_tm_clones, which have no frame.
    {"\x48\x29\xfe\x48\x89\xf0\x48\xc1\xee\x3f"sv, 10, Effect::returns},
    {"\x48\x39\xf8\x74\x15\x48\x8b\x05"sv, 8, Effect::returns},
};

bool has_bytes(std::span<const std::uint8_t> code, std::uint64_t position, std::string_view bytes) {
    return position <= code.size() && bytes.size() <= code.size() - position &&
           std::memcmp(code.data() + position, bytes.data(), bytes.size()) == 0;
}

const KnownInstruction* instruction_at(std::span<const std::uint8_t> code, std::uint64_t position) {
    const auto* found = std::ranges::find_if(known_instructions, [&](const KnownInstruction& known) {
        return has_bytes(code, position, known.opcode) && known.length <= code.size() - position;
    });
    return found == std::end(known_instructions) ? nullptr : found;
}

/// The first PLT entry pushes one word and jumps to the resolver, which expects two above the return address.
bool jumps_to_resolver(std::span<const std::uint8_t> code, std::uint64_t jump) {
    const std::uint64_t start = has_bytes(code, jump - 1, "\xf2"sv) ? jump - 1 : jump;
    return has_bytes(code, jump - 6, "\xff\x35"sv) || has_bytes(code, start - 6, "\xff\x35"sv);
}

/// glibc's __start_context begins with `mov %rbx, %rsp` and then loads the next context from the stack.
bool is_context_start(std::span<const std::uint8_t> code, std::uint64_t position) {
    if (has_bytes(code, position, "\xf3\x0f\x1e\xfa"sv)) position += 4;
    return has_bytes(code, position, "\x48\x89\xdc\x48\x8b\x3c\x24"sv) ||
           has_bytes(code, position, "\x48\x89\xdc\x5f"sv);
}

/// GCC's __do_global_dtors_aux, through which each library's destructors run. It is
/// `endbr64; cmpb $0, done; jne; push %rbp; ...; call; movb $1, done; pop %rbp; ret`.
BareCode read_destructor_runner(std::span<const std::uint8_t> code, std::uint64_t position) {
    constexpr std::uint64_t before_push = 9;
    constexpr std::uint64_t longest_body = 40;
    const auto is_push = [&](std::uint64_t at) {
        return has_bytes(code, at - before_push, "\x80\x3d"sv) && has_bytes(code, at - 3, "\x00\x75"sv) &&
               has_bytes(code, at, "\x55"sv);
    };
    const auto is_pop = [&](std::uint64_t at) {
        return has_bytes(code, at - 12, "\xe8"sv) && has_bytes(code, at - 7, "\xc6\x05"sv) &&
               has_bytes(code, at - 1, "\x01\x5d\xc3"sv);
    };
    if (has_bytes(code, position, "\xf3\x0f\x1e\xfa"sv)) position += 4;
    for (std::uint64_t pop = position; pop != position + before_push + longest_body; ++pop) {
        if (!is_pop(pop)) continue;
        for (std::uint64_t push = pop; push != pop - longest_body; --push) {
            if (!is_push(push) || position < push - before_push) continue;
            return position > push ? BareCode{BareCode::Kind::has_pushed, 16} : BareCode{BareCode::Kind::returns, 8};
        }
    }
    return {};
}

}  // namespace

BareCode read_bare_code(std::span<const std::uint8_t> code, std::uint64_t position) {
    if (is_context_start(code, position)) return {BareCode::Kind::context_start, 0};
    if (const BareCode runner = read_destructor_runner(code, position); runner.kind != BareCode::Kind::unknown) {
        return runner;
    }

    // Simulate the code up to its return. There CFA = sp + 8, so undoing its pushes and pops gives the CFA here.
    constexpr int longest_stub = 12;
    BareCode result{BareCode::Kind::returns, 8};
    for (int count = 0; count < longest_stub; ++count) {
        const KnownInstruction* instruction = instruction_at(code, position);
        if (instruction == nullptr) break;
        std::int32_t distance = 0;
        switch (instruction->effect) {
            case Effect::none: break;
            case Effect::push: result.cfa_offset -= 8; break;
            case Effect::release: result.cfa_offset += 8; break;
            case Effect::ends_clone: result.kind = BareCode::Kind::after_clone; break;
            case Effect::jump: std::memcpy(&distance, &code[position + 1], sizeof distance); break;
            case Effect::jump_through_got:
                if (jumps_to_resolver(code, position)) result.cfa_offset += 16;
                [[fallthrough]];
            case Effect::returns: return result.cfa_offset >= 8 ? result : BareCode{};
        }
        position += instruction->length + std::int64_t{distance};
    }
    return {};
}

BareCode read_misdescribed_code(std::span<const std::uint8_t> /*code*/, std::uint64_t /*position*/) {
    return {};
}

}  // namespace mpisample::arch
