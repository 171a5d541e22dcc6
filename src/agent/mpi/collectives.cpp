// Handles collectives, and works out how many bytes a rank contributes to each and receives from it. MPI_IN_PLACE
// counts the same as two separate buffers. Only the arguments that the MPI standard calls significant on this rank are
// read, since the others may hold garbage.

#include <bit>

#include "agent/mpi/handlers.hpp"
#include "agent/mpi/syncs.hpp"

namespace mpisample::agent::mpi {
namespace {

/// The peers for which a collective's buffer has a block. At the edge of a Cartesian grid some of them are
/// MPI_PROC_NULL, and their blocks move no data.
struct Places {
    static constexpr int most_absent = 64;

    int count = 0;
    std::uint64_t absent = 0;  ///< A bit mask of the peers that are MPI_PROC_NULL.

    int present() const { return absent == 0 ? count : count - std::popcount(absent); }
    bool is_present(int place) const { return place >= most_absent || (absent >> place & 1) == 0; }
};

/// The send side or the receive side of a collective's arguments: one block for each peer. The blocks have one size, or
/// in the v and w variants a size each.
class Blocks {
public:
    static Blocks sent(const Call& call) { return {call, Arg::count, Arg::counts, Arg::type, Arg::types}; }

    static Blocks received(const Call& call) {
        return {call, Arg::recv_count, Arg::recv_counts, Arg::recv_type, Arg::recv_types};
    }

    std::uint64_t one(int peer = 0) const {
        const std::int64_t count = call_.has(counts_) ? call_.count_at(counts_, peer) : call_.count(count_);
        if (count <= 0) return 0;
        return call_.abi.bytes(
            count, call_.has(types_) ? call_.abi.handle_at(call_.pointer(types_), peer) : call_.handle(type_));
    }

    std::uint64_t all(Places peers) const {
        if (!call_.has(counts_)) return peers.present() > 0 ? one() * peers.present() : 0;
        std::uint64_t sum = 0;
        for (int peer = 0; peer < peers.count; ++peer) sum += peers.is_present(peer) ? one(peer) : 0;
        return sum;
    }

private:
    Blocks(const Call& call, Arg count, Arg counts, Arg type, Arg types)
        : call_(call), count_(count), counts_(counts), type_(type), types_(types) {}

