#pragma once

#include <map>
#include <string>
#include <tuple>

#include "base/module.hpp"
#include "symbols/symbolizer.hpp"

namespace mpisample::model {

/// Keeps different functions of one name apart, since all tables add up by name. Add every module, then every frame,
/// and then mark them.
class Namesakes {
public:
    void add(const base::Module& module);
    void add(const base::Module& module, const symbols::Frame& frame);

    /// Gives the frame's name as little of its file, line or module as tells it from the others.
    void mark(const base::Module& module, symbols::Frame& frame);

private:
    struct Identity {
        std::string file;
        std::uint32_t line = 0;
        std::string module{};  ///< Its path.
        std::uint64_t unit = 0;

        bool operator<(const Identity& other) const {
            return std::tie(file, line, module, unit) < std::tie(other.file, other.line, other.module, other.unit);
        }
    };
    struct Member {
        std::uint64_t start = UINT64_MAX;
        std::string name{};  ///< Empty until it is asked for.
    };
    using Family = std::map<Identity, Member>;

    Identity identity_of(const base::Module& module, const symbols::Frame& frame) const;
    static void tell_apart(const std::string& name, bool is_python, Family& family);

    std::map<std::string, std::string> paths_;  ///< By build id, since copies of a file are one module.
    std::map<std::string, Family> families_;
};

}  // namespace mpisample::model
