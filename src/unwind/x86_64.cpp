#include <algorithm>
#include <cstring>
#include <string_view>

#include "mpisample/unwind/arch.hpp"

namespace mpisample::unwind {
namespace {

using namespace std::string_view_literals;

enum class Effect : std::uint8_t { none, push, release, ends_clone, jump, jump_through_got, returns };

struct KnownInstruction {
    std::string_view opcode;
    std::uint8_t length;
    Effect effect;
};

// None of these changes a callee-saved register. A conditional jump is not taken.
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
    {"\xc3"sv, 1, Effect::returns},               // ret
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

}  // namespace

Registers registers_from_context(const ucontext_t& context) {
    static constexpr std::uint8_t places[register_count] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                            REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                            REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    Registers registers;
    for (unsigned i = 0; i < register_count; ++i) registers.set(i, context.uc_mcontext.gregs[places[i]]);
    return registers;
}

Registers registers_from_perf(const std::uint64_t* values) {
    // perf's order is ax, bx, cx, dx, si, di, bp, sp, ip, r8 to r15.
    static constexpr std::uint8_t numbers[register_count] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
    Registers registers;
    for (unsigned i = 0; i < register_count; ++i) registers.set(numbers[i], values[i]);
    return registers;
}

Registers registers_from_sp_pc(std::uint64_t sp, std::uint64_t pc) {
    Registers registers;
    registers.set(sp_register, sp);
    registers.set(pc_register, pc);
    return registers;
}

BareCode read_bare_code(std::span<const std::uint8_t> code, std::uint64_t position) {
    if (is_context_start(code, position)) return {BareCode::Kind::context_start, 0};

    // Follow the code to where it returns, and count what it does to the stack pointer on the way.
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

}  // namespace mpisample::unwind
