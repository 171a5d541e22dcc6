#include "output/otf2/otf2_definitions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "output/folded.hpp"

namespace mpisample::output::otf2 {
namespace {

/// A definition has to fit into one chunk, and the longest takes up to 10 bytes for each rank.
constexpr std::uint64_t chunk_bytes_per_rank = 10;
constexpr std::uint64_t most_ranks = 1 << 20;
constexpr std::size_t longest_string = 1 << 16;

constexpr OTF2_GroupRef group_of_locations = 0;
constexpr OTF2_SystemTreeNodeRef machine_node = 0;

/// The first of these that occurs in a function's name gives its role.
constexpr std::pair<const char*, OTF2_RegionRole> role_by_word[] = {
    {"file_", OTF2_REGION_ROLE_FILE_IO},          {"reduce_local", OTF2_REGION_ROLE_FUNCTION},
    {"neighbor_", OTF2_REGION_ROLE_COLL_OTHER},   {"barrier", OTF2_REGION_ROLE_BARRIER},
    {"allgather", OTF2_REGION_ROLE_COLL_ALL2ALL}, {"alltoall", OTF2_REGION_ROLE_COLL_ALL2ALL},
    {"allreduce", OTF2_REGION_ROLE_COLL_ALL2ALL}, {"reduce_scatter", OTF2_REGION_ROLE_COLL_ALL2ALL},
    {"bcast", OTF2_REGION_ROLE_COLL_ONE2ALL},     {"scatter", OTF2_REGION_ROLE_COLL_ONE2ALL},
    {"gather", OTF2_REGION_ROLE_COLL_ALL2ONE},    {"reduce", OTF2_REGION_ROLE_COLL_ALL2ONE},
    {"scan", OTF2_REGION_ROLE_COLL_OTHER},        {"send", OTF2_REGION_ROLE_POINT2POINT},
    {"recv", OTF2_REGION_ROLE_POINT2POINT},
};

OTF2_RegionRole mpi_role(const std::string& name) {
    const std::string lower = base::to_lower(name);
    for (const auto& [word, role] : role_by_word) {
        if (lower.find(word) != std::string::npos) return role;
    }
    return OTF2_REGION_ROLE_FUNCTION;
}

template <typename Map>
auto in_order_of_ref(const Map& map) {
    std::vector<const typename Map::mapped_type*> values;
    values.reserve(map.size());
    for (const auto& [key, value] : map) values.push_back(&value);
    std::ranges::sort(values, {}, [](const auto* value) { return value->ref; });
    return values;
}

}  // namespace

std::optional<std::uint32_t> Comm::rank_of(std::int32_t world_rank) const {
    for (const Group* side : {group, remote}) {
        if (side == nullptr) continue;
        if (const auto found = side->ranks.find(world_rank); found != side->ranks.end()) return found->second;
    }
    return std::nullopt;
}

OTF2_StringRef Definitions::string(const std::string& text) {
    const auto [entry, is_new] = string_refs_.try_emplace(text, strings_.size());
    if (is_new) strings_.push_back(&entry->first);
    return entry->second;
}

OTF2_RegionRef Definitions::region(const model::TracedFunction& function) {
    const auto [entry, is_new] =
        region_refs_.try_emplace({function.kind, function.name, function.library}, regions_.size());
    if (!is_new) return entry->second;
    Region made{string(function.name), string(function.library), OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_COMPILER};
    if (function.kind == format::FunctionKind::mpi) {
        made = {made.name, string("MPI"), mpi_role(function.name), OTF2_PARADIGM_MPI};
    } else if (function.kind == format::FunctionKind::region) {
        made = {made.name, made.library, OTF2_REGION_ROLE_CODE, OTF2_PARADIGM_USER};
    }
    regions_.push_back(made);
    return entry->second;
}

void Definitions::include_rank(std::uint64_t rank) {
    if (rank >= most_ranks) throw base::Error(fmt::format("the OTF2 export takes at most {} ranks", most_ranks));
    world_size_ = std::max(world_size_, static_cast<std::uint32_t>(rank) + 1);
}

const Group* Definitions::group(std::span<const format::mpi::MemberRun> runs) {
    std::vector<std::int64_t> key;
    for (const auto& run : runs) key.insert(key.end(), {run.first, run.stride, run.count});
    if (const auto known = groups_.find(key); known != groups_.end()) return &known->second;

    Group made{.ref = static_cast<OTF2_GroupRef>(groups_.size() + 1), .members = {}, .ranks = {}};
    for (const auto& run : runs) {
        for (std::int64_t i = 0; i < run.count; ++i) {
            const std::int64_t member = run.first + i * run.stride;
            if (member < 0 || !made.ranks.emplace(member, made.members.size()).second) return nullptr;
            include_rank(member);
            made.members.push_back(member);
        }
    }
    return made.members.empty() ? nullptr : &groups_.emplace(std::move(key), std::move(made)).first->second;
}

void Definitions::add_members(std::span<const format::mpi::MemberRun> runs) {
    while (!runs.empty()) {
        const format::mpi::CommunicatorId id = runs.front().communicator;
        const auto end = std::ranges::find_if(runs, [id](const auto& run) { return run.communicator != id; });
        const auto middle = std::find_if(runs.begin(), end, [](const auto& run) { return run.remote; });
        if (!communicators_.contains(id)) {
            const Comm made{static_cast<OTF2_CommRef>(communicators_.size()),
                            string(format::mpi::communicator_name(id)), group({runs.begin(), middle}),
                            group({middle, end})};
            if (made.group != nullptr && (made.remote != nullptr || middle == end)) communicators_.emplace(id, made);
        }
        runs = {end, runs.end()};
    }
}

const Comm* Definitions::communicator(format::mpi::CommunicatorId id) const {
    const auto found = communicators_.find(id);
    return found != communicators_.end() ? &found->second : nullptr;
}

void Definitions::add_rank(std::uint32_t rank, const std::string& host) {
    include_rank(rank);
    hosts_.emplace(rank, string(host));
}

void Definitions::add_location(OTF2_LocationRef location, const std::string& name, std::uint64_t events) {
    locations_.emplace(location, Location{string(name), events});
}

OTF2_StringRef Definitions::written(const std::string& text) {
    const OTF2_StringRef ref = string(text);
    for (; strings_written_ < strings_.size(); ++strings_written_) {
        const std::string safe = printable(strings_[strings_written_]->substr(0, longest_string));
        check(OTF2_GlobalDefWriter_WriteString(writer_, strings_written_, safe.c_str()));
    }
    return ref;
}

void Definitions::write(OTF2_Archive* archive, std::int64_t start_unix_ns) {
    check(OTF2_Archive_SetDefChunkSize(archive, OTF2_CHUNK_SIZE_MIN + chunk_bytes_per_rank * world_size_));
    // Readers expect a file of local definitions for each location, even an empty one.
    check(OTF2_Archive_OpenDefFiles(archive));
    for (const auto& [ref, location] : locations_) {
        check(OTF2_Archive_CloseDefWriter(archive, checked(OTF2_Archive_GetDefWriter(archive, ref))));
    }
    check(OTF2_Archive_CloseDefFiles(archive));

    writer_ = checked(OTF2_Archive_GetGlobalDefWriter(archive));
    check(OTF2_GlobalDefWriter_WriteClockProperties(writer_, base::ns_per_second, 0, end_ + 1, start_unix_ns));
    check(OTF2_GlobalDefWriter_WriteParadigm(writer_, OTF2_PARADIGM_MPI, written("MPI"), OTF2_PARADIGM_CLASS_PROCESS));
    write_system();
    write_regions();
    write_communicators();
}

void Definitions::write_system() {
    const OTF2_StringRef machine = written("machine");
    check(OTF2_GlobalDefWriter_WriteSystemTreeNode(writer_, machine_node, machine, machine,
                                                   OTF2_UNDEFINED_SYSTEM_TREE_NODE));
    std::map<OTF2_StringRef, OTF2_SystemTreeNodeRef> nodes;
    for (const auto& [rank, host] : hosts_) {
        const auto [node, is_new] = nodes.try_emplace(host, nodes.size() + 1);
        if (is_new) {
            check(OTF2_GlobalDefWriter_WriteSystemTreeNode(writer_, node->second, host, written("node"), machine_node));
        }
        check(OTF2_GlobalDefWriter_WriteLocationGroup(writer_, rank, written(fmt::format("MPI Rank {}", rank)),
                                                      OTF2_LOCATION_GROUP_TYPE_PROCESS, node->second,
                                                      OTF2_UNDEFINED_LOCATION_GROUP));
    }
    for (const auto& [ref, location] : locations_) {
        check(OTF2_GlobalDefWriter_WriteLocation(writer_, ref, location.name, OTF2_LOCATION_TYPE_CPU_THREAD,
                                                 location.events, static_cast<OTF2_LocationGroupRef>(ref)));
    }
}

void Definitions::write_regions() {
    const auto attribute = [this](Attribute ref, const char* name, const char* meaning, OTF2_Type type) {
        const OTF2_StringRef name_ref = written(name);
        check(OTF2_GlobalDefWriter_WriteAttribute(writer_, ref, name_ref, written(meaning), type));
    };
    attribute(call_site, "call site", "Where the call was made", OTF2_TYPE_STRING);
    attribute(folded_calls, "calls", "How many repeated calls this entry stands for", OTF2_TYPE_UINT64);
    attribute(folded_time, "time in calls", "Nanoseconds inside those calls", OTF2_TYPE_UINT64);

    const OTF2_StringRef nothing = written("");
    for (OTF2_RegionRef ref = 0; ref < regions_.size(); ++ref) {
        const Region& region = regions_[ref];
        check(OTF2_GlobalDefWriter_WriteRegion(writer_, ref, region.name, region.name, nothing, region.role,
                                               region.paradigm, OTF2_REGION_FLAG_NONE, region.library, 0, 0));
    }
}

void Definitions::write_communicators() {
    const auto write_group = [this](OTF2_GroupRef ref, OTF2_GroupType type, std::span<const std::uint64_t> members) {
        check(OTF2_GlobalDefWriter_WriteGroup(writer_, ref, written(""), type, OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE,
                                              members.size(), members.data()));
    };
    std::vector<std::uint64_t> first_threads(world_size_);
    std::iota(first_threads.begin(), first_threads.end(), 0);
    write_group(group_of_locations, OTF2_GROUP_TYPE_COMM_LOCATIONS, first_threads);
    for (const Group* group : in_order_of_ref(groups_))
        write_group(group->ref, OTF2_GROUP_TYPE_COMM_GROUP, group->members);

    for (const Comm* comm : in_order_of_ref(communicators_)) {
        check(comm->remote == nullptr
                  ? OTF2_GlobalDefWriter_WriteComm(writer_, comm->ref, comm->name, comm->group->ref,
                                                   OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE)
                  : OTF2_GlobalDefWriter_WriteInterComm(writer_, comm->ref, comm->name, comm->group->ref,
                                                        comm->remote->ref, OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE));
    }
}

}  // namespace mpisample::output::otf2
