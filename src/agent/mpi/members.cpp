#include "agent/mpi/members.hpp"

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "agent/mpi/array.hpp"
#include "base/hash.hpp"

namespace mpisample::agent::mpi {
namespace {

/// 0 marks a free entry. It does no harm if a session does not fit, since any one will do.
constinit std::atomic<Handle> open_sessions[8] = {};

bool replace_session(Handle old_value, Handle new_value) {
    for (auto& place : open_sessions) {
        if (Handle expected = old_value; place.compare_exchange_strong(expected, new_value)) return true;
    }
    return false;
}

/// The caller must free the group. If it were cached, MPI could report it at MPI_Finalize as the program's leak.
bool get_world_group(const Abi& abi, Handle& group) {
    for (const Handle session : open_sessions) {
        if (session != 0) return abi.query.group_from_session_pset(session, "mpi://WORLD", &group) == 0;
    }
    int initialized = 0;
    abi.query.initialized(&initialized);
    return initialized != 0 && abi.query.comm_group(abi.comm_world, &group) == 0;
}

}  // namespace

void add_session(Handle session) {
    replace_session(0, session);
}

void remove_session(Handle session) {
    replace_session(session, 0);
}

Members::~Members() {
    std::free(list_);
}

bool Members::copy(const Members& other) {
    if (other.list_ != nullptr && other.size_ > 0) {
        list_ = static_cast<std::int32_t*>(std::malloc(other.size_ * sizeof *list_));
        if (list_ == nullptr) return false;
        std::memcpy(list_, other.list_, other.size_ * sizeof *list_);
    }
    size_ = other.size_;
    first_ = other.first_;
    stride_ = other.stride_;
    return true;
}

bool Members::read(const Abi& abi, Handle communicator, bool remote) {
    Handle world = 0;
    if (!get_world_group(abi, world)) return false;
    Handle group = 0;
    bool complete = (remote ? abi.query.comm_remote_group : abi.query.comm_group)(communicator, &group) == 0;
    if (complete) {
        complete = translate(abi, group, world);
        abi.query.group_free(&group);
    }
    abi.query.group_free(&world);
    return complete;
}

void Members::clear() {
    std::free(std::exchange(list_, nullptr));
    size_ = 0;
}

void Members::read_group(const Abi& abi, Handle group) {
    clear();
    Handle world = 0;
    if (!get_world_group(abi, world)) return;
    if (!translate(abi, group, world)) clear();
    abi.query.group_free(&world);
}

bool Members::read_sources(const Abi& abi, Handle communicator, const Members& all, int own_rank) {
    int topology = 0, count = 0, destinations = 0, is_weighted = 0;
    abi.query.topo_test(communicator, &topology);
    if (topology == abi.cartesian && abi.query.cartdim_get(communicator, &count) == 0) count *= 2;
    if (topology == abi.graph) abi.query.graph_neighbors_count(communicator, own_rank, &count);
    if (topology == abi.distributed_graph)
        abi.query.dist_graph_neighbors_count(communicator, &count, &destinations, &is_weighted);
    if (count <= 0) return true;

    Array<int, 64> unused;
    list_ = static_cast<std::int32_t*>(std::calloc(count, sizeof *list_));
    if (list_ == nullptr || !unused.allocate(count + 2 * destinations + 1)) return false;
    for (int place = 0; topology == abi.cartesian && place < count; place += 2)
        abi.query.cart_shift(communicator, place / 2, 1, &list_[place], &list_[place + 1]);
    if (topology == abi.graph) abi.query.graph_neighbors(communicator, own_rank, count, list_);
    if (topology == abi.distributed_graph) {
        abi.query.dist_graph_neighbors(communicator, count, list_, unused.data(), destinations, &unused[count],
                                       &unused[count + destinations]);
    }
    for (int place = 0; place < count; ++place) {
        if (list_[place] != abi.proc_null) list_[size_++] = all.world_rank(list_[place]);
    }
    return true;
}

bool Members::translate(const Abi& abi, Handle group, Handle world) {
    Array<int, 64> ranks;
    if (abi.query.group_size(group, &size_) != 0 || size_ <= 0 || !ranks.allocate(size_)) return false;
    for (int rank = 0; rank < size_; ++rank) ranks[rank] = rank;
    list_ = static_cast<std::int32_t*>(std::malloc(size_ * sizeof *list_));
    if (list_ == nullptr || abi.query.group_translate_ranks(group, size_, ranks.data(), world, list_) != 0) {
        return false;
    }
    for (int rank = 0; rank < size_; ++rank) {
        if (list_[rank] < 0) list_[rank] = format::mpi::foreign_peer;
    }
    if (const auto run = run_from(0); static_cast<int>(run.count) == size_) {
        first_ = run.first;
        stride_ = run.stride;
        std::free(list_);
        list_ = nullptr;
    }
    return true;
}

format::mpi::MemberRun Members::run_from(int rank) const {
    const std::int32_t stride = rank + 1 < size_ ? world_rank(rank + 1) - world_rank(rank) : 1;
    int end = list_ != nullptr ? rank + 1 : size_;
    while (end < size_ && world_rank(end) - world_rank(end - 1) == stride) ++end;
    return {.first = world_rank(rank), .stride = stride, .count = static_cast<std::uint32_t>(end - rank)};
}

std::uint64_t Members::hash() const {
    if (list_ != nullptr) return base::stable_hash(list_, size_ * sizeof *list_);
    const std::int32_t run[] = {first_, stride_, size_};
    return base::stable_hash(run, sizeof run);
}

}  // namespace mpisample::agent::mpi
