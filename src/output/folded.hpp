#pragma once

// Folded stacks, as flamegraph.pl reads them: `outermost;...;innermost COUNT`.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/numbering.hpp"
#include "base/pair_table.hpp"
#include "model/profile.hpp"

namespace mpisample::output {

/// Valid UTF-8 on one line: each control character and each byte that is not UTF-8 becomes `\xNN`.
std::string printable(std::string_view bytes);

/// Escapes any bytes for use as one frame of a folded line. Applying it twice changes nothing more.
std::string folded_name(std::string_view bytes);

/// The same for a frame, with `file:line` and the suffixes `_[i]` (inlined), `_[j]` (generated), `_[t]` (restored after
/// a tail call) and `_[k]` (kernel) where they apply.
std::string folded_name(const model::Frame& frame);

/// Merges the stacks of several trees by their text. To save memory they are kept as a tree, and only one line at a
/// time is turned into text.
class FoldedStacks {
public:
    using Id = std::uint32_t;

    FoldedStacks();

    /// Trees are numbered from 0, and have to outlive this object. `program`, unless empty, renames the outermost
    /// frames.
    void add_tree(const model::StackTree& tree, const std::string& program = "");

    /// A stack of that tree, with the frames for its kind, such as `[blocked]`. Ids are less than size().
    Id add(std::size_t tree, model::StackId stack, model::SampleKind kind);
    Id size() const { return nodes_.size(); }

    /// Forgets the stacks, and keeps the trees.
    void clear();

    /// Visits the lines in byte order. `ending(id)` gives the text that follows a stack, such as its count, or nothing
    /// to leave the stack out.
    void spell(const std::function<std::optional<std::string>(Id)>& ending,
               const std::function<void(std::string_view line, Id)>& visit) const;

private:
    struct Source {
        const model::StackTree* tree;
        std::vector<std::uint32_t> names;  ///< By frame.
        std::vector<Id> ids;               ///< By stack; 0 until it is added.
        std::vector<model::StackId> added;
    };

    std::vector<Source> sources_;
    base::Numbering<std::string> names_;
    base::PairTable nodes_;  ///< Caller and name.
};

}  // namespace mpisample::output
