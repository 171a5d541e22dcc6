#include "agent/mpi/handle_table.hpp"
#include "agent/mpi/handlers.hpp"
#include "agent/mpi/requests.hpp"
#include "agent/mpi/shared_state.hpp"

namespace mpisample::agent_mpi {
namespace {

/// A message that MPI_Mprobe has taken out of the order of matching.
struct ProbedMessage {
    Event event;
    Communicator* communicator = nullptr;
};
constinit HandleTable<ProbedMessage> probed_messages;

/// Runs a call that may receive, with a status of ours if the program wants none.
class Reception {
public:
    Reception(Call& call, StatusSpace& space) : call_(call) {
        if (call.ignores_status()) {
            space = {};
            call.replace_status(&space);
        }
        damaged_ = !call.run();
    }

    /// A message that was too long for its buffer is gone all the same.
    bool happened() const {
        return !damaged_ || (call_.has(Arg::status) && call_.error_class() == call_.abi.error_truncate);
    }

    Event arrived(const Communicator& communicator, const Event& posted) const {
        return arrival(communicator, posted, call_.abi.status_at(call_.pointer(Arg::status)), damaged_);
    }

    void record_or_post(Communicator& communicator, const Event& posted) const {
        if (call_.has(Arg::status)) return record(call_, communicator, arrived(communicator, posted));
        post(call_, communicator, posted);
    }

private:
    Call& call_;
    bool damaged_;
};

void set_size(const Call& call, Arg count, Arg type, Event& event) {
    if (call.has(Arg::partitions)) {
        event.flags |= flag::partitioned;
        const auto per_partition = static_cast<std::int64_t>(call.word(count));  // Always an MPI_Count.
        event.bytes = call.abi.bytes(per_partition * call.integer(Arg::partitions), call.handle(type));
    } else {
        event.bytes = call.bytes(count, type);
    }
}

Event outgoing(const Call& call, const Communicator& communicator, Kind kind) {
    Event event = communicator.event(kind);
    event.peer = communicator.peers().world_rank(call.integer(Arg::dest));
    event.serial = Serial::next();
    return event;
}

Event expected(const Call& call, const Communicator& communicator) {
    Event event = communicator.event(Kind::receive_posted);
    const int source = call.integer(Arg::source);
    const int tag = call.integer(Arg::recv_tag);
    event.peer = source == call.abi.any_source ? format::mpi::any_peer : communicator.peers().world_rank(source);
    event.tag = tag == call.abi.any_tag ? format::mpi::any_tag : tag;
    event.flags |= flag::inexact;
    event.serial = Serial::next();
    return event;
}

bool names_peer(const Call& call, Arg peer) {
    return call.has(peer) && call.integer(peer) != call.abi.proc_null;
}

ProbedMessage take_probed_message(Handle handle, std::uint64_t before_call) {
    const TableLock lock;
    const ProbedMessage* const found =
        probed_messages.find(handle, [=](const ProbedMessage& m) { return m.event.serial <= before_call; });
    if (found == nullptr) return {};
    const ProbedMessage taken = *found;
    probed_messages.erase(handle, found);
    return taken;
}

}  // namespace

void on_transfer(Call& call) {
    StatusSpace space;
    const Reception reception(call, space);
    if (!reception.happened()) return;
    Communicator* const communicator = find_communicator(call.abi, call.handle(Arg::comm));
    if (communicator == nullptr) return;

    if (names_peer(call, Arg::dest)) {
        Event event = outgoing(call, *communicator, Kind::send);
        event.tag = call.integer(Arg::tag);
        set_size(call, Arg::count, Arg::type, event);
        if (call.has(Arg::source)) {
            record(call, *communicator, event);  // The one request of MPI_Isendrecv stands for its receive.
        } else {
            post(call, *communicator, event);
        }
    }
    if (names_peer(call, Arg::source)) {
        Event event = expected(call, *communicator);
        set_size(call, Arg::recv_count, Arg::recv_type, event);
        reception.record_or_post(*communicator, event);
    }
}

void on_probe(Call& call) {
    StatusSpace space;
    const Reception reception(call, space);
    if (!reception.happened() || call.found_nothing() || !names_peer(call, Arg::source)) return;
    Communicator* const communicator = find_communicator(call.abi, call.handle(Arg::comm));
    if (communicator == nullptr) return;
    Event event = reception.arrived(*communicator, expected(call, *communicator));
    event.kind = Kind::probe;
    record(call, *communicator, event);
    if (!call.has(Arg::message)) return;
    const TableLock lock;
    if (probed_messages.add(call.handle_behind(Arg::message), {event, communicator}) != nullptr) communicator->retain();
}

void on_receive_probed(Call& call) {
    const Handle handle = call.handle_behind(Arg::message);
    const std::uint64_t before_call = Serial::latest();
    StatusSpace space;
    const Reception reception(call, space);
    if (!reception.happened()) return;
    auto [event, communicator] = take_probed_message(handle, before_call);
    if (communicator == nullptr) return;
    event.kind = Kind::receive_posted;
    reception.record_or_post(*communicator, event);
    const TableLock lock;
    communicator->release();
}

void on_one_sided(Call& call) {
    if (!call.run() || !names_peer(call, Arg::dest)) return;
    Communicator* const communicator = find_window(call.handle(Arg::window));
    if (communicator == nullptr) return;
    Event event = outgoing(call, *communicator, call.function().role == Role::put ? Kind::put : Kind::get);
    event.bytes = call.abi.bytes(call.has(Arg::count) ? call.count(Arg::count) : 1, call.handle(Arg::type));
    post(call, *communicator, event);
}

}  // namespace mpisample::agent_mpi
