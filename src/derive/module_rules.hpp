#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "derive/rule_writer.hpp"
#include "elf/image.hpp"
#include "unwind/file_tables.hpp"

namespace mpisample::derive {

/// Finds unwind rules for the code of one file that a search of its .eh_frame_hdr misses. They come from a full scan of
/// .eh_frame, from .debug_frame, or else from analysing the instructions. The file's bytes are not trusted, and must
/// outlive this object.
class ModuleRules {
public:
    /// In instructions. It limits the work on a large file that has no rules at all to a few seconds.
    static constexpr std::int64_t usual_budget = 4'000'000;

    /// `path` is used to find the separate debug file.
    explicit ModuleRules(base::Bytes file, const std::string& path = "", std::int64_t budget = usual_budget);

    /// Rules for a range that contains the address, with an empty program if there are none. Valid until the next call.
    unwind::Supplement find(std::uint64_t address);

    /// The analysis from which find() has derived the rules for this address. It has no steps if they were not derived.
    Function function_at(std::uint64_t address);

private:
    struct Known {
        OwnedSupplement rules;
        std::optional<std::uint64_t> entry;
    };

    const Known* known(std::uint64_t address) const;
    void keep(Known range);
    void learn(std::uint64_t address);
    Text text_around(std::uint64_t address);
    bool try_entry(const Text& text, std::uint64_t entry, std::uint64_t address);

    std::optional<elf::Image> image_;
    std::vector<std::uint8_t> debug_frame_bytes_;
    unwind::FileTables eh_frame_, debug_frame_;
    std::optional<std::vector<std::uint64_t>> symbols_;  ///< The sorted starts and ends of functions.
    std::map<std::uint64_t, Known> known_;               ///< Keyed by the end of the range.
    std::set<std::uint64_t> tried_entries_;
    Work work_;
    std::int64_t budget_;
};

}  // namespace mpisample::derive