    const Call& call_;
    Arg count_, counts_, type_, types_;
};

struct Volume {
    std::uint64_t out = 0;
    std::uint64_t in = 0;
    int blocks = 1;  ///< How many per-peer blocks make up the larger of `out` and `in`.
};

bool is_in_place(const Call& call) {
    return call.has(Arg::buffer) && call.word(Arg::buffer) == call.abi.in_place;
}

bool is_root(const Call& call, const Communicator& communicator) {
    return call.integer(Arg::root) == (communicator.is_inter() ? call.abi.root : communicator.rank);
}

Volume rooted_volume(const Call& call, const Communicator& communicator) {
    const Blocks sent = Blocks::sent(call);
    const Blocks received = Blocks::received(call);
    const Places peers = {communicator.peers().size()};
    const bool root = is_root(call, communicator);
    const bool has_share = call.integer(Arg::root) >= 0;  // False in the root's group of an intercommunicator.
    const auto share = [&](const Blocks& own, const Blocks& whole) -> std::uint64_t {
        if (!has_share) return 0;
        return root && is_in_place(call) ? whole.one(communicator.rank) : own.one();
    };
    switch (call.function().collective) {
        case Collective::bcast: return root ? Volume{sent.one(), 0} : Volume{0, share(sent, sent)};
        case Collective::reduce: return {share(sent, sent), root ? sent.one() : 0};
        case Collective::gather:
        case Collective::gatherv:
            return {share(sent, received), root ? received.all(peers) : 0, root ? peers.count : 1};
        default: return {root ? sent.all(peers) : 0, share(received, sent), root ? peers.count : 1};
    }
}

Volume unrooted_volume(const Call& call, const Communicator& communicator, Places sources, Places destinations) {
    const Blocks sent = Blocks::sent(call);
    const Blocks received = Blocks::received(call);
    switch (call.function().collective) {
        case Collective::barrier: return {};
        case Collective::allgather:
        case Collective::allgatherv:
            return {
                is_in_place(call) ? received.one(communicator.rank) : sent.all({destinations.present() > 0 ? 1 : 0}),
                received.all(sources), sources.present()};
        case Collective::alltoall:
        case Collective::alltoallv:
        case Collective::alltoallw: {
            const std::uint64_t in = received.all(sources);
            return {is_in_place(call) ? in : sent.all(destinations), in,
                    std::max(sources.present(), destinations.present())};
        }
        case Collective::reduce_scatter:
        case Collective::reduce_scatter_block:
            return {sent.all({communicator.local.size()}), sent.one(communicator.rank), communicator.local.size()};
        case Collective::exscan: return {sent.one(), communicator.rank > 0 ? sent.one() : 0};
        default: {
            const std::uint64_t each_way = sent.one();
            return {each_way, each_way};
        }
    }
}

Places grid_neighbors(const Abi& abi, Handle communicator) {
    int dimensions = 0;
    abi.query.cartdim_get(communicator, &dimensions);
    Places places = {2 * dimensions};
    for (int dimension = 0; dimension < dimensions && 2 * dimension < Places::most_absent; ++dimension) {
        int below = 0;
        int above = 0;
        abi.query.cart_shift(communicator, dimension, 1, &below, &above);
        if (below == abi.proc_null) places.absent |= std::uint64_t{1} << 2 * dimension;
        if (above == abi.proc_null) places.absent |= std::uint64_t{2} << 2 * dimension;
    }
    return places;
}

[[gnu::noinline]] Volume neighbor_volume(Call call, const Communicator& communicator) {
    const Abi& abi = call.abi;
    const Handle handle = call.handle(Arg::comm);
    int topology = 0;
    Places sources;
    Places destinations;
    abi.query.topo_test(handle, &topology);
    if (topology == abi.cartesian) {
        sources = destinations = grid_neighbors(abi, handle);
    } else if (topology == abi.graph) {
        abi.query.graph_neighbors_count(handle, communicator.rank, &sources.count);
        destinations = sources;
    } else if (topology == abi.distributed_graph) {
        int weighted = 0;
        abi.query.dist_graph_neighbors_count(handle, &sources.count, &destinations.count, &weighted);
    }
    return unrooted_volume(call, communicator, sources, destinations);
}

Volume volume_of(const Call& call, const Communicator& communicator) {
    if (call.function().role == Role::neighbors) return neighbor_volume(call, communicator);
    if (call.has(Arg::root)) return rooted_volume(call, communicator);
    return unrooted_volume(call, communicator, {communicator.peers().size()}, {communicator.peers().size()});
}

Event number_collective(const Call& call, Communicator& communicator) {
    Event event = communicator.event(Kind::collective);
    event.collective = call.function().collective;
    if (call.function().role == Role::neighbors) event.flags |= flag::neighbors;
    if (call.has(Arg::root)) {
        event.peer = is_root(call, communicator) ? communicator.local.world_rank(communicator.rank)
                                                 : communicator.peers().world_rank(call.integer(Arg::root));
    }
    return begin_collective(communicator, event);
}

/// Rounds a count down to four significant bits, so that a count which keeps changing does not keep causing new probes.
std::uint64_t rounded(std::uint64_t count) {
    const int shift = std::max(static_cast<int>(std::bit_width(count)), 4) - 4;
    return count >> shift << shift;
}

/// The mean of a vector collective's counts, or 0 if that array is not significant on this rank.
std::uint64_t mean_count(const Call& call, const Communicator& communicator, Arg counts) {
    const bool is_significant = call.has(Arg::root)
                                    ? is_root(call, communicator)
                                    : counts == Arg::recv_counts || !call.has(Arg::recv_counts) || !is_in_place(call);
    const int peers = std::min(communicator.local.size(), communicator.peers().size());
    if (!is_significant || call.function().role == Role::neighbors || call.word(counts) == 0 || peers <= 0) return 0;
    std::uint64_t sum = 0;
    for (int peer = 0; peer < peers; ++peer) sum += call.count_at(counts, peer);
    return sum / peers;
}

/// A hash of the arguments by which MPI chooses an algorithm. Handles are only hashed, so they need not be valid.
std::uint64_t hash_of_choice(const Call& call, const Communicator* known) {
    std::uint64_t hash = 2 * call.handle(Arg::comm) + (is_in_place(call) ? 1 : 0);
    const auto add = [&hash](std::uint64_t value) { hash = 0x100000001b3 * hash + value; };
    for (const Arg count : {Arg::count, Arg::recv_count}) add(call.has(count) ? rounded(call.count(count)) : 0);
    for (const Arg handle : {Arg::type, Arg::operation}) add(call.has(handle) ? call.handle(handle) : 0);
    for (const Arg counts : {Arg::counts, Arg::recv_counts}) {
        if (known != nullptr && call.has(counts)) add(rounded(mean_count(call, *known, counts)));
    }
    return hash;
}

}  // namespace

void on_collective(Call& call) {
    Event event;
    Communicator* const known = known_communicator(call.abi, call.handle(Arg::comm));
    if (known != nullptr) event = number_collective(call, *known);
    const Invoker usual = call.invoker();
    if (!call.run(call.is_outermost() ? open_call.invoker_for(usual, hash_of_choice(call, known)) : usual)) return;
    Communicator* const communicator = find_communicator(call.abi, call.handle(Arg::comm));
    if (communicator == nullptr) return;
    if (event.number == 0) event = number_collective(call, *communicator);
    open_call.is_kept();  // Takes the call's end time now, so that our work below is not part of it.

    const Volume volume = volume_of(call, *communicator);
    open_call.divide_size(static_cast<std::uint32_t>(volume.blocks));
    event.serial = Serial::next();
    event.bytes = volume.out;
    event.bytes_received = volume.in;
    if (call.has(Arg::persistent)) event.tag = static_cast<std::int32_t>(std::exchange(event.number, 0));
    post(call, *communicator, event);
    if (!call.gives_request()) record_neighbors(call, *communicator, event);
}

}  // namespace mpisample::agent::mpi
