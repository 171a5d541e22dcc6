#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "elf/keep.hpp"
#include "elf/kept_file.hpp"

namespace mpisample::elf {
namespace {

/// The code symbols of the running kernel. /proc/kallsyms is read line by line, since the wrapper's memory counts
/// against the job's.
class KernelTable {
public:
    KernelTable() {
        const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen("/proc/kallsyms", "re"), std::fclose);
        std::array<char, 1024> line{};
        while (file && std::fgets(line.data(), line.size(), file.get()) != nullptr && add(line.data())) {
        }
        // Of several names for one address, the one with the fewest leading underscores comes last and is found.
        std::ranges::stable_sort(entries_, [this](const Entry& a, const Entry& b) {
            return a.start != b.start ? a.start < b.start : underscores(a) > underscores(b);
        });
    }

    /// The line that describes the symbol at an address, or an empty string.
    std::string line_for(std::uint64_t address) const {
        // kallsyms has no sizes. A greater distance to the next symbol is the gap after a kernel module, not a
        // function.
        constexpr std::uint64_t longest_function = 128 << 10;
        const auto next = std::ranges::upper_bound(entries_, address & kernel_address_mask, {}, &Entry::start);
        if (next == entries_.begin() || next == entries_.end()) return {};
        const Entry& entry = *std::prev(next);
        if (next->start - entry.start > longest_function) return {};
        return fmt::format("{:x} {:x} {}\n", entry.start, next->start, name(entry));
    }

private:
    struct Entry {
        std::uint64_t start;
        std::uint32_t name_offset;
        std::uint32_t name_size;
    };

    /// Takes `ADDRESS TYPE NAME[\t[MODULE]]`. False once it is clear that the addresses are hidden.
    bool add(std::string_view line) {
        const auto fields = base::split(line.substr(0, line.find_first_of("\t\n")), ' ');
        if (fields.size() != 3 || fields[1].find_first_of("tTwW") != 0) return true;
        const std::uint64_t start = base::parse_integer<std::uint64_t>(fields[0], 16).value_or(0);
        if (start == 0) return false;
        if (fields[2].starts_with("__pfx_")) return true;  // Padding before a function.
        entries_.push_back({start & kernel_address_mask, static_cast<std::uint32_t>(names_.size()),
                            static_cast<std::uint32_t>(fields[2].size())});
        names_ += fields[2];
        return true;
    }

    std::string_view name(const Entry& entry) const { return {names_.data() + entry.name_offset, entry.name_size}; }
    std::size_t underscores(const Entry& entry) const { return name(entry).find_first_not_of('_'); }

    std::vector<Entry> entries_;
    std::string names_;
};

}  // namespace

std::string keep_kernel_symbols(const std::string& run_folder, const std::string& boot_id,
                                std::span<const std::uint64_t> new_addresses) {
    if (new_addresses.empty()) return {};
    static const KernelTable table;

    std::vector<std::string> lines;
    for (const std::uint64_t address : new_addresses) lines.push_back(table.line_for(address));
    std::ranges::sort(lines);
    lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
    std::string text;
    for (const std::string& line : lines) text += line;
    if (text.empty()) return {};

    base::Module kernel;
    kernel.kind = base::ModuleKind::kernel;
    kernel.content_id = boot_id;
    // Appends from one node are not interleaved, even on NFS.
    base::Descriptor file = create_kept_file(kept_path(run_folder, kernel), O_WRONLY | O_APPEND);
    const base::Bytes bytes = base::bytes_of(text);
    if (file && base::write_all(file.get(), bytes) && file.close()) return {};
    return fmt::format(
        "cannot keep a copy of the kernel's symbols ({}), so kernel frames lack names: choose another folder with -o",
        base::errno_text(errno));
}

}  // namespace mpisample::elf
