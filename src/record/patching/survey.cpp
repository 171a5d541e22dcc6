#include "record/patching/survey.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "base/byte_reader.hpp"
#include "unwind/row.hpp"

namespace mpisample::record::patching {
namespace {

/// These depend on their return address: they search the caller's RUNPATH or scope, or they return to it twice.
bool is_caller_dependent(std::string_view name) {
    static constexpr std::string_view names[] = {"dlopen",     "dlmopen",     "dlsym",          "dlvsym",
                                                 "_setjmp",    "setjmp",      "__sigsetjmp",    "vfork",
                                                 "getcontext", "swapcontext", "dl_iterate_phdr"};
    return std::ranges::count(names, name) != 0;
}

/// Tells whether an instruction loads the function's return address. Ask in rising order of address.
class ReturnAddressSlot {
public:
    explicit ReturnAddressSlot(const unwind::FrameTables* tables) : tables_(tables) {}

    bool is_loaded_by(const Instruction& instruction) {
        using Base = Instruction::Base;
        constexpr unsigned frame_pointer = arch::callee_saved[arch::frame_pointer_index];
        const bool is_candidate =
            instruction.base == Base::sp || (instruction.base == Base::frame_pointer && instruction.displacement == 8);
        if (!instruction.loads_word || instruction.is_indexed || !is_candidate || tables_ == nullptr) return false;
        if (instruction.address >= row_.end) look_up(instruction.address);
        return row_.cfa.kind == unwind::CfaRule::Kind::register_offset &&
               row_.cfa.base == (instruction.base == Base::sp ? unwind::sp_register : frame_pointer) &&
               row_.cfa.offset == instruction.displacement - unwind::return_address_offset;
    }

private:
    void look_up(std::uint64_t address) {
        if (!fde_ || address >= fde_->end) fde_ = unwind::find_fde(*tables_, address);
        row_ = fde_ ? unwind::row_at(*tables_, *fde_, address).value_or(unwind::Row{}) : unwind::Row{};
    }

    const unwind::FrameTables* tables_;
    std::optional<unwind::Fde> fde_;
    unwind::Row row_;
};

class Surveyor {
public:
    Surveyor(const elf::Image& image, const unwind::FrameTables* tables, const std::vector<Function>& functions)
        : image_(image), functions_(functions), findings_(functions.size()), return_address_(tables) {}

    void read_relocations() {
        const std::vector<elf::Symbol> symbols = image_.symbols(SHT_DYNSYM);
        for (const elf::Relocation& relocation : image_.relocations()) {
            if (relocation.kind == arch::RelocationKind::relative) note_pointer(relocation.addend);
            if (relocation.symbol < symbols.size() && is_caller_dependent(symbols[relocation.symbol].name)) {
                caller_dependent_got_entries_.insert(relocation.place);
            }
        }
    }

    void read_function(std::size_t index) {
        const Function& function = functions_[index];
        current_ = Current{};
        current_.index = index;
        base::Bytes code = image_.bytes_at(function.begin);
        code = code.first(std::min(code.size(), function.end - function.begin));
        for (std::uint64_t address = function.begin; !code.empty();) {
            const std::optional<Instruction> instruction = arch::decode(code, address);
            findings_[index].is_undecodable |= !instruction;
            const std::size_t length = instruction ? instruction->bytes.size() : 1;
            if (instruction) read_instruction(*instruction);
            address += length;
            code = code.subspan(length);
        }
        for (const std::size_t callee : current_.tail_callees) {
            // A function that keeps data in the red zone may be jumping to a part of itself, which still uses that
            // data.
            findings_[callee].looks_like_a_part |= current_.uses_red_zone;
            tail_calls_.emplace_back(index, callee);
        }
        if (!findings_[index].has_indirect_jump) return;
        tables_.insert(tables_.end(), current_.tables.begin(), current_.tables.end());
    }

    std::vector<Findings> finish() {
        std::ranges::sort(data_addresses_);
        for (const JumpTable& table : tables_) read_jump_table(table);
        for (bool has_spread = true; std::exchange(has_spread, false);) {
            for (const auto& [caller, callee] : tail_calls_) {
                if (!findings_[callee].needs_its_caller || findings_[caller].needs_its_caller) continue;
                has_spread = findings_[caller].needs_its_caller = true;
            }
        }
        return std::move(findings_);
    }

private:
    /// Data that a function with an indirect jump refers to, and that may therefore be the jump's table of targets.
    struct JumpTable {
        std::size_t function = 0;
        std::uint64_t address = 0;
        bool is_relative = false;
    };

    struct Current {
        std::size_t index = 0;
        bool uses_red_zone = false;
        std::vector<std::size_t> tail_callees;
        std::vector<JumpTable> tables;
    };

