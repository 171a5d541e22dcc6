#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mpisample/tracer/extension.hpp"

namespace mpisample::tracer {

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
        anywhere,       ///< Every file. Outside the program itself, a pattern of wildcards alone matches nothing.
        mpi_internals,
        mpi_calls,  ///< The calls that the MPI wrappers record.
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

    bool traces_mpi_calls() const;
    bool traces_mpi_call(std::string_view name) const;

    /// Whether any function at all may have to be patched, and whether any of this library.
    bool patches_anything() const;
    bool patches_in(const Library& library) const;

    /// `names` are all that the function goes by: each alias, mangled and demangled, or `libfoo.so+0x1230` where it
    /// has none. Demangled names also match without their parameters and scope. False for a function that the MPI
    /// wrappers record, which would count twice.
    bool patches(const Library& library, std::span<const std::string> names);

    /// One warning for each rule that patches() has not seen match.
    std::vector<std::string> unused_rule_warnings() const;

    /// What the user has to be told about the configuration file.
    const std::vector<std::string>& notices() const { return notices_; }

    const std::vector<Rule>& list() const { return rules_; }

private:
    std::vector<Rule> rules_;
    std::vector<bool> used_;
    std::vector<std::string> notices_;
};

}  // namespace mpisample::tracer
