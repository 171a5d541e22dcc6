#include "record/storage/code_keeper.hpp"

#include "arch/cpu.hpp"
#include "format/kept_code.hpp"
#include "runtimes/libraries.hpp"

namespace mpisample::record {

/// A module that is left out is entered as a single function that is never written.
CodeKeeper::Functions::iterator CodeKeeper::function_at(base::PackedFrame frame) {
    const auto next = functions_.upper_bound({frame.module(), frame.address()});
    if (next != functions_.begin()) {
        const auto known = std::prev(next);
        if (known->first.first == frame.module() && frame.address() < known->second.end) return known;
    }
    KnownModule& module = catalog_[frame.module()];
    if (module.description.kind != format::ModuleKind::file || module.tables() == nullptr ||
        runtimes::library_kind(file_name(module.description.path)) != runtimes::LibraryKind::own)
        return functions_.try_emplace({frame.module(), 0}, Function{UINT64_MAX, 0, true}).first;
    const elf::AddressRange range = elf::function_range_at(*module.tables(), frame.address());
    return functions_.try_emplace({frame.module(), range.start}, Function{range.end, 0, range.end == 0}).first;
}

void CodeKeeper::write_hot(format::Writer& writer, std::uint64_t room_bytes) {
    constexpr std::uint64_t fewest_samples = 8, hot_part = 100;
    samples_ += unsorted_.size();
    for (const base::PackedFrame frame : std::exchange(unsorted_, {})) {
        auto& [place, function] = *function_at(frame);
        if (function.is_settled || ++function.samples < std::max(fewest_samples, samples_ / hot_part)) continue;
        function.is_settled = true;
        const auto [number, start] = place;
        const KnownModule& module = catalog_[number];
        const auto image = elf::Image::parse(module.bytes);
        const base::Bytes code = image ? image->bytes_at(start) : base::Bytes();
        const std::uint64_t size = function.end - start;
        if (!module.id || size > std::min({bytes_left_, room_bytes, code.size()})) continue;
        format::add_kept_code(writer, {*module.id, arch::elf_machine, start, code.first(size)});
        bytes_left_ -= size;
        room_bytes -= size;
    }
}

}  // namespace mpisample::record
