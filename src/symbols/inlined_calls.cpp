#include "symbols/inlined_calls.hpp"

#include <dwarf.h>

#include <algorithm>
#include <cctype>
#include <unordered_map>
#include <unordered_set>

#include "base/error.hpp"
#include "symbols/dwarf_file.hpp"
#include "symbols/dwarf_names.hpp"
#include "symbols/module_files.hpp"
#include "symbols/split_unit.hpp"

namespace mpisample::symbols {
namespace {

/// Takes the next identifier off a text. Fortran's last underscore is dropped.
std::string_view take_word(std::string_view& text) {
    const auto is_letter = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
    const auto* const begin = std::ranges::find_if(text, is_letter);
    const auto* const end = std::find_if_not(begin, text.end(), is_letter);
    const std::string_view word(begin, end);
    text = {end, text.end()};
    return word.substr(0, word.find_last_not_of('_') + 1);
}

/// GCC's partial inlining splits a function in two, and may then inline the second part back. That is no real call
/// site, and shows as a call whose location is the function's own declaration.
bool is_rejoined_part(Dwarf_Die& call) {
    const auto number = [&](unsigned name) {
        Dwarf_Attribute attribute;
        Dwarf_Word value = 0;
        return dwarf_formudata(dwarf_attr_integrate(&call, name, &attribute), &value) == 0 ? value : 0;
    };
    return number(DW_AT_call_column) != 0 && number(DW_AT_call_line) == number(DW_AT_decl_line) &&
           number(DW_AT_call_column) == number(DW_AT_decl_column);
}

class InlinedCallCounter {
public:
    explicit InlinedCallCounter(const std::set<std::string>& functions) : functions_(functions) {
        for (std::string_view name : functions) {
            while (!name.empty()) words_.insert(take_word(name));
        }
    }

    void read(Dwarf_Die parent, Dwarf_Die unit, int depth = 0) {
        constexpr int deepest = 400;  // A damaged file must not overflow the stack.
        for_each_child(parent, [&](Dwarf_Die& child) {
            if (dwarf_tag(&child) == DW_TAG_inlined_subroutine) add_call(child, unit);
            if (depth < deepest) read(child, unit, depth + 1);
        });
    }

    InlinedCalls counts;

private:
    void add_call(Dwarf_Die& call, Dwarf_Die unit) {
        // The full name is slow to build, so first rule out most calls by their plain name.
        std::string_view plain = text_attribute(call, DW_AT_name);
        if (!words_.contains(take_word(plain)) || is_rejoined_part(call)) return;
        Dwarf_Attribute attribute;
        Dwarf_Die origin;
        if (dwarf_formref_die(dwarf_attr(&call, DW_AT_abstract_origin, &attribute), &origin) == nullptr) return;
        const auto [name, is_new] = names_.try_emplace(origin.addr);
        if (is_new) name->second = name_of_function(call, unit);
        if (functions_.contains(name->second)) ++counts[name->second];
    }

    const std::set<std::string>& functions_;
    std::unordered_set<std::string_view> words_;
    std::unordered_map<const void*, std::string> names_;
};

}  // namespace

std::optional<InlinedCalls> count_inlined_calls(const Options& options, const base::Module& module,
                                                const std::set<std::string>& functions) {
    std::vector<std::string> already_told;
    ModuleFiles files(options, module, already_told);
    const elf::File* const file = files.with_dwarf();
    if (file == nullptr) return std::nullopt;
    try {
        std::optional<DwarfFile> shared;
        if (const elf::File* shared_file = files.shared_debug_file(*file)) shared.emplace(shared_file->image, false);
        const DwarfFile dwarf(file->image, false);
        if (shared) dwarf_setalt(dwarf.get(), shared->get());

        InlinedCallCounter counter(functions);
        SplitFiles split_files(files);
        // Kept alive, since the counter caches entries by their addresses.
        std::vector<std::unique_ptr<SplitUnit>> split_units;
        Dwarf_Die unit;
        for (Dwarf_CU* at = nullptr; dwarf_get_units(dwarf.get(), at, &at, nullptr, nullptr, &unit, nullptr) == 0;) {
            if (unit.addr == nullptr) continue;
            if (!split_file_name(unit).empty()) {
                if (!split_units.emplace_back(SplitUnit::find(unit, file->image, files, split_files)))
                    return std::nullopt;
                unit = split_units.back()->entries();
            }
            counter.read(unit, unit);
        }
        return std::move(counter.counts);
    } catch (const base::Error&) {
        return std::nullopt;
    }
}

}  // namespace mpisample::symbols