    void read_instruction(const Instruction& instruction) {
        using Base = Instruction::Base;
        Findings& own = findings_[current_.index];
        if (instruction.target) return read_transfer(instruction, *instruction.target);
        if (instruction.flow == Instruction::Flow::jump) {
            own.has_indirect_jump |= instruction.base != Base::pc;
            own.needs_its_caller |= jumps_to_caller_dependent(instruction);
        }
        own.needs_its_caller |= return_address_.is_loaded_by(instruction);
        current_.uses_red_zone |= instruction.base == Base::sp && instruction.displacement < 0;
        if (instruction.takes_address && instruction.base == Base::pc) {
            note_pointer(instruction.relative_operand());
            data_addresses_.push_back(instruction.relative_operand());
            current_.tables.push_back({current_.index, instruction.relative_operand(), true});
        }
        if (image_.header().e_type != ET_EXEC) return;
        if (instruction.immediate != 0) note_pointer(instruction.immediate);
        if (instruction.base == Base::absolute && instruction.is_indexed) {
            current_.tables.push_back({current_.index, static_cast<std::uint64_t>(instruction.displacement), false});
        }
    }

    void read_transfer(const Instruction& instruction, std::uint64_t target) {
        const Function& function = functions_[current_.index];
        Findings& own = findings_[current_.index];
        const bool is_call = instruction.flow == Instruction::Flow::call;
        if (!is_call && target >= function.begin && target < function.end) {
            if (target - function.begin < max_displaced) own.early_jumps.push_back({instruction.end(), target});
            return;
        }
        const std::size_t other = function_holding(functions_, target);
        if (other == functions_.size()) {
            if (!is_call) own.needs_its_caller |= is_caller_dependent_plt(target);
        } else if (target != functions_[other].begin) {
            note_side_entry(other, target);
            if (!is_call) note_jump_into(other);
        } else if (is_call) {
            findings_[other].is_called = true;
        } else if (instruction.flow == Instruction::Flow::jump) {
            current_.tail_callees.push_back(other);
        } else {
            findings_[other].looks_like_a_part = true;
            tail_calls_.emplace_back(current_.index, other);
        }
    }

    /// For a jump into the middle of another function: one of the two is a part of the other. Both are marked, and the
    /// one that is also called or has a symbol will be taken for the real function.
    void note_jump_into(std::size_t other) {
        findings_[other].looks_like_a_part = findings_[current_.index].looks_like_a_part = true;
        tail_calls_.emplace_back(current_.index, other);
    }

    bool jumps_to_caller_dependent(const Instruction& instruction) const {
        return instruction.flow == Instruction::Flow::jump && instruction.base == Instruction::Base::pc &&
               caller_dependent_got_entries_.contains(instruction.relative_operand());
    }

    /// The jump through the GOT is a PLT entry's first instruction, or its second after an indirect-branch marker.
    bool is_caller_dependent_plt(std::uint64_t address) const {
        std::optional<Instruction> instruction = arch::decode(image_.bytes_at(address), address);
        if (instruction && instruction->falls_through()) {
            instruction = arch::decode(image_.bytes_at(instruction->end()), instruction->end());
        }
        return instruction && jumps_to_caller_dependent(*instruction);
    }

    void note_side_entry(std::size_t index, std::uint64_t address) {
        findings_[index].first_side_entry = std::min(findings_[index].first_side_entry, address);
    }

    void note_pointer(std::uint64_t address) {
        const std::size_t index = function_holding(functions_, address);
        if (index == functions_.size()) return;
        if (address != functions_[index].begin) return note_side_entry(index, address);
        findings_[index].is_pointed_at = true;
    }

    /// A table's length is not known. So this reads on as long as the entries point into code, up to the next data
    /// address that any code refers to. Reading too much only makes the plan more cautious.
    void read_jump_table(const JumpTable& table) {
        const auto next = std::ranges::upper_bound(data_addresses_, table.address);
        const std::uint64_t size = next == data_addresses_.end() ? UINT64_MAX : *next - table.address;
        for (base::ByteReader entries(image_.bytes_at(table.address)); entries.position() < size;) {
            const std::uint64_t target =
                table.is_relative ? table.address + entries.read<std::int32_t>() : entries.read<std::uint64_t>();
            const std::size_t index = function_holding(functions_, target);
            if (!entries.ok() || index == functions_.size()) return;
            if (target != functions_[index].begin) {
                note_side_entry(index, target);
            } else if (table.is_relative && index == table.function) {
                note_side_entry(index, target + 1);
            } else if (table.is_relative) {
                findings_[index].looks_like_a_part = true;
            }
        }
    }

    const elf::Image& image_;
    const std::vector<Function>& functions_;
    std::vector<Findings> findings_;
    ReturnAddressSlot return_address_;
    std::set<std::uint64_t> caller_dependent_got_entries_;
    std::vector<std::pair<std::size_t, std::size_t>> tail_calls_;
    std::vector<JumpTable> tables_;
    std::vector<std::uint64_t> data_addresses_;
    Current current_;
};

}  // namespace

std::vector<Findings> survey(const elf::Image& image, const unwind::FrameTables* tables,
                             const std::vector<Function>& functions, const std::vector<bool>& is_read) {
    Surveyor surveyor(image, tables, functions);
    surveyor.read_relocations();
    for (std::size_t index = 0; index < functions.size(); ++index) {
        if (is_read[index]) surveyor.read_function(index);
    }
    return surveyor.finish();
}

}  // namespace mpisample::record::patching
