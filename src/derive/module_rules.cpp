// To derive rules for an address, the entry of its function has to be found, and a stripped file may not say where that
// is. The nearest symbols and FDEs bound the range to search. The start of that range is tried first. Then come the
// candidates that a linear disassembly finds, nearest first, going back 1, 8 and 64 KB. follow() proves or rejects
// each. A failure is remembered too, so that the search is not repeated for every sample.

#include "derive/module_rules.hpp"

#include <algorithm>

#include "arch/cpu.hpp"
#include "elf/debug_frame.hpp"

namespace mpisample::derive {
namespace {

constexpr std::int64_t budget_of_one_search = 300'000;
constexpr std::uint64_t longest_way_on = 4 << 10;

std::optional<OwnedSupplement> copy_fde(const unwind::FrameTables* tables, std::uint64_t address) {
    const auto fde = tables != nullptr ? unwind::find_fde(*tables, address) : std::nullopt;
    if (!fde || fde->return_column != arch::return_column) return std::nullopt;
    const auto initial_size =
        static_cast<std::uint32_t>(fde->initial_instructions.end - fde->initial_instructions.begin);
    OwnedSupplement copy{
        {fde->begin, fde->end, tables->segment_address + fde->instructions.begin - initial_size, fde->code_alignment,
         fde->data_alignment, initial_size, fde->pointer_encoding, fde->is_signal_frame},
        {}};
    for (const unwind::Fde::Program part : {fde->initial_instructions, fde->instructions}) {
        const auto bytes = tables->segment.subspan(part.begin, part.end - part.begin);
        copy.program.insert(copy.program.end(), bytes.begin(), bytes.end());
    }
    return copy;
}

std::vector<std::uint64_t> symbol_bounds(const elf::Image& image) {
    std::vector<std::uint64_t> bounds;
    for (const std::uint32_t table : {SHT_SYMTAB, SHT_DYNSYM}) {
        for (const elf::Symbol& symbol : image.symbols(table)) {
            if (!symbol.defined || (symbol.type != STT_FUNC && symbol.type != STT_GNU_IFUNC)) continue;
            bounds.push_back(symbol.address);
            bounds.push_back(symbol.address + symbol.size);
        }
    }
    for (const elf::Section& section : image.sections()) bounds.push_back(section.header.sh_addr);
    std::ranges::sort(bounds);
    return bounds;
}

void narrow_to_gap(Text& text, const unwind::FrameTables* tables, std::uint64_t address) {
    if (tables == nullptr) return;
    const std::size_t after = unwind::fdes_up_to(*tables, address);
    if (const auto fde = unwind::fde_at(*tables, after - 1); fde && fde->end <= address)
        text.begin = std::max(text.begin, fde->end);
    if (const auto fde = unwind::fde_at(*tables, after); fde && fde->begin > address)
        text.end = std::min(text.end, fde->begin);
}

struct Sweep {
    std::vector<std::uint64_t> entries;  ///< Candidates for the entry, at or before the address.
    std::uint64_t begin, end;            ///< The range from the last of them to the next.
};

/// Disassembles linearly from `start`, to find possible entries. A function without a symbol, or a local subroutine,
/// begins where the instruction before does not fall through, or at an aligned address after a call that may not
/// return. `start` may lie inside an instruction, since decoding resynchronises after a few.
Sweep sweep(const Text& text, std::uint64_t start, std::uint64_t address) {
    constexpr std::uint64_t usual_alignment = 16;
    Sweep result{{}, start, start};
    bool is_entry = start == text.begin;
    bool is_behind_call = false;
    while (result.end < std::min(text.end, address + longest_way_on)) {
        const std::uint64_t here = result.end;
        const auto instruction = arch::decode(text.from(here), here);
        if (instruction && !instruction->is_padding) {
            if (is_entry || (is_behind_call && here % usual_alignment == 0)) {
                if (here > address) break;
                result.entries.push_back(result.begin = here);
            }
            is_entry = !instruction->falls_through();
            is_behind_call = instruction->flow == arch::Instruction::Flow::call;
        }
        result.end = instruction ? instruction->end() : here + 1;
    }
    return result;
}

}  // namespace

ModuleRules::ModuleRules(base::Bytes file, const std::string& path, std::int64_t budget)
    : image_(elf::Image::parse(file)),
      debug_frame_bytes_(image_ ? elf::read_debug_frame(*image_, path) : std::vector<std::uint8_t>()),
      eh_frame_(file),
      debug_frame_(file, debug_frame_bytes_),
      budget_(budget) {}

const ModuleRules::Known* ModuleRules::known(std::uint64_t address) const {
    const auto found = known_.upper_bound(address);
    return found != known_.end() && found->second.rules.head.begin <= address ? &found->second : nullptr;
}

unwind::Supplement ModuleRules::find(std::uint64_t address) {
    if (known(address) == nullptr) learn(address);
    const Known* found = known(address);
    return found != nullptr ? found->rules.view() : unwind::Supplement{{.begin = address, .end = address + 1}, {}};
}

Function ModuleRules::function_at(std::uint64_t address) {
    const Known* found = known(address);
    if (found == nullptr || !found->entry) return {};
    work_.budget = budget_of_one_search;
    return follow(text_around(address), *found->entry, work_);
}

/// Adds a range. No range is kept that lies within another, so the order by ends is also the order by starts.
void ModuleRules::keep(Known range) {
    const std::uint64_t begin = range.rules.head.begin;
    const std::uint64_t end = range.rules.head.end;
    for (auto other = known_.upper_bound(begin); other != known_.end() && other->second.rules.head.begin < end;) {
        const OwnedSupplement& old = other->second.rules;
        if (!old.program.empty() && old.head.begin <= begin && old.head.end >= end) return;
        const bool gives_way = old.program.empty() || (old.head.begin >= begin && old.head.end <= end);
        other = gives_way ? known_.erase(other) : std::next(other);
    }
    known_.emplace(end, std::move(range));
}

/// Analyses the function that may begin at `entry`. Returns true if `address` has rules now.
bool ModuleRules::try_entry(const Text& text, std::uint64_t entry, std::uint64_t address) {
    if (work_.budget <= 0 || !tried_entries_.insert(entry).second) return false;
    for (OwnedSupplement& rules : write_rules(text, follow(text, entry, work_))) keep({std::move(rules), entry});
    return known(address) != nullptr;
}

void ModuleRules::learn(std::uint64_t address) {
    for (const unwind::FileTables* section : {&eh_frame_, &debug_frame_}) {
        if (auto copy = copy_fde(section->tables(), address)) return keep({std::move(*copy), {}});
    }
    const Text text = text_around(address);
    const std::uint64_t block = address - address % longest_way_on;
    Sweep around{{}, block, block + longest_way_on};
    if (text.holds(address) && budget_ > 0) {
        work_.budget = budget_of_one_search;
        bool is_found = try_entry(text, text.begin, address);
        for (const std::uint64_t way_back : {1 << 10, 8 << 10, 64 << 10}) {
            if (is_found) break;
            const std::uint64_t start = address - std::min(way_back, address - text.begin);
            around = sweep(text, start, address);
            budget_ -= static_cast<std::int64_t>(around.end - start) / 16;
            is_found = std::any_of(around.entries.rbegin(), around.entries.rend(),
                                   [&](std::uint64_t entry) { return try_entry(text, entry, address); });
            if (start == text.begin) break;
        }
        budget_ -= budget_of_one_search - work_.budget;
        if (is_found) return;
    }
    const auto next = known_.upper_bound(address);
    if (next != known_.begin()) around.begin = std::max(around.begin, std::prev(next)->first);
    if (next != known_.end()) around.end = std::min(around.end, next->second.rules.head.begin);
    keep({{{.begin = around.begin, .end = around.end}, {}}, {}});
}

Text ModuleRules::text_around(std::uint64_t address) {
    if (!image_ || image_->header().e_machine != arch::elf_machine) return {};
    for (const Elf64_Phdr& segment : image_->segments()) {
        const base::Bytes bytes = image_->bytes_of(segment);
        if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0 || address < segment.p_vaddr ||
            address - segment.p_vaddr >= bytes.size())
            continue;
        Text text{bytes, segment.p_vaddr, segment.p_vaddr, segment.p_vaddr + bytes.size()};
        if (!symbols_) symbols_ = symbol_bounds(*image_);
        const auto after = std::ranges::upper_bound(*symbols_, address);
        if (after != symbols_->begin()) text.begin = std::max(text.begin, *std::prev(after));
        if (after != symbols_->end()) text.end = std::min(text.end, *after);
        narrow_to_gap(text, eh_frame_.tables(), address);
        narrow_to_gap(text, debug_frame_.tables(), address);
        return text;
    }
    return {};
}

}  // namespace mpisample::derive
