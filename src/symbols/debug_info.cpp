// Looks addresses up in DWARF. A profile needs few of a binary's addresses, so no index is built. The addresses are
// grouped by compilation unit, and each unit's tree of entries (DIEs) is walked with the addresses that it covers.

#include "symbols/debug_info.hpp"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <unordered_map>

#include "symbols/dwarf_file.hpp"
#include "symbols/dwarf_names.hpp"
#include "symbols/line_program.hpp"
#include "symbols/split_unit.hpp"

namespace mpisample::symbols {
namespace {

/// Entries nest a few dozen deep. This keeps a damaged file from overflowing the stack.
constexpr int deepest_nesting = 400;

struct Query {
    std::uint64_t address = 0;
    std::vector<Dwarf_Die> scopes;  ///< The function, then the inlined calls.
    SourceChain* answer = nullptr;
};

/// In order of address.
using Queries = std::vector<Query*>;

void add_between(const Queries& queries, Dwarf_Addr start, Dwarf_Addr end, Queries& found) {
    if (is_discarded(start)) return;
    auto at = std::ranges::lower_bound(queries, start, {}, &Query::address);
    for (; at != queries.end() && (*at)->address < end; ++at) found.push_back(*at);
}

void put_in_order(Queries& queries) {
    std::ranges::sort(queries);  // They point into one array that is sorted by address.
    queries.erase(std::unique(queries.begin(), queries.end()), queries.end());
}

/// `split` is the entry's unit if that lies in a split file, and otherwise null.
std::vector<elf::AddressRange> ranges_of(Dwarf_Die die, const SplitUnit* split) {
    if (split != nullptr) return split->ranges_of(die);
    std::vector<elf::AddressRange> ranges;
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;)
        ranges.push_back({start, end});
    return ranges;
}

Queries covered_by(Dwarf_Die die, const SplitUnit* split, const Queries& queries) {
    Queries found;
    for (const auto [start, end] : ranges_of(die, split)) add_between(queries, start, end, found);
    put_in_order(found);
    return found;
}

Dwarf_Word number_attribute(Dwarf_Die die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    return dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) == 0 ? value : 0;
}

/// Adds the inlined calls under `parent` to the queries that they cover. `level` is the number of scopes that enclose
/// its children. If two entries claim an address, the first gets it.
void find_inlined_calls(Dwarf_Die parent, const SplitUnit* split, const Queries& queries, std::size_t level,
                        int depth) {
    if (depth > deepest_nesting) return;
    for_each_child(parent, [&](Dwarf_Die& child) {
        const int tag = dwarf_tag(&child);
        if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
            return find_inlined_calls(child, split, queries, level, depth + 1);
        if (tag != DW_TAG_inlined_subroutine) return;
        Queries inside = covered_by(child, split, queries);
        std::erase_if(inside, [&](const Query* query) { return query->scopes.size() != level; });
        for (Query* query : inside) query->scopes.push_back(child);
        if (!inside.empty()) find_inlined_calls(child, split, inside, level + 1, depth + 1);
    });
}

/// Most functions are children of the unit or of a namespace. With `everywhere`, the slower search also enters
/// functions and classes.
void find_subprograms(Dwarf_Die parent, const SplitUnit* split, const Queries& queries, bool everywhere, int depth) {
    if (depth > deepest_nesting) return;
    for_each_child(parent, [&](Dwarf_Die& child) {
        const int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram) {
            Queries inside = covered_by(child, split, queries);
            std::erase_if(inside, [](const Query* query) { return !query->scopes.empty(); });
            for (Query* query : inside) query->scopes.push_back(child);
            if (!inside.empty()) find_inlined_calls(child, split, inside, 1, depth + 1);
        }
        if (everywhere || tag == DW_TAG_namespace || tag == DW_TAG_module)
            find_subprograms(child, split, queries, everywhere, depth + 1);
    });
}

class UnitReader {
public:
    UnitReader(Dwarf_Die unit, const SplitUnit* split, bool lines, bool with_origins)
        : unit_(unit),
          split_(split),
          entries_(split != nullptr ? split->entries() : unit),
          lines_(lines),
          with_origins_(with_origins) {
        if (lines) read_lines_if_some_are_discarded();
    }

