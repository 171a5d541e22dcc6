#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "format/reader.hpp"
#include "symbols/symbolizer.hpp"

namespace mpisample::model {

/// Names addresses from many files, each once: add them all, resolve(), then look them up. The const functions may
/// run on several threads at once.
class CodeNames {
public:
    using ModuleIndex = std::uint32_t;

    /// The same index for the same code, whichever file it is from and wherever it was loaded.
    ModuleIndex add_module(const format::Module& module);
    void add_address(ModuleIndex module, std::uint64_t address);

    /// For code that is only listed, and may never have run. It gives no other function of its name a mark.
    void add_listed_address(ModuleIndex module, std::uint64_t address);

    /// Symbolizes all addresses that were added, tells functions of one name apart, and prints the symbolizer's
    /// warnings.
    void resolve(const symbols::Options& options, unsigned jobs);

    /// These throw base::Error for what was not added. A chain is empty in the profiler's own code.
    ModuleIndex find_module(const format::Module& module) const;
    const symbols::Chain& chain(ModuleIndex module, std::uint64_t address) const;

    const format::Module& module(ModuleIndex index) const { return modules_[index].module; }

private:
    struct Code {
        format::Module module;
        std::vector<std::uint64_t> addresses;
        std::vector<symbols::Chain> chains;
        std::vector<symbols::Frame> namesakes{};
        std::set<std::uint64_t> only_listed{};
    };
    using Identity = std::tuple<format::ModuleKind, std::string, std::string, std::string, std::string, std::uint64_t>;
    static Identity identity(const format::Module& module);

    void mark_namesakes();

    std::map<Identity, ModuleIndex> indices_;
    std::vector<Code> modules_;
};

}  // namespace mpisample::model
