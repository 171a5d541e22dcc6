#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/module.hpp"

namespace mpisample::symbols {

struct Options {
    std::vector<std::string> debug_dirs;
    std::string sysroot;
    std::vector<std::string> run_folders;  ///< Where the recorder kept binaries and kernel symbols.
    bool inlines = true;
    bool lines = false;
};

/// How much a name can be trusted.
enum class NameKind : std::uint8_t {
    symbol,   ///< `name`, from a symbol table or from debug information.
    derived,  ///< `name (libfoo.so.1+0x1230)`: a description, derived from the contents of a stripped file.
    guess,    ///< `name? (libfoo.so.1+0x1230)`
    address,  ///< `libfoo.so.1+0x1230`
};

/// What tells a function that is local to its source file from others of its name. It is empty for any other.
struct Origin {
    std::string file;
    std::uint32_t line = 0;  ///< Of its definition, where there is DWARF.
    std::uint64_t unit = 0;  ///< Without DWARF, a number that only this function and its clones have in the module.
};

struct Frame {
    /// As shown to the user, but without `_[i]` and `_[k]`. It may hold any bytes: each output escapes for itself.
    std::string name;
    NameKind kind = NameKind::address;
    bool inlined = false;
    bool kernel = false;
    std::string file;  ///< The source file's full path; empty without Options::lines, or where it is not known.
    std::uint32_t line = 0;
    std::string module;                ///< The base name of the module.
    std::uint64_t function_start = 0;  ///< Of the function that holds the code; the address itself if there is none.
    bool in_openmp_runtime = false;    ///< By what the module exports.
    Origin origin;                     ///< Not for MPI and the languages' runtimes.
    std::uint32_t mark_size = 0;       ///< Of what model::Namesakes has appended to the name.

    std::string_view unmarked_name() const { return std::string_view(name).substr(0, name.size() - mark_size); }
};

/// The frames at one address, never none. The first is the function that holds the code, and each further one is
/// inlined into the one before.
using Chain = std::vector<Frame>;

struct Resolution {
    std::vector<Chain> chains;  ///< One for each address, in the same order.
    std::vector<std::string> warnings;

    /// The module's other functions that have the name of one in `chains`. They count when names are told apart, so
    /// that a function's name is the same in each run and each shard, whichever of them have samples there.
    std::vector<Frame> namesakes{};
};

/// Names addresses of one module. Its files are read anew in each call, so pass all addresses at once. The chain of an
/// address does not depend on the other addresses. Calls may run on several threads at once. A missing or damaged
/// file gives a warning and nameless frames, not an exception.
Resolution resolve(const Options& options, const base::Module& module, std::span<const std::uint64_t> addresses);

}  // namespace mpisample::symbols