    void answer(const Queries& queries) {
        find_subprograms(entries_, split_, queries, false, 0);
        if (std::ranges::any_of(queries, [](const Query* query) { return query->scopes.empty(); }))
            find_subprograms(entries_, split_, queries, true, 0);
        for (Query* query : queries) describe(*query);
    }

private:
    void describe(Query& query) {
        std::vector<SourceFrame>& frames = query.answer->frames;
        frames.resize(std::max<std::size_t>(query.scopes.size(), 1));
        for (std::size_t i = 0; i < query.scopes.size(); ++i) {
            std::tie(frames[i].name, frames[i].origin) = identify(query.scopes[i]);
            if (lines_ && i > 0) locate_call(query.scopes[i], frames[i - 1]);
        }
        if (lines_) locate_address(query.address, frames.back());
        if (!query.scopes.empty()) query.answer->function_start = ranges_of(query.scopes[0], split_).front().start;
    }

    const std::pair<std::string, Origin>& identify(Dwarf_Die scope) {
        const auto [entry, is_new] = names_.try_emplace(scope.addr);
        if (!is_new) return entry->second;
        entry->second.first = name_of_function(scope, entries_);
        int line = 0;
        if (with_origins_ && dwarf_hasattr_integrate(&scope, DW_AT_external) == 0 &&
            dwarf_decl_line(&scope, &line) == 0) {
            SourceFrame definition;
            // libdw takes file 0 for none, but in DWARF 5 it is the unit's own. After link-time optimisation, that may
            // be another unit than the one that holds the code.
            const char* const file = split_ == nullptr ? dwarf_decl_file(&scope) : nullptr;
            Dwarf_Die unit = entries_;
            if (Dwarf_Attribute stated;
                split_ == nullptr && dwarf_attr_integrate(&scope, DW_AT_decl_line, &stated) != nullptr)
                dwarf_cu_die(stated.cu, &unit, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
            locate(file != nullptr ? file : dwarf_diename(&unit), static_cast<Dwarf_Word>(line), definition);
            entry->second.second = {std::filesystem::path(definition.file).lexically_normal(), definition.line};
        }
        return entry->second;
    }

    void locate(const char* file, Dwarf_Word line, SourceFrame& frame) const {
        if (file == nullptr || line == 0) return;
        const std::string_view folder = text_attribute(unit_, DW_AT_comp_dir);
        // For DWARF 5, libdw has already prefixed the compilation folder. If that is relative, do not add it twice.
        const bool whole =
            *file == '/' || folder.empty() || std::string_view(file).starts_with(std::string(folder) + "/");
        frame.file = whole ? file : std::string(folder) + "/" + file;
        frame.line = static_cast<std::uint32_t>(line);
    }

    const char* file_name(Dwarf_Word index) {
        Dwarf_Files* files = nullptr;
        return dwarf_getsrcfiles(&unit_, &files, nullptr) == 0 ? dwarf_filesrc(files, index, nullptr, nullptr)
                                                               : nullptr;
    }

    void locate_call(Dwarf_Die call, SourceFrame& caller) {
        locate(file_name(number_attribute(call, DW_AT_call_file)), number_attribute(call, DW_AT_call_line), caller);
    }

    void read_lines_if_some_are_discarded() {
        Dwarf_Lines* rows = nullptr;
        std::size_t count = 0;
        Dwarf_Addr lowest = 0;
        if (dwarf_getsrclines(&unit_, &rows, &count) != 0 || count == 0) return;
        if (dwarf_lineaddr(dwarf_onesrcline(rows, 0), &lowest) != 0 || !is_discarded(lowest)) return;

        std::size_t size = 0;
        const char* const file = elf_rawfile(dwarf_getelf(dwarf_cu_getdwarf(unit_.cu)), &size);
        const auto image = elf::Image::parse({reinterpret_cast<const std::uint8_t*>(file), size});
        const elf::Section* const section = image ? image->section(".debug_line") : nullptr;
        kept_lines_ = lines_of_kept_code(section != nullptr ? section->bytes : base::Bytes(),
                                         number_attribute(unit_, DW_AT_stmt_list));
    }

    void locate_address(std::uint64_t address, SourceFrame& frame) {
        if (kept_lines_) {
            const auto next = std::ranges::upper_bound(*kept_lines_, address, {}, &LineRange::start);
            if (next == kept_lines_->begin() || address >= std::prev(next)->end) return;
            return locate(file_name(std::prev(next)->file), std::prev(next)->line, frame);
        }
        Dwarf_Line* const row = dwarf_getsrc_die(&unit_, address);
        int line = 0;
        if (dwarf_lineno(row, &line) == 0 && line > 0)
            locate(dwarf_linesrc(row, nullptr, nullptr), static_cast<Dwarf_Word>(line), frame);
    }

    Dwarf_Die unit_;
    const SplitUnit* split_;
    Dwarf_Die entries_;
    bool lines_, with_origins_;
    std::optional<std::vector<LineRange>> kept_lines_;
    std::unordered_map<const void*, std::pair<std::string, Origin>> names_;
};

/// Groups the queries by the unit that covers them. .debug_aranges is the quick way, but clang does not write it, so
/// the units' own ranges are searched for the rest.
std::map<Dwarf_Off, Queries> queries_by_unit(Dwarf* dwarf, const Queries& queries) {
    std::map<Dwarf_Off, Queries> by_unit;
    Dwarf_Aranges* table = nullptr;
    std::size_t count = 0;
    if (dwarf_getaranges(dwarf, &table, &count) != 0) count = 0;
    for (std::size_t i = 0; i < count; ++i) {
        Dwarf_Addr start = 0;
        Dwarf_Word size = 0;
        Dwarf_Off unit = 0;
        if (dwarf_getarangeinfo(dwarf_onearange(table, i), &start, &size, &unit) == 0)
            add_between(queries, start, start + size, by_unit[unit]);
    }

    std::set<const Query*> placed;
    for (auto& [unit, found] : by_unit) {
        put_in_order(found);
        placed.insert(found.begin(), found.end());
    }
    if (placed.size() == queries.size()) return by_unit;

    Queries rest = queries;
    std::erase_if(rest, [&](const Query* query) { return placed.contains(query); });
    Dwarf_Die unit;
    for (Dwarf_CU* at = nullptr; dwarf_get_units(dwarf, at, &at, nullptr, nullptr, &unit, nullptr) == 0;)
        if (unit.addr != nullptr && !by_unit.contains(dwarf_dieoffset(&unit)))
            by_unit[dwarf_dieoffset(&unit)] = covered_by(unit, nullptr, rest);
    return by_unit;
}

}  // namespace

