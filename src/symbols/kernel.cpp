#include "symbols/kernel.hpp"

#include <map>

#include "base/text.hpp"
#include "elf/keep.hpp"
#include "symbols/spelling.hpp"

namespace mpisample::symbols {
namespace {

void read_saved_symbols(const std::string& path, std::map<std::uint64_t, Function>& by_end) {
    const std::string text = base::read_file(path).value_or("");
    auto lines = base::split(text, '\n');
    if (!lines.empty()) lines.pop_back();  // Empty, or cut short when its writer was killed.
    for (const std::string_view line : lines) {
        const auto fields = base::split(line, ' ');
        if (fields.size() != 3) continue;
        const auto start = base::parse_integer<std::uint64_t>(fields[0], 16);
        const auto end = base::parse_integer<std::uint64_t>(fields[1], 16);
        if (start && end && !by_end.contains(*end))
            by_end[*end] = {*start, *end, display_name(fields[2]), NameKind::symbol};
    }
}

}  // namespace

std::vector<Function> find_kernel_functions(const Options& options, const base::Module& module,
                                            std::span<const std::uint64_t> addresses) {
    std::map<std::uint64_t, Function> by_end;
    for (const std::string& run : options.run_folders) read_saved_symbols(elf::kept_path(run, module), by_end);

    std::vector<Function> functions;
    for (const std::uint64_t stored : addresses) {
        const std::uint64_t address = stored & elf::kernel_address_mask;
        const auto found = by_end.upper_bound(address);
        const bool covered = found != by_end.end() && found->second.start <= address;
        functions.push_back(covered ? found->second : Function{address, 0, {}, NameKind::address});
    }
    return functions;
}

}  // namespace mpisample::symbols
