#pragma once

#include <cstdint>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "base/file.hpp"

namespace mpisample::record {

/// Prints a message once for the whole job, even though every rank may want to print it.
class Announcer {
public:
    /// `first_rank` is the lowest that is being recorded.
    Announcer(std::string run_name, std::uint32_t rank, std::uint32_t first_rank);

    /// The rank that succeeds in creating the message's marker file in the run's folder prints it. Of several messages
    /// with the same topic, only the first is printed.
    void tell_by_folder(const std::string& run_folder, const std::string& text, const std::string& topic = {});

    /// For when the run's folder is unusable. The first rank prints the message. But that rank may not have the
    /// problem, or not run under mpisample at all. So with `is_late`, a few other ranks print it too, at most one on
    /// each node.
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