std::vector<SourceChain> read_debug_info(ModuleFiles& files, const Options& options, bool with_origins,
                                         std::span<const std::uint64_t> sorted_addresses) {
    std::vector<SourceChain> chains(sorted_addresses.size());
    const elf::File* const file = files.with_dwarf();
    if (file == nullptr) return chains;

    std::optional<DwarfFile> shared;
    if (const elf::File* shared_file = files.shared_debug_file(*file))
        shared.emplace(shared_file->image, options.lines || with_origins);
    const DwarfFile dwarf(file->image, options.lines || with_origins);
    if (shared) dwarf_setalt(dwarf.get(), shared->get());

    std::vector<Query> storage(sorted_addresses.size());
    Queries queries;
    for (std::size_t i = 0; i < storage.size(); ++i)
        queries.push_back(&(storage[i] = {sorted_addresses[i], {}, &chains[i]}));

    SplitFiles split_files(files);
    std::vector<std::string> missing;
    for (auto& [offset, inside] : queries_by_unit(dwarf.get(), queries)) {
        // Several units describe the one copy of an inline function that the linker kept. That copy came from the first
        // of them.
        std::erase_if(inside, [](const Query* query) { return !query->scopes.empty(); });
        Dwarf_Die unit;
        if (inside.empty() || dwarf_offdie(dwarf.get(), offset, &unit) == nullptr) continue;
        std::unique_ptr<SplitUnit> split;
        if (const std::string_view name = split_file_name(unit); !name.empty()) {
            split = SplitUnit::find(unit, file->image, files, split_files);
            // With -fsplit-dwarf-inlining the skeleton has the inlined calls too.
            if (!split && options.inlines && dwarf_haschildren(&unit) <= 0) missing.emplace_back(name);
        }
        UnitReader(unit, split.get(), options.lines, with_origins).answer(inside);
    }
    files.explain_missing_split_files(missing);
    return chains;
}

}  // namespace mpisample::symbols
