#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "record/calls/options.hpp"

namespace mpisample::record::calls {

/// A library or program whose functions might be traced.
struct Library {
    std::string_view path;
    bool is_main_program = false;
    bool is_part_of_mpi = false;  ///< The MPI library, one of its support libraries, or a plug-in.
};

/// One choice of functions, from an option or a line of the configuration file.
struct Rule {
    enum class Scope {
        named_library,  ///< The files that `library` matches.
        anywhere,       ///< All files, but a glob skips the language runtimes, and a bare `*` all libraries.
        outside_mpi,    ///< The same, without the libraries of MPI.
        program,
        mpi_internals,
        mpi_calls,  ///< The MPI calls that the agent intercepts, as for --trace-mpi.
    };
    Scope scope = Scope::anywhere;
    std::string function;  ///< A glob.
    std::string library;   ///< A glob.
    bool on = true;
    bool ignore_case = false;
    std::string origin;  ///< How a message names it, such as "--trace solve*".
    bool warn_if_unused = false;
};

/// Which functions are traced. The last rule that matches decides, and without one a function is left alone.
class Rules {
public:
    /// Reads the configuration file, whose lines come after the options. Throws base::UsageError.
    explicit Rules(const Options& options);

    bool traces_mpi_calls() const { return traces_mpi_calls_; }

    /// The choice of MPI calls, in the form of channel::shared::Control::mpi_rules.
    std::string mpi_call_rules() const;

    /// Whether any function at all may have to be patched, and whether any of this library.
    bool patches_anything() const;
    bool patches_in(const Library& library) const;

    /// Whether to patch a function. `names` are all its names: each alias, mangled and demangled, or `libfoo.so+0x1230`
    /// if it has none. Demangled names also match without their parameters and scope. False for an MPI function that
    /// --trace-mpi records already, which would be counted twice.
    bool patches(const Library& library, std::span<const std::string> names);

    /// One warning for each rule that patches() has not seen match.
    std::vector<std::string> unused_rule_warnings() const;

    /// What the user has to be told about the configuration file.
    const std::vector<std::string>& notices() const { return notices_; }

private:
    void add(Rule rule);

    std::vector<Rule> rules_;
    std::unordered_multimap<std::string, std::size_t> by_lower_case_text_;
    std::vector<std::size_t> with_wildcards_;
    bool traces_mpi_calls_ = false;
    std::vector<bool> used_;
    std::vector<std::string> notices_;
};

}  // namespace mpisample::record::calls
