#include "symbols/symbolizer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtimes/libraries.hpp"
#include "runtimes/openmp.hpp"
#include "symbols/debug_info.hpp"
#include "symbols/derived_names.hpp"
#include "symbols/kernel.hpp"
#include "symbols/module_files.hpp"
#include "symbols/origins.hpp"
#include "symbols/plt.hpp"
#include "symbols/spelling.hpp"
#include "symbols/symbol_tables.hpp"

namespace mpisample::symbols {
namespace {

using Addresses = std::span<const std::uint64_t>;

std::string short_name(const base::Module& module) {
    switch (module.kind) {
        case base::ModuleKind::vdso: return "[vdso]";
        case base::ModuleKind::kernel: return "[kernel]";
        case base::ModuleKind::anonymous: return "[anonymous]";
        default: return std::string(base::base_name(module.path));
    }
}

std::string spell(const Function& function, const std::string& module) {
    switch (function.kind) {
        case NameKind::symbol:
            return function.folded_with.empty() ? function.name
                                                : fmt::format("{}? (or {})", function.name, function.folded_with);
        case NameKind::derived: return fmt::format("{} ({}+{:#x})", function.name, module, function.start);
        case NameKind::guess: return fmt::format("{}? ({}+{:#x})", function.name, module, function.start);
        default: return fmt::format("{}+{:#x}", module, function.start);
    }
}

Chain chain_of(const Function& function, SourceChain source, const base::Module& module, const Options& options) {
    Frame outer;
    outer.kind = function.kind;
    outer.kernel = module.kind == base::ModuleKind::kernel;
    outer.module = short_name(module);
    outer.function_start = function.start;
    outer.name = spell(function, outer.module);
    outer.origin = source.frames.empty() || source.frames[0].name.empty() ? function.origin : source.frames[0].origin;

    Chain chain(1, outer);
    for (std::size_t i = 0; i < source.frames.size() && (i == 0 || options.inlines); ++i) {
        if (i > 0 && source.frames[i].name.empty()) break;
        if (i > 0) {
            chain.push_back(outer);
            chain.back().name = std::move(source.frames[i].name);
            chain.back().kind = NameKind::symbol;
            chain.back().inlined = true;
            chain.back().origin = std::move(source.frames[i].origin);
        }
        chain.back().file = std::move(source.frames[i].file);
        chain.back().line = source.frames[i].line;
    }
    return chain;
}

void name_plt_stubs(const ModuleFiles& files, Addresses addresses, std::vector<Function>& functions) {
    for (const elf::File& file : files.all()) {
        std::optional<Plt> plt;
        for (std::size_t i = 0; i < addresses.size(); ++i) {
            if (functions[i].kind == NameKind::symbol || !Plt::holds(file.image, addresses[i])) continue;
            if (!plt) plt.emplace(file.image);
            functions[i] = plt->stub_at(addresses[i]);
        }
    }
}

/// A program that has a runtime linked into it is still the user's code.
bool is_openmp_runtime(const ModuleFiles& files) {
    const elf::File* const file = files.with_section(".dynsym");
    if (file == nullptr || std::ranges::count(file->image.segments(), Elf64_Word{PT_INTERP}, &Elf64_Phdr::p_type) != 0)
        return false;
    const std::vector<elf::Symbol> exports = file->image.symbols(SHT_DYNSYM);
    return runtimes::openmp::is_runtime([&](std::string_view name) {
        return std::ranges::any_of(exports,
                                   [&](const elf::Symbol& symbol) { return symbol.defined && symbol.name == name; });
    });
}

/// Collects what the files of one module say about its sorted addresses, from the best source to the weakest.
struct ModuleLookup {
    std::vector<Function> functions;
    std::vector<SourceChain> sources;
    std::vector<std::string> warnings;
    std::vector<std::uint64_t> namesakes;  ///< See find_origins().
    bool in_openmp_runtime = false;

    ModuleLookup(const Options& options, const base::Module& module, Addresses addresses) : sources(addresses.size()) {
        if (module.kind == base::ModuleKind::kernel) {
            functions = find_kernel_functions(options, module, addresses);
            if (std::ranges::none_of(functions, &Function::named))
                warnings.emplace_back(
                    "kernel frames have no names: the run holds no kernel symbols, which are saved only where "
                    "/proc/kallsyms shows addresses");
        } else if (module.kind == base::ModuleKind::file || module.kind == base::ModuleKind::vdso) {
            read_files(options, module, addresses);
        } else {
            for (const std::uint64_t address : addresses) functions.push_back({address, 0, {}, NameKind::address});
        }
    }

private:
    void read_files(const Options& options, const base::Module& module, Addresses addresses) {
        ModuleFiles files(options, module, warnings);
        in_openmp_runtime = is_openmp_runtime(files);
        functions = find_functions(files, addresses);
        name_plt_stubs(files, addresses, functions);
        const bool with_origins = runtimes::library_kind(base::base_name(module.path)) == runtimes::LibraryKind::own;
        if (with_origins) namesakes = find_origins(files, functions);
        try {
            if (options.inlines || options.lines || files.with_section(".symtab") == nullptr)
                sources = read_debug_info(files, options, with_origins, addresses);
        } catch (const base::Error& error) {
            warnings.push_back(fmt::format("no inlined frames or lines for {}: {}", module.path, error.what()));
        }
        name_from_debug_info();
        derive_names(files, functions);
    }

    void name_from_debug_info() {
        for (std::size_t i = 0; i < functions.size(); ++i) {
            if (sources[i].frames.empty() || sources[i].frames[0].name.empty()) continue;
            if (functions[i].kind != NameKind::symbol || is_mangled(functions[i].name))
                functions[i] = {sources[i].function_start, 0, sources[i].frames[0].name, NameKind::symbol,
                                functions[i].folded_with};
        }
    }
};

}  // namespace

Resolution resolve(const Options& options, const base::Module& module, Addresses addresses) {
    if (addresses.empty()) return {};
    std::vector<std::uint64_t> sorted(addresses.begin(), addresses.end());
    std::ranges::sort(sorted);
    sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());

    ModuleLookup lookup(options, module, sorted);
    Resolution resolution{{}, std::move(lookup.warnings)};
    resolution.chains.reserve(addresses.size());
    for (const std::uint64_t address : addresses) {
        const auto i = static_cast<std::size_t>(std::ranges::lower_bound(sorted, address) - sorted.begin());
        resolution.chains.push_back(chain_of(lookup.functions[i], lookup.sources[i], module, options));
        for (Frame& frame : resolution.chains.back()) frame.in_openmp_runtime = lookup.in_openmp_runtime;
    }
    if (lookup.namesakes.empty()) return resolution;
    const ModuleLookup others(options, module, lookup.namesakes);
    for (std::size_t i = 0; i < lookup.namesakes.size(); ++i)
        resolution.namesakes.push_back(chain_of(others.functions[i], others.sources[i], module, options).front());
    return resolution;
}

}  // namespace mpisample::symbols
