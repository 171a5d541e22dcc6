#include "arch/x86_64/machine.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "arch/x86_64/stores.hpp"
#include "base/byte_reader.hpp"

namespace mpisample::arch::x86_64 {
namespace {

// `lea DISPLACEMENT(%rip), REGISTER` is REX.W, 8d, a ModRM byte of 00 REGISTER 101, and four bytes.
constexpr std::uint8_t lea_opcode = 0x8d;
constexpr std::size_t lea_size = 7;
constexpr std::uint8_t modrm_of_rdi = 0x3d;

bool skip(base::ByteReader& code, std::initializer_list<std::uint8_t> expected) {
    base::ByteReader ahead = code;
    if (!std::ranges::equal(ahead.take(expected.size()), expected)) return false;
    code = ahead;
    return true;
}

bool skip_endbr64(base::ByteReader& code) {
    return skip(code, {0xf3, 0x0f, 0x1e, 0xfa});
}

/// Reads a 32-bit displacement that ends an instruction, and returns the address that it refers to.
std::uint64_t read_target(base::ByteReader& code, std::uint64_t start) {
    const auto distance = static_cast<std::uint64_t>(code.read<std::int32_t>());
    return start + code.position() + distance;
}

class X86Machine final : public Machine {
public:
    RelocationKind relocation_kind(std::uint32_t type) const override {
        switch (type) {
            case R_X86_64_RELATIVE: return RelocationKind::relative;
            case R_X86_64_GLOB_DAT: return RelocationKind::global_data;
            case R_X86_64_JUMP_SLOT: return RelocationKind::jump_slot;
            case R_X86_64_IRELATIVE: return RelocationKind::indirect;
            default: return RelocationKind::other;
        }
    }

    /// Stubs that are never bound lazily may be 8 bytes: a jump and a two-byte nop. sh_entsize does not always say so.
    std::uint64_t plt_stub_size(Code section) const override {
        base::ByteReader code(section.bytes);
        return skip(code, {0xff, 0x25}) && !code.take(4).empty() && skip(code, {0x66, 0x90}) ? 8 : 16;
    }

    PltJump read_plt_stub(Code stub) const override {
        base::ByteReader code(stub.bytes);
        skip_endbr64(code);
        // push INDEX: the lazy-binding half of a stub whose other half is in .plt.sec.
        if (skip(code, {0x68})) return {std::nullopt, code.read<std::uint32_t>()};
        if (skip(code, {0x41, 0xbb})) code.take(4);  // mov $INDEX, %r11d, from mold
        skip(code, {0xf2});                          // bnd
        if (!skip(code, {0xff, 0x25})) return {};    // jmp *SLOT(%rip)
        return {read_target(code, stub.address), std::nullopt};
    }

    std::vector<TakenAddress> taken_addresses(Code section, std::size_t begin, std::size_t end) const override {
        if (section.bytes.size() < lea_size) return {};
        end = std::min(end, section.bytes.size() - lea_size + 1);
        std::vector<TakenAddress> found;
        const std::uint8_t* const code = section.bytes.data();
        for (std::size_t at = begin; at < end; ++at) {
            const void* const opcode = std::memchr(code + at + 1, lea_opcode, end - at);
            if (opcode == nullptr) break;
            at = static_cast<std::size_t>(static_cast<const std::uint8_t*>(opcode) - code) - 1;
            if ((code[at + 2] & 0xc7) != 0x05 || (code[at] & 0xfb) != 0x48) continue;
            base::ByteReader operand(section.bytes.subspan(at + 3));
            const std::uint64_t site = section.address + at;
            found.push_back({site, read_target(operand, site + 3), code[at] == 0x48 && code[at + 2] == modrm_of_rdi});
        }
        return found;
    }

    std::uint64_t argument_distance() const override { return 2 * lea_size; }

    std::optional<Destination> destination_of(Code section, std::uint64_t site) const override {
        return x86_64::destination_of(section, site - section.address);
    }

    std::optional<std::uint64_t> last_call(Code up_to_return_address) const override {
        constexpr std::size_t call_size = 5;
        base::ByteReader code(up_to_return_address.bytes);
        code.take(code.remaining() - std::min(code.remaining(), call_size));
        if (code.remaining() != call_size || !skip(code, {0xe8})) return std::nullopt;
        return read_target(code, up_to_return_address.address);
    }

    /// `lea main(%rip), %rdi` or `mov $main, %rdi`, right before the call.
    std::optional<std::uint64_t> main_of(Code entry) const override {
        constexpr std::size_t longest_entry = 48;
        for (std::size_t at = 0; at < std::min(entry.bytes.size(), longest_entry); ++at) {
            base::ByteReader code(entry.bytes.subspan(at));
            const bool is_relative = skip(code, {0x48, lea_opcode, modrm_of_rdi});
            if (!is_relative && !skip(code, {0x48, 0xc7, 0xc7})) continue;
            const std::uint64_t main = is_relative ? read_target(code, entry.address + at) : code.read<std::uint32_t>();
            if (skip(code, {0xff, 0x15}) || skip(code, {0xe8}) || skip(code, {0x67, 0xe8})) return main;
        }
        return std::nullopt;
    }

    std::optional<std::uint64_t> only_jump(Code function, std::uint64_t size) const override {
        constexpr std::uint64_t jump_size = 5, endbr64_size = 4;
        base::ByteReader code(function.bytes);
        if (size != jump_size && (size != endbr64_size + jump_size || !skip_endbr64(code))) return std::nullopt;
        if (!skip(code, {0xe9})) return std::nullopt;
        return read_target(code, function.address);
    }
};

}  // namespace

const Machine& machine() {
    static const X86Machine instance;
    return instance;
}

}  // namespace mpisample::arch::x86_64
