#pragma once

// Whom a sample's MPI call waits for, read from its context.

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "model/profile.hpp"

namespace mpisample::analysis {

struct Partners {
    struct Peer {
        std::uint32_t rank = 0;  ///< In the world.
        std::int64_t tag = 0;    ///< Negative for any.
    };

    /// Keeps its memory, for the next sample.
    void read(format::Context context);

    /// Whether the first of several messages to arrive would end the wait.
    bool takes_any() const;

    std::string_view call;                      ///< Empty if the sample has no partners.
    std::vector<Peer> peers;                    ///< Senders first.
    bool has_more = false;                      ///< It also waits for something that is not named.
    std::optional<std::int64_t> any_source_in;  ///< A communicator.
    std::int64_t any_source_tag = 0;
    std::optional<std::int64_t> communicator;  ///< That of `collective`.
    std::int64_t collective = 0;               ///< The one that it waits in, or else the last one that it has begun.
    bool in_collective = false;
};

/// Numbers the sets of ranks that communicators have, across all files. Several threads may ask at once.
class RankGroups {
public:
    static constexpr std::uint32_t world = 0;

    explicit RankGroups(const model::Profile& profile);

    /// From a file's numbers to ours. One that the file does not define is left out.
    std::map<std::uint32_t, std::uint32_t> read(format::Reader& file);

    /// World ranks, sorted. Ask once all files are read.
    std::vector<std::uint32_t> members(std::uint32_t group) const;

    /// The place of a world rank in Profile::ranks, if it is recorded and chosen.
    std::optional<std::uint32_t> index_of_rank(std::uint32_t rank) const;

private:
    using Runs = std::vector<std::tuple<std::int64_t, std::int64_t, std::uint32_t>>;

    std::vector<std::uint32_t> ranks_;
    std::uint32_t world_size_ = 0;
    std::mutex mutex_;
    std::map<Runs, std::uint32_t> numbers_;
    std::vector<const Runs*> runs_;
};

}  // namespace mpisample::analysis
