// The compiler's own rules are the oracle for those that are derived with .eh_frame hidden.

#include <catch2/catch.hpp>
#include <cstring>
#include <iostream>

#include "derive/module_rules.hpp"
#include "unwind/step.hpp"

using namespace mpisample;

namespace {

std::vector<std::uint8_t> without_eh_frame(base::Bytes file) {
    std::vector<std::uint8_t> copy(file.begin(), file.end());
    const elf::Image image = elf::Image::parse(file).value();
    for (const char* name : {".eh_frame", ".eh_frame_hdr"}) {
        const Elf64_Shdr& header = image.section(name)->header;
        std::memset(&copy[header.sh_offset], 0, header.sh_size);
    }
    return copy;
}

/// A thread as the derivation believes it to be. All else holds values that occur nowhere else.
struct Machine {
    const derive::FrameState& state;

    /// A stack pointer that the function has made lies below the one at its entry.
    static std::uint64_t value_of(derive::Term term) {
        return (std::uint64_t{(1U << 20) - term.origin} << 32) + term.offset;
    }

    unwind::Registers registers() const {
        unwind::Registers registers;
        for (unsigned number = 0; number < unwind::register_count; ++number) {
            const derive::Term term = state.registers[number];
            registers.set(number, term.is_known() ? value_of(term) : 0x1000000 + number * 0x100000);
        }
        return registers;
    }

    bool read(std::uint64_t address, std::uint64_t& value) const {
        for (const derive::FrameState::Word& word : state.words) {
            value = value_of(word.value);
            if (value_of(word.place) == address) return true;
        }
        return false;
    }

    std::optional<unwind::Registers> caller(const unwind::FrameTables& tables, const unwind::Fde& fde,
                                            std::uint64_t address) {
        unwind::Registers result = registers();
        std::uint64_t slot = 0;
        const unwind::Row row = unwind::row_at(tables, fde, address).value();
        if (unwind::step(tables, row, unwind::Memory::of(*this), result, slot) != unwind::Status::ok)
            return std::nullopt;
        return result;
    }
};

/// A real rule may name a slot that has been popped, and so give no value here.
bool agree(const unwind::Registers& real, const unwind::Registers& derived) {
    return real.sp() == derived.sp() && real.pc() == derived.pc() &&
           std::ranges::all_of(unwind::callee_saved, [&](unsigned number) {
               return !derived.has(number) || !real.has(number) || derived.values[number] == real.values[number];
           });
}

/// In the epilogue of a realigned frame, GCC 12 may pop the old stack pointer into another register than its rule
/// names.
bool is_misdescribed_epilogue(const elf::Image& image, const unwind::Row& row, std::uint64_t address) {
    if (row.cfa.kind != unwind::CfaRule::Kind::register_offset || row.cfa.base == unwind::sp_register) return false;
    for (;;) {
        const arch::Effects effects = arch::decode_effects(image.bytes_at(address), address).value();
        const arch::Move& move = effects.moves[0];
        if (effects.flow != arch::Instruction::Flow::next) return false;
        if (move.kind == arch::Move::Kind::copy && move.to == unwind::sp_register)
            return move.from != row.cfa.base && (unwind::callee_saved_mask >> move.from & 1U) == 0 &&
                   move.from != move.to;
        address += effects.length;
    }
}

/// AArch64's setcontext ends in a jump that nothing reaches, and that has kept the rule of the code before it.
bool is_misdescribed_end(const elf::Image& image, const unwind::Row& row, const unwind::Fde& fde,
                         std::uint64_t address) {
    const arch::Effects effects = arch::decode_effects(image.bytes_at(address), address).value();
    return address + effects.length == fde.end && effects.flow == arch::Instruction::Flow::jump &&
           row.cfa.base != unwind::sp_register;
}

/// Some of glibc's assembly begins with a push, and has an FDE that says nothing at all.
bool is_misdescribed_function(const elf::Image& image, const unwind::FrameTables& tables, const unwind::Fde& fde) {
    const unwind::Row row = unwind::row_at(tables, fde, fde.begin).value();
    const arch::Move first = arch::decode_effects(image.bytes_at(fde.begin), fde.begin).value().moves[0];
    return row.end == fde.end && unwind::is_entry_state(row) && first.kind == arch::Move::Kind::store &&
           first.to == unwind::sp_register;
}

#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t function_stride = 20;  // All of them would take minutes.
#else
constexpr std::size_t function_stride = 1;
#endif

}  // namespace

TEST_CASE("no derived rule disagrees with the real one") {
    const std::string name = GENERATE("libc.so.6", "libgfortran.so.5", "libmpi.so.40");
    const base::Descriptor file = base::open_for_reading(MPISAMPLE_SYSTEM_LIBRARIES + name);
    if (!file) FAIL(name << " is missing: run scripts/install-dependencies test");
    const base::Mapping mapping = base::Mapping::read_only(file.get());
    const elf::Image image = elf::Image::parse(mapping.bytes()).value();
    const unwind::FileTables file_tables(mapping.bytes());
    const unwind::FrameTables& tables = *file_tables.tables();
    const std::vector<std::uint8_t> hidden = without_eh_frame(mapping.bytes());
    REQUIRE(unwind::FileTables(hidden).tables() == nullptr);
    derive::ModuleRules rules(hidden, "", INT64_MAX);

    const Elf64_Shdr& text = image.section(".text")->header;
    std::size_t instructions = 0, derived = 0, misdescribed = 0, wrong = 0;
    for (std::size_t number = 0; number < unwind::fde_count(tables); number += function_stride) {
        const unwind::Fde fde = unwind::fde_at(tables, number).value();
        if (fde.begin - text.sh_addr >= text.sh_size) continue;
        derive::Function function;
        for (std::uint64_t address = fde.begin, next = 0; address < fde.end; address = next) {
            const auto instruction = arch::decode(image.bytes_at(address), address);
            next = instruction ? instruction->end() : fde.end;
            if (!instruction || instruction->is_padding) continue;
            ++instructions;
            const unwind::Supplement supplement = rules.find(address);
            if (supplement.program.empty()) continue;
            if (!function.steps.contains(address)) function = rules.function_at(address);
            const auto step = function.steps.find(address);
            if (step == function.steps.end()) continue;
            ++derived;
            Machine machine{step->second.before};
            const auto expected = machine.caller(tables, fde, address);
            const auto found = machine.caller(supplement.tables(), supplement.fde(), address);
            if (expected && found && agree(*expected, *found)) continue;
            const unwind::Row row = unwind::row_at(tables, fde, address).value();
            if (found && (is_misdescribed_function(image, tables, fde) ||
                          (!expected && (is_misdescribed_epilogue(image, row, address) ||
                                         is_misdescribed_end(image, row, fde, address))))) {
                ++misdescribed;
                continue;
            }
            if (++wrong < 20) UNSCOPED_INFO(name << " differs at 0x" << std::hex << address);
        }
    }
    std::cout << name << ": rules for " << derived << " of " << instructions
              << " instructions, of which the file misdescribes " << misdescribed << '\n'
              << std::flush;
    CHECK(wrong == 0);
    CHECK(derived > instructions * 9 / 10);
    CHECK(misdescribed < instructions / 1000);
}
