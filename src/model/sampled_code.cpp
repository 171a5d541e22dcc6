#include "model/sampled_code.hpp"

#include "elf/keep.hpp"
#include "format/kept_code.hpp"
#include "model/stack_map.hpp"
#include "symbols/module_files.hpp"
#include "unwind/file_tables.hpp"

namespace mpisample::model {
namespace {

using SamplesByAddress = std::map<std::uint64_t, AddressSamples>;
using CodeByAddress = std::map<std::uint64_t, SampledCode>;

std::map<CodeNames::ModuleIndex, SamplesByAddress> samples_by_module(const StackMap& map, std::uint64_t least,
                                                                     const std::function<bool(StackId)>& wanted) {
    std::map<CodeNames::ModuleIndex, std::uint64_t> weights;
    const auto counts = [&](AddressTree::Id id) { return map.running[id] != 0 && wanted(map.named(id)); };
    for (AddressTree::Id id = AddressTree::root + 1; id < map.tree.size(); ++id) {
        if (counts(id)) weights[map.tree[id].module] += map.running[id];
    }
    std::map<CodeNames::ModuleIndex, SamplesByAddress> modules;
    for (const auto& [module, weight] : weights) {
        if (module < AddressTree::truncation_mark && weight >= least &&
            map.code.module(module).kind == format::ModuleKind::file)
            modules[module];
    }
    std::vector<std::uint64_t> in_callees(map.tree.size());
    for (AddressTree::Id id = map.tree.size() - 1; id != AddressTree::root && !modules.empty(); --id) {
        const AddressTree::Node node = map.tree[id];
        in_callees[node.caller] += in_callees[id] + map.running[id];
        const auto module = modules.find(node.module);
        if (module == modules.end()) continue;
        AddressSamples& samples = module->second[node.address];
        samples.callees += in_callees[id];
        if (!counts(id)) continue;
        samples.self += map.running[id];
        samples.stacks.push_back(map.named(id));
    }
    return modules;
}

SampledCode* code_at(CodeByAddress& codes, std::uint64_t address) {
    const auto next = codes.upper_bound(address);
    if (next == codes.begin()) return nullptr;
    SampledCode& code = std::prev(next)->second;
    return address - code.address < code.bytes.size() ? &code : nullptr;
}

CodeByAddress code_of_original(const elf::Image& image, const format::Module& module, const SamplesByAddress& samples) {
    const unwind::FileTables file_tables(image.file());
    CodeByAddress codes;
    for (const auto& [address, here] : samples) {
        if (here.self == 0 || file_tables.tables() == nullptr || code_at(codes, address) != nullptr) continue;
        const auto [start, end] = elf::function_range_at(*file_tables.tables(), address);
        const base::Bytes rest = image.bytes_at(start), bytes = rest.first(std::min(rest.size(), end - start));
        codes[start] = {module, image.header().e_machine, start, {bytes.begin(), bytes.end()}};
    }
    return codes;
}

CodeByAddress code_of_run(const Profile& profile, const format::Module& module) {
    CodeByAddress codes;
    for (std::size_t index = 0; index < profile.ranks.size(); ++index) {
        if (!format::keeps_code(profile.ranks[index].rank)) continue;
        const auto rank = profile.open_rank(index);
        rank->read_kept_code([&](const format::KeptCode& kept) {
            if (elf::kept_id(rank->contents().modules[kept.module]) == elf::kept_id(module))
                codes[kept.address] = {module, kept.elf_machine, kept.address, {kept.bytes.begin(), kept.bytes.end()}};
        });
    }
    return codes;
}

}  // namespace

SampledCodes find_sampled_code(const Profile& profile, std::uint64_t least,
                               const std::function<bool(StackId)>& wanted) {
    SampledCodes result;
    if (!profile.stack_map) return result;
    for (auto& [index, samples] : samples_by_module(*profile.stack_map, least, wanted)) {
        const format::Module& module = profile.stack_map->code.module(index);
        const std::optional<elf::File> original = symbols::open_original(profile.selection.symbols, module);
        CodeByAddress codes =
            original ? code_of_original(original->image, module, samples) : code_of_run(profile, module);
        for (auto& [address, here] : samples) {
            SampledCode* const code = code_at(codes, address);
            if (code == nullptr) {
                if (here.self != 0) result.missing[module.path] += here.self;
                continue;
            }
            code->self += here.self;
            code->samples[address] = std::move(here);
        }
        for (auto& [address, code] : codes) {
            if (code.self != 0 && code.self >= least) result.found.push_back(std::move(code));
        }
    }
    return result;
}

std::vector<symbols::Chain> name_with_lines(const Profile& profile, const format::Module& module,
                                            std::span<const std::uint64_t> addresses) {
    symbols::Options options = profile.selection.symbols;
    options.run_folders = profile.run.folders;
    options.lines = true;
    // The symbolizer's warnings were already printed when the profile was loaded.
    return symbols::resolve(options, module, addresses).chains;
}

}  // namespace mpisample::model
