#include "output/otf2/otf2_events.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <unordered_set>

namespace mpisample::output::otf2 {
namespace {

namespace mpi = format::mpi;
using model::TracedCall;

struct Operation {
    OTF2_CollectiveOp code;
    bool rooted;
};

/// By mpi::Collective, from 1.
constexpr Operation operations[] = {
    {OTF2_COLLECTIVE_OP_BARRIER, false},
    {OTF2_COLLECTIVE_OP_BCAST, true},
    {OTF2_COLLECTIVE_OP_GATHER, true},
    {OTF2_COLLECTIVE_OP_GATHERV, true},
    {OTF2_COLLECTIVE_OP_SCATTER, true},
    {OTF2_COLLECTIVE_OP_SCATTERV, true},
    {OTF2_COLLECTIVE_OP_ALLGATHER, false},
    {OTF2_COLLECTIVE_OP_ALLGATHERV, false},
    {OTF2_COLLECTIVE_OP_ALLTOALL, false},
    {OTF2_COLLECTIVE_OP_ALLTOALLV, false},
    {OTF2_COLLECTIVE_OP_ALLTOALLW, false},
    {OTF2_COLLECTIVE_OP_ALLREDUCE, false},
    {OTF2_COLLECTIVE_OP_REDUCE, true},
    {OTF2_COLLECTIVE_OP_REDUCE_SCATTER, false},
    {OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK, false},
    {OTF2_COLLECTIVE_OP_SCAN, false},
    {OTF2_COLLECTIVE_OP_EXSCAN, false},
};

/// An event in OTF2's terms.
struct Transfer {
    OTF2_CommRef comm = 0;
    std::uint32_t peer = 0;
    OTF2_CollectiveOp operation = 0;
};

/// What the threads of one rank share.
class RankContext {
public:
    RankContext(Definitions& all, const model::RankTrace& rank) : definitions(all), trace(rank) {
        for (const auto& function : trace.functions) regions.push_back(definitions.region(function));
        for (const auto& site : trace.sites) sites.push_back(definitions.string(site));
        // One thread may use a communicator that another listed, or complete a request that another posted.
        for_each_payload(
            [&](const TracedCall&, const mpi::Payload& payload) { definitions.add_members(payload.members); });
        for_each_payload([&](const TracedCall& call, const mpi::Payload& payload) { add_requests(call, payload); });
    }

    static bool includes(const TracedCall& call) { return call.chosen && (!call.hidden || call.payload_size > 0); }

    /// Whether the export holds the posting of this event's request.
    bool has_request(const mpi::Event& event) const {
        return event.has(mpi::flag::nonblocking) && requests_.contains(event.serial);
    }

    std::optional<Transfer> translate(const mpi::Event& event) const {
        const Comm* comm = definitions.communicator(event.communicator);
        if (comm == nullptr || event.has(mpi::flag::neighbors)) return std::nullopt;
        if (event.collective != mpi::Collective::none) return translate_collective(event, *comm);
        const auto peer = comm->rank_of(event.peer);
        if (!peer && event.kind != mpi::Kind::receive_posted) return std::nullopt;
        return Transfer{comm->ref, peer.value_or(0)};
    }

    Definitions& definitions;
    const model::RankTrace& trace;
    std::vector<OTF2_RegionRef> regions;
    std::vector<OTF2_StringRef> sites;
    std::uint64_t left_out = 0;

private:
    template <typename Visit>
    void for_each_payload(Visit visit) {
        mpi::Payload payload;
        for (const auto& thread : trace.threads) {
            for (const TracedCall& call : thread.calls) {
                mpi::decode(thread.payload(call), payload);
                visit(call, payload);
            }
        }
    }

    void add_requests(const TracedCall& call, const mpi::Payload& payload) {
        if (!includes(call)) return;
        for (const mpi::Event& event : payload.events) {
            const bool posts = event.kind == mpi::Kind::send || event.kind == mpi::Kind::receive_posted ||
                               event.kind == mpi::Kind::collective;
            if (posts && event.has(mpi::flag::nonblocking) && translate(event)) requests_.insert(event.serial);
        }
    }

    std::optional<Transfer> translate_collective(const mpi::Event& event, const Comm& comm) const {
        const std::size_t index = static_cast<std::size_t>(event.collective) - 1;
        if (index >= std::size(operations)) return std::nullopt;
        Transfer transfer{comm.ref, OTF2_COLLECTIVE_ROOT_NONE, operations[index].code};
        if (!operations[index].rooted) return transfer;
        const bool is_own_root = comm.remote != nullptr && event.peer == static_cast<std::int32_t>(trace.header.rank);
        transfer.peer = is_own_root ? std::uint32_t{OTF2_COLLECTIVE_ROOT_SELF}
                                    : comm.rank_of(event.peer).value_or(OTF2_COLLECTIVE_ROOT_THIS_GROUP);
        return transfer;
    }

    std::unordered_set<std::uint64_t> requests_;
};

class ThreadWriter {
public:
    ThreadWriter(RankContext& rank, const model::ThreadTrace& thread, OTF2_EvtWriter* writer)
        : rank_(rank), thread_(thread), writer_(writer) {}

    void write() {
        for (const TracedCall& call : thread_.calls) {
            while (!open_.empty() && open_.back()->depth >= call.depth) leave();
            if (RankContext::includes(call)) enter(call);
        }
        while (!open_.empty()) leave();
        rank_.definitions.extend_to(now_);
    }

private:
    /// OTF2 refuses a time that goes back, as a damaged file's might.
    void advance_to(std::int64_t ns) { now_ = std::max(static_cast<std::int64_t>(now_), ns); }

