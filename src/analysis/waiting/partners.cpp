#include "analysis/waiting/partners.hpp"

#include <algorithm>
#include <array>

#include "base/byte_reader.hpp"
#include "format/partners.hpp"

namespace mpisample::analysis {

void Partners::read(format::Context context) {
    using format::ContextKey;
    call = {};
    peers.clear();
    has_more = in_collective = false;
    any_source_in = communicator = std::nullopt;
    std::int64_t last_communicator = 0, last_peer = format::mpi::no_peer;
    for (const auto [key, value] : context) {
        if (key == ContextKey::mpi_call) call = format::partners::call_name(value);
        if (key == ContextKey::communicator) last_communicator = value;
        if (key == ContextKey::collective && !in_collective) {
            communicator = last_communicator;
            in_collective = value > 0;
            collective = in_collective ? value : -std::max(value, -INT64_MAX);
        }
        if (key == ContextKey::peer) {
            last_peer = value;
            has_more |= value < format::mpi::any_peer;
        }
        if (key != ContextKey::tag) continue;
        const std::int64_t tag = value < format::mpi::any_tag ? format::partners::send_tag(value) : value;
        if (last_peer >= 0) peers.push_back({static_cast<std::uint32_t>(last_peer), tag});
        if (last_peer != format::mpi::any_peer) continue;
        any_source_in = last_communicator;
        any_source_tag = tag;
    }
}

bool Partners::takes_any() const {
    const auto is_another = [&](const Peer& peer) { return peer.rank != peers.front().rank; };
    return any_source_in ||
           ((call.ends_with("any") || call.ends_with("some")) && std::ranges::any_of(peers, is_another));
}

RankGroups::RankGroups(const model::Profile& profile) {
    constexpr std::uint32_t largest_world = 1 << 24;
    for (const model::Rank& rank : profile.ranks) ranks_.push_back(rank.rank);
    world_size_ =
        std::min(largest_world, std::max(profile.run.header.world_size, ranks_.empty() ? 0 : ranks_.back() + 1));
    runs_.push_back(&numbers_.emplace(Runs{{0, 1, world_size_}}, world).first->first);
}

std::map<std::uint32_t, std::uint32_t> RankGroups::read(format::Reader& file) {
    std::map<std::uint32_t, Runs> defined;
    file.read_extensions(std::array{format::partners::members_record}, [&](std::uint32_t, base::Bytes payload) {
        base::ByteReader fields(payload);
        const auto group = static_cast<std::uint32_t>(fields.uleb128());
        const auto first = static_cast<std::int32_t>(base::unzigzag(fields.uleb128()));
        const auto stride = static_cast<std::int32_t>(base::unzigzag(fields.uleb128()));
        const auto count = static_cast<std::uint32_t>(std::min<std::uint64_t>(fields.uleb128(), world_size_));
        if (fields.ok()) defined[group].emplace_back(first, stride, count);
    });
    std::map<std::uint32_t, std::uint32_t> ours{{format::partners::world_group, world}};
    const std::lock_guard lock(mutex_);
    for (auto& [group, runs] : defined) {
        const auto [place, is_new] = numbers_.try_emplace(std::move(runs), runs_.size());
        if (is_new) runs_.push_back(&place->first);
        ours.emplace(group, place->second);
    }
    return ours;
}

std::vector<std::uint32_t> RankGroups::members(std::uint32_t group) const {
    std::vector<std::uint32_t> found;
    for (const auto& [first, stride, count] : *runs_[group]) {
        for (std::uint32_t i = 0; i < count && found.size() < world_size_; ++i) {
            const std::int64_t rank = first + i * stride;
            if (rank < 0 || rank >= world_size_) break;
            found.push_back(static_cast<std::uint32_t>(rank));
        }
    }
    std::ranges::sort(found);
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
}

std::optional<std::uint32_t> RankGroups::index_of_rank(std::uint32_t rank) const {
    const auto place = std::ranges::lower_bound(ranks_, rank);
    if (place == ranks_.end() || *place != rank) return std::nullopt;
    return static_cast<std::uint32_t>(place - ranks_.begin());
}

}  // namespace mpisample::analysis
