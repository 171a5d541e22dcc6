#include "model/code_names.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/namesakes.hpp"
#include "model/parallel.hpp"
#include "model/warnings.hpp"

namespace mpisample::model {
namespace {

void keep_distinct(std::vector<std::uint64_t>& addresses) {
    std::sort(addresses.begin(), addresses.end());
    addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
}

symbols::Resolution name_label(const format::Module& label, std::span<const std::uint64_t> lines) {
    const bool is_python = label.kind == format::ModuleKind::python;
    symbols::Frame frame;
    frame.kind = symbols::NameKind::symbol;
    frame.name = is_python ? "py::" + label.name + ':' + std::string(base::base_name(label.path)) : label.name;
    if (is_python) frame.file = label.path;
    symbols::Resolution resolution;
    for (const std::uint64_t line : lines) {
        if (is_python) frame.line = static_cast<std::uint32_t>(line);
        resolution.chains.push_back({frame});
    }
    return resolution;
}

symbols::Resolution name_addresses(const symbols::Options& options, const format::Module& module,
                                   std::span<const std::uint64_t> addresses) {
    if (base::is_label(module.kind)) return name_label(module, addresses);
    symbols::Chain chain;
    if (module.kind == format::ModuleKind::anonymous) {
        chain.emplace_back().name = "[anonymous code]";
    } else if (module.kind != format::ModuleKind::profiler && !addresses.empty()) {
        return symbols::resolve(options, module, addresses);
    }
    return {std::vector(addresses.size(), chain), {}};
}

}  // namespace

CodeNames::Identity CodeNames::identity(const format::Module& module) {
    // Only the kernel's addresses depend on where it was loaded.
    const std::uint64_t bias = module.kind == format::ModuleKind::kernel ? module.load_bias : 0;
    return {module.kind, module.build_id, module.content_id, module.path, module.name, bias};
}

CodeNames::ModuleIndex CodeNames::add_module(const format::Module& module) {
    const auto [entry, is_new] = indices_.try_emplace(identity(module), static_cast<ModuleIndex>(modules_.size()));
    if (is_new) modules_.push_back({module, {}, {}});
    return entry->second;
}

void CodeNames::add_address(ModuleIndex module, std::uint64_t address) {
    std::vector<std::uint64_t>& addresses = modules_[module].addresses;
    if (addresses.size() == addresses.capacity()) {
        keep_distinct(addresses);
        addresses.reserve(2 * addresses.size());
    }
    addresses.push_back(address);
}

void CodeNames::add_listed_address(ModuleIndex module, std::uint64_t address) {
    modules_[module].only_listed.insert(address);
}

void CodeNames::resolve(const symbols::Options& options, unsigned jobs) {
    for (Code& code : modules_) {
        for (const std::uint64_t address : code.addresses) code.only_listed.erase(address);
        code.addresses.insert(code.addresses.end(), code.only_listed.begin(), code.only_listed.end());
        keep_distinct(code.addresses);
    }
    // Start with the modules that have the most addresses, so that a long job does not run alone at the end.
    std::vector<std::size_t> order(modules_.size());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
        return modules_[a].addresses.size() > modules_[b].addresses.size();
    });

    std::vector<std::vector<std::string>> warnings(modules_.size());
    for_each_index(order.size(), jobs, "naming code", [&](std::size_t index, unsigned) {
        Code& code = modules_[order[index]];
        symbols::Resolution resolution = name_addresses(options, code.module, code.addresses);
        code.chains = std::move(resolution.chains);
        code.namesakes = std::move(resolution.namesakes);
        warnings[index] = std::move(resolution.warnings);
    });
    mark_namesakes();

    std::set<std::string> distinct;
    for (const auto& of_module : warnings) distinct.insert(of_module.begin(), of_module.end());
    tell_some({distinct.begin(), distinct.end()}, "warnings about symbols");
}

void CodeNames::mark_namesakes() {
    Namesakes namesakes;
    for (const Code& code : modules_) namesakes.add(code.module);
    std::vector<std::pair<const format::Module*, symbols::Frame*>> frames;
    for (Code& code : modules_) {
        for (symbols::Frame& frame : code.namesakes) frames.emplace_back(&code.module, &frame);
        for (std::size_t index = 0; index < code.chains.size(); ++index) {
            if (code.only_listed.contains(code.addresses[index])) continue;
            for (symbols::Frame& frame : code.chains[index]) frames.emplace_back(&code.module, &frame);
        }
    }
    for (const auto& [module, frame] : frames) namesakes.add(*module, *frame);
    for (const auto& [module, frame] : frames) namesakes.mark(*module, *frame);
}

CodeNames::ModuleIndex CodeNames::find_module(const format::Module& module) const {
    const auto entry = indices_.find(identity(module));
    if (entry == indices_.end()) throw base::Error("a sample file changed while it was being read. Try again.");
    return entry->second;
}

const symbols::Chain& CodeNames::chain(ModuleIndex module, std::uint64_t address) const {
    const Code& code = modules_[module];
    const auto index = static_cast<std::size_t>(
        std::lower_bound(code.addresses.begin(), code.addresses.end(), address) - code.addresses.begin());
    if (index >= code.chains.size() || code.addresses[index] != address) {
        throw base::Error("a sample file changed while it was being read. Try again.");
    }
    return code.chains[index];
}

}  // namespace mpisample::model