    void enter(const TracedCall& call) {
        advance_to(call.start_ns);
        OTF2_AttributeList* const list = attributes_.get();
        if (call.site != TracedCall::no_site) {
            check(OTF2_AttributeList_AddStringRef(list, call_site, rank_.sites[call.site]));
        }
        if (call.count > 1) {
            check(OTF2_AttributeList_AddUint64(list, folded_calls, call.count));
            check(OTF2_AttributeList_AddUint64(list, folded_time, call.busy_ns));
        }
        check(OTF2_EvtWriter_Enter(writer_, list, now_, rank_.regions[call.function]));
        open_.push_back(&call);
        mpi::decode(thread_.payload(call), payload_);
        for (const mpi::Event& event : payload_.events) {
            if (const auto transfer = rank_.translate(event)) {
                check(write_beginning(event, *transfer));
            } else if (event.kind == mpi::Kind::send || event.kind == mpi::Kind::collective) {
                ++rank_.left_out;
            }
        }
    }

    void leave() {
        const TracedCall& call = *open_.back();
        open_.pop_back();
        advance_to(call.end_ns);
        mpi::decode(thread_.payload(call), payload_);
        for (const mpi::Event& event : payload_.events) {
            if (event.kind == mpi::Kind::cancelled && rank_.has_request(event)) {
                check(OTF2_EvtWriter_MpiRequestCancelled(writer_, nullptr, now_, event.serial));
            } else if (const auto transfer = rank_.translate(event)) {
                check(write_ending(event, *transfer));
            }
        }
        check(OTF2_EvtWriter_Leave(writer_, nullptr, now_, rank_.regions[call.function]));
    }

    OTF2_ErrorCode write_beginning(const mpi::Event& event, const Transfer& to) {
        const bool blocking = !event.has(mpi::flag::nonblocking);
        switch (event.kind) {
            case mpi::Kind::send:
                return blocking
                           ? OTF2_EvtWriter_MpiSend(writer_, nullptr, now_, to.peer, to.comm, event.tag, event.bytes)
                           : OTF2_EvtWriter_MpiIsend(writer_, nullptr, now_, to.peer, to.comm, event.tag, event.bytes,
                                                     event.serial);
            case mpi::Kind::receive_posted: return OTF2_EvtWriter_MpiIrecvRequest(writer_, nullptr, now_, event.serial);
            case mpi::Kind::collective:
                return blocking ? OTF2_EvtWriter_MpiCollectiveBegin(writer_, nullptr, now_)
                                : OTF2_EvtWriter_NonBlockingCollectiveRequest(writer_, nullptr, now_, event.serial);
            default: return OTF2_SUCCESS;
        }
    }

    OTF2_ErrorCode write_ending(const mpi::Event& event, const Transfer& from) {
        if (event.kind == mpi::Kind::receive) {
            return rank_.has_request(event)
                       ? OTF2_EvtWriter_MpiIrecv(writer_, nullptr, now_, from.peer, from.comm, event.tag, event.bytes,
                                                 event.serial)
                       : OTF2_EvtWriter_MpiRecv(writer_, nullptr, now_, from.peer, from.comm, event.tag, event.bytes);
        }
        if (event.kind == mpi::Kind::collective && !event.has(mpi::flag::nonblocking)) {
            return OTF2_EvtWriter_MpiCollectiveEnd(writer_, nullptr, now_, from.operation, from.comm, from.peer,
                                                   event.bytes, event.bytes_received);
        }
        if (event.kind != mpi::Kind::completed || !rank_.has_request(event)) return OTF2_SUCCESS;
        if (event.collective == mpi::Collective::none) {
            return OTF2_EvtWriter_MpiIsendComplete(writer_, nullptr, now_, event.serial);
        }
        return OTF2_EvtWriter_NonBlockingCollectiveComplete(writer_, nullptr, now_, from.operation, from.comm,
                                                            from.peer, event.bytes, event.bytes_received, event.serial);
    }

    RankContext& rank_;
    const model::ThreadTrace& thread_;
    OTF2_EvtWriter* writer_;
    std::unique_ptr<OTF2_AttributeList, decltype(&OTF2_AttributeList_Delete)> attributes_{
        checked(OTF2_AttributeList_New()), OTF2_AttributeList_Delete};
    std::vector<const TracedCall*> open_;
    mpi::Payload payload_;
    OTF2_TimeStamp now_ = 0;
};

void write_thread(OTF2_Archive* archive, RankContext& rank, const model::ThreadTrace& thread, std::uint64_t index) {
    const OTF2_LocationRef location = Definitions::location(rank.trace.header.rank, index);
    OTF2_EvtWriter* const writer = checked(OTF2_Archive_GetEvtWriter(archive, location));
    ThreadWriter(rank, thread, writer).write();
    std::uint64_t events = 0;
    check(OTF2_EvtWriter_GetNumberOfEvents(writer, &events));
    check(OTF2_Archive_CloseEvtWriter(archive, writer));
    rank.definitions.add_location(location, fmt::format("Thread {}", thread.thread.number), events);
}

}  // namespace

std::uint64_t write_rank(OTF2_Archive* archive, Definitions& definitions, const model::RankTrace& trace,
                         const model::Selection& selection) {
    definitions.add_rank(trace.header.rank, trace.header.host);
    RankContext rank(definitions, trace);
    std::uint64_t written = 0;
    for (const model::ThreadTrace& thread : trace.threads) {
        if (selection.takes(thread.thread)) write_thread(archive, rank, thread, written++);
    }
    if (written == 0) write_thread(archive, rank, {}, 0);
    return rank.left_out;
}

}  // namespace mpisample::output::otf2
