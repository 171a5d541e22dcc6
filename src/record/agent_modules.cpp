#include "record/agent_modules.hpp"

#include <cstring>

namespace mpisample::record {

KnownModule& AgentModules::find(std::uint32_t number, pid_t pid) {
    if (number == channel::anonymous_module || number > UINT16_MAX) return catalog_[ModuleCatalog::anonymous];
    if (number >= known_.size()) known_.resize(number + 1, ModuleCatalog::anonymous);
    std::uint16_t& known = known_[number];
    if (known == ModuleCatalog::anonymous)
        known = static_cast<std::uint16_t>(number < channel::max_modules ? read_file(number, pid) : read_label(number));
    // An ImageFile stays mapped only while it has users, so each process that uses it must be registered.
    if (const auto& in_image = catalog_[known].in_image; in_image && !in_image->is_used_by(pid)) read_file(number, pid);
    return catalog_[known];
}

std::uint32_t AgentModules::read_file(std::uint32_t number, pid_t pid) {
    const channel::Channel& shared = channel_.shared();
    const std::size_t place = shared.module_places[number];
    channel::ModuleEntry entry;
    if (place == 0 || place - 1 + sizeof entry >= shared.modules.size()) return ModuleCatalog::anonymous;
    std::memcpy(&entry, &shared.modules[place - 1], sizeof entry);
    const std::string_view rest(shared.modules.begin() + (place - 1 + sizeof entry), shared.modules.end());
    KnownModule& module = catalog_.from_agent(entry, std::string(rest.substr(0, entry.path_size)), pid);
    module.description.load_bias = entry.bias;
    return module.number;
}

std::uint32_t AgentModules::read_label(std::uint32_t number) {
    if (!labels_) labels_ = channel_.map(channel::labels_part(channel_.slot_count()));
    if (!labels_) return ModuleCatalog::anonymous;
    const auto label = reinterpret_cast<const channel::Labels*>(labels_.bytes().data())->find(number);
    return label ? catalog_.label_frame(label->kind, label->name, label->file, 0).module() : ModuleCatalog::anonymous;
}

}  // namespace mpisample::record
