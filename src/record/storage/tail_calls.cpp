#include "record/storage/tail_calls.hpp"

#include "arch/cpu.hpp"
#include "runtimes/libraries.hpp"

namespace mpisample::record {

elf::AddressRange TailCalls::function_called_by(base::PackedFrame caller) {
    KnownModule& module = catalog_[caller.module()];
    if (module.description.kind != format::ModuleKind::file ||
        runtimes::library_kind(file_name(module.description.path)) != runtimes::LibraryKind::own ||
        module.tables() == nullptr)
        return {};
    const unwind::FrameTables& tables = *module.tables();
    const std::uint64_t size = caller.address() + 1 - tables.code_address;
    if (size > tables.code.size()) return {};
    const auto target = arch::Machine::of(arch::elf_machine).last_call({tables.code_address, tables.code.first(size)});
    const auto function = target ? unwind::find_fde(tables, *target) : std::nullopt;
    return function && function->begin == target ? elf::AddressRange{function->begin, function->end}
                                                 : elf::AddressRange();
}

std::optional<std::uint64_t> TailCalls::missing_between(base::PackedFrame caller, base::PackedFrame callee) {
    constexpr std::size_t most_remembered = 1 << 16;
    if (called_.size() == most_remembered) called_.clear();
    const auto [entry, is_new] = called_.try_emplace(caller.bits());
    elf::AddressRange& called = entry->second;
    if (is_new) called = function_called_by(caller);
    const bool is_inside =
        callee.module() == caller.module() && callee.address() >= called.start && callee.address() < called.end;
    if (called.end == 0 || is_inside) return std::nullopt;
    return std::exchange(called, {}).start;
}

}  // namespace mpisample::record
