#pragma once

#include <cstdint>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "base/file.hpp"

namespace mpisample::record {

/// Prints a message once for a whole job, though every rank may have it to tell.
class Announcer {
public:
    /// `first_rank` is the lowest that is being recorded.
    Announcer(std::string run_name, std::uint32_t rank, std::uint32_t first_rank);

    /// The rank that creates the message's mark in the run's folder prints it. Of several messages with one topic,
    /// only the first is printed.
    void tell_by_folder(const std::string& run_folder, const std::string& text, const std::string& topic = {});

    /// For when the folder is the trouble. The first rank prints. It may not have this trouble, or not run under
    /// mpisample at all, so when it has had its time a few others stand in: at most one on each other node.
    void tell_by_rank(const std::string& text, bool is_late);

private:
    bool is_new(const std::string& text);
    bool claim_on_node(const std::string& text);

    std::string run_name_;
    std::uint32_t rank_, first_rank_;
    std::mutex mutex_;
    std::set<std::string> told_;
    std::vector<base::Descriptor> claims_;
};

}  // namespace mpisample::record
