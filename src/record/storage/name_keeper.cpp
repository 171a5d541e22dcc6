#include "record/storage/name_keeper.hpp"

namespace mpisample::record {

void NameKeeper::add_module(format::ModuleId id, const KnownModule& module) {
    const bool is_kernel = module.description.kind == format::ModuleKind::kernel;
    const bool is_kept =
        !module.bytes.empty() && module.description.kind != format::ModuleKind::profiler && limit_bytes_ != 0;
    Source* source = nullptr;
    if (is_kernel || (is_kept && elf::Keeper::may_need_addresses(module.bytes))) {
        source = &sources_.emplace_back();
        source->description = module.description;
        source->mapped = module.mapping.bytes();
        source_by_id_.resize(id + 1);
        source_by_id_[id] = source;
    }
    if (!is_kept) return;
    storage_.copy_in_background([this, source, description = module.description, bytes = module.bytes,
                                 mapped = module.mapping.bytes()](const std::string& run_folder) {
        const elf::KeepResult result =
            keeper_for(run_folder).keep_binary(description, bytes, storage_.space().room_for_binaries());
        pass_on(result);
        if (source != nullptr) source->needs_addresses = result.needs_addresses;
        if (result.kept || source != nullptr) base::release_pages(mapped);
    });
}

void NameKeeper::add_frame(format::Frame frame) {
    Source* const source = frame.module < source_by_id_.size() ? source_by_id_[frame.module] : nullptr;
    if (source != nullptr && source->needs_addresses && source->seen.insert(frame.address).second)
        source->unsent.push_back(frame.address);
}

void NameKeeper::flush() {
    for (Source& source : sources_) {
        if (source.unsent.empty()) continue;
        storage_.copy_in_background(
            [this, &source, addresses = std::exchange(source.unsent, {})](const std::string& run_folder) {
                keep_addresses(run_folder, source, addresses);
            });
    }
}

elf::Keeper& NameKeeper::keeper_for(const std::string& run_folder) {
    if (!keeper_) keeper_.emplace(run_folder, ranks_, limit_bytes_);
    return *keeper_;
}

void NameKeeper::keep_addresses(const std::string& run_folder, const Source& source,
                                std::span<const std::uint64_t> addresses) {
    if (source.description.kind == format::ModuleKind::kernel) {
        if (storage_.space().room() == Room::none) return;
        return pass_on({false, elf::keep_kernel_symbols(run_folder, source.description.content_id, addresses)});
    }
    const elf::KeepResult result =
        keeper_for(run_folder).keep_addresses(source.description, addresses, storage_.space().room_for_binaries());
    pass_on(result);
    if (result.kept) base::release_pages(source.mapped);
}

void NameKeeper::pass_on(const elf::KeepResult& result) {
    storage_.hold_copies(result.files);
    if (!result.message.empty()) storage_.announce(result.message, "binaries");
}

}  // namespace mpisample::record
