#pragma once

#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "format/mpi_events.hpp"
#include "model/calls/trace.hpp"
#include "output/otf2/otf2_archive.hpp"

namespace mpisample::output::otf2 {

/// The attributes of an Enter event.
enum Attribute : OTF2_AttributeRef { call_site, folded_calls, folded_time };

struct Group {
    OTF2_GroupRef ref = 0;
    std::vector<std::uint64_t> members;  ///< World ranks.
    std::unordered_map<std::int32_t, std::uint32_t> ranks;
};

struct Comm {
    OTF2_CommRef ref = 0;
    OTF2_StringRef name = 0;
    const Group* group = nullptr;
    const Group* remote = nullptr;  ///< Only for an intercommunicator.

    /// OTF2 names a peer by its rank within its group.
    std::optional<std::uint32_t> rank_of(std::int32_t world_rank) const;
};

/// Gathers what the events refer to, to be written after them.
class Definitions {
public:
    /// The first thread of each rank has the rank's number.
    static OTF2_LocationRef location(std::uint32_t rank, std::uint64_t thread) { return thread << 32 | rank; }

    OTF2_StringRef string(const std::string& text);
    OTF2_RegionRef region(const model::TracedFunction& function);

    /// Defines the communicators whose members one call has listed. Those with members in another job are left out.
    void add_members(std::span<const format::mpi::MemberRun> runs);
    const Comm* communicator(format::mpi::CommunicatorId id) const;

    void add_rank(std::uint32_t rank, const std::string& host);
    bool has_rank(std::uint32_t rank) const { return hosts_.contains(rank); }
    std::uint32_t world_size() const { return world_size_; }

    void add_location(OTF2_LocationRef location, const std::string& name, std::uint64_t events);
    void extend_to(OTF2_TimeStamp time) { end_ = std::max(end_, time); }

    void write(OTF2_Archive* archive, std::int64_t start_unix_ns);

private:
    struct Region {
        OTF2_StringRef name, library;
        OTF2_RegionRole role;
        OTF2_Paradigm paradigm;
    };
    struct Location {
        OTF2_StringRef name;
        std::uint64_t events;
    };

    const Group* group(std::span<const format::mpi::MemberRun> runs);
    void include_rank(std::uint64_t rank);

    /// Each string is written just before the first definition that needs it.
    OTF2_StringRef written(const std::string& text);
    void write_regions();
    void write_system();
    void write_communicators();

    std::unordered_map<std::string, OTF2_StringRef> string_refs_;
    std::vector<const std::string*> strings_;
    std::map<std::tuple<format::FunctionKind, std::string, std::string>, OTF2_RegionRef> region_refs_;
    std::vector<Region> regions_;
    std::map<std::vector<std::int64_t>, Group> groups_;
    std::map<format::mpi::CommunicatorId, Comm> communicators_;
    std::map<std::uint32_t, OTF2_StringRef> hosts_;
    std::map<OTF2_LocationRef, Location> locations_;
    std::uint32_t world_size_ = 0;
    OTF2_TimeStamp end_ = 0;
    OTF2_GlobalDefWriter* writer_ = nullptr;
    OTF2_StringRef strings_written_ = 0;
};

}  // namespace mpisample::output::otf2
