#pragma once

// Folded stacks, as flamegraph.pl reads them: `outermost;...;innermost COUNT`.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/profile.hpp"
#include "output/output_file.hpp"

namespace mpisample::output {

/// Valid UTF-8 on one line: each control character and each byte that is not UTF-8 becomes `\xNN`.
std::string printable(std::string_view bytes);

/// Any bytes as one frame of a folded line. A second call changes nothing.
std::string folded_name(std::string_view bytes);

/// The same, with `file:line`, `_[i]` and `_[k]` where they apply.
std::string folded_name(const analysis::Frame& frame);

/// Counts by stack, whose frames are folded names joined by `;`.
using FoldedStacks = std::map<std::string, std::uint64_t, std::less<>>;

/// Adds the lines of a folded file; `-` is standard input. Throws base::Error if it is something else.
void read_folded(const std::string& path, FoldedStacks& stacks);

/// Whether a path names something other than a folder or a sample file.
bool may_be_folded(const std::string& path);

/// Writes the lines in the order of their bytes, each after the same root frames, which end in `;`.
void write_folded(FoldedStacks stacks, std::string_view roots, OutputFile& file);

/// Spells the stacks of a profile.
class StackSpeller {
public:
    explicit StackSpeller(const analysis::Profile& profile);

    /// With the frames for its kind, such as `[blocked]`.
    std::string spell(analysis::StackId stack, analysis::SampleKind kind) const;

private:
    const analysis::Profile& profile_;
    std::vector<std::string> names_;
};

}  // namespace mpisample::output
