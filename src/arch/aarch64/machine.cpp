#include "arch/aarch64/machine.hpp"

#include <elf.h>

#include <algorithm>
#include <array>

#include "arch/aarch64/encoding.hpp"

namespace mpisample::arch::aarch64 {
namespace {

constexpr std::uint64_t plt_header_size = 32;

/// Tracks which registers point to a known object, along a straight run of instructions.
class Pointers {
public:
    const std::optional<Destination>& operator[](unsigned number) const { return registers_[number]; }

    void follow(Word word, std::uint64_t address) {
        const std::optional<Destination> base = registers_[word.rn()];
        const bool is_direct = base && !base->through_slot;
        std::optional<Destination>& result = registers_[word.rd()];
        if (word.is_adrp()) {
            result = {word.relative_address(address), false, 0};
        } else if (word.adds_constant() && is_direct) {
            result = {base->address + word.constant(), false, 0};
        } else if (word.loads_word() && is_direct) {
            result = {base->address + word.word_offset(), true, 0};
        } else if (word.is_call() || word.is_jump() || word.jumps_by_register()) {
            registers_ = {};
        } else if (!word.stores_word() && !word.is(0xffc00000, 0xa9000000)) {
            result.reset();
        }
    }

private:
    std::array<std::optional<Destination>, 32> registers_;
};

class ArmMachine final : public Machine {
public:
    RelocationKind relocation_kind(std::uint32_t type) const override {
        switch (type) {
            case R_AARCH64_RELATIVE: return RelocationKind::relative;
            case R_AARCH64_GLOB_DAT: return RelocationKind::global_data;
            case R_AARCH64_JUMP_SLOT: return RelocationKind::jump_slot;
            case R_AARCH64_IRELATIVE: return RelocationKind::indirect;
            default: return RelocationKind::other;
        }
    }

    /// A stub has four instructions, or six with branch protection (BTI or pointer authentication).
    std::uint64_t plt_stub_size(Code section) const override {
        constexpr std::uint64_t plain = 16, guarded = 24;
        const auto has_stub = [&](std::uint64_t at) { return plt_got_entry(section.bytes, at, 0).has_value(); };
        return has_stub(0) || (has_stub(plt_header_size) && !Word::at(section.bytes, plt_header_size + 12).is_hint() &&
                               !Word::at(section.bytes, plt_header_size + plain).is_nop())
                   ? plain
                   : guarded;
    }

    std::uint64_t plt_first_stub(Code section) const override {
        return plt_got_entry(section.bytes, 0, 0) ? 0 : plt_header_size;
    }

    PltJump read_plt_stub(Code stub) const override {
        const std::uint64_t start = Word::at(stub.bytes, 0).is_hint() ? instruction_size : 0;
        return {plt_got_entry(stub.bytes, start, stub.address + start), std::nullopt};
    }

    std::vector<TakenAddress> taken_addresses(Code section, std::size_t begin, std::size_t end) const override {
        std::vector<TakenAddress> found;
        for (std::size_t at = begin; at < std::min(end, section.bytes.size()); at += instruction_size) {
            const Word first = Word::at(section.bytes, at);
            if (!first.is_adr() && !first.is_adrp()) continue;
            const std::uint64_t address = first.relative_address(section.address + at);
            if (first.is_adr()) {
                found.push_back({section.address + at, address, first.rd() == 0});
                continue;
            }
            for_each_page_use(section.bytes, at, [&](std::uint64_t position, Word word) {
                if (word.adds_constant())
                    found.push_back({section.address + position, address + word.constant(), word.rd() == 0});
            });
        }
        std::ranges::sort(found, {}, &TakenAddress::site);
        return found;
    }

    std::uint64_t argument_distance() const override { return 3 * instruction_size; }

    std::optional<Destination> destination_of(Code section, std::uint64_t site) const override {
        constexpr std::uint64_t reach = 12 * instruction_size;
        const std::uint64_t position = site - section.address;
        const unsigned value = Word::at(section.bytes, position).rd();
        Pointers pointers;
        for (std::uint64_t at = position - std::min(position, reach); at < position + reach; at += instruction_size) {
            const Word word = Word::at(section.bytes, at);
            if (at > position && (word.is_call() || word.is_jump() || word.jumps_by_register())) break;
            if (at > position && word.rd() == value) {
                std::optional<Destination> destination = word.stores_word() ? pointers[word.rn()] : std::nullopt;
                if (destination) destination->offset = word.word_offset();
                return destination;
            }
            pointers.follow(word, section.address + at);
        }
        return std::nullopt;
    }

    std::optional<std::uint64_t> last_call(Code up_to_return_address) const override {
        const std::uint64_t position = up_to_return_address.bytes.size() - instruction_size;
        const Word word = Word::at(up_to_return_address.bytes, position);
        return word.is_call() ? std::optional(word.target(up_to_return_address.address + position)) : std::nullopt;
    }

    std::optional<std::uint64_t> only_jump(Code function, std::uint64_t size) const override {
        const std::uint64_t start = Word::at(function.bytes, 0).is_hint() ? instruction_size : 0;
        const Word word = Word::at(function.bytes, start);
        if (size != start + instruction_size || !word.is_jump()) return std::nullopt;
        return word.target(function.address + start);
    }
};

}  // namespace

const Machine& machine() {
    static const ArmMachine instance;
    return instance;
}

}  // namespace mpisample::arch::aarch64
