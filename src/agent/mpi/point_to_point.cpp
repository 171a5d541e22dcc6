#include "agent/mpi/handle_table.hpp"
#include "agent/mpi/handlers.hpp"
#include "agent/mpi/requests.hpp"
#include "agent/mpi/shared_state.hpp"

namespace mpisample::agent::mpi {
namespace {

/// A message that MPI_Mprobe has matched, and that MPI_Mrecv has yet to receive.
struct ProbedMessage {
    Event event;
    Communicator* communicator = nullptr;
};
constinit HandleTable<ProbedMessage> probed_messages;

/// Runs a call that may receive. MPI_STATUS_IGNORE is replaced with a status of ours, to learn what has arrived.
class Reception {
public:
    Reception(Call& call, StatusSpace& space) : call_(call) {
        if (call.ignores_status()) {
            space = {};
            call.replace_status(&space);
        }
        damaged_ = !call.run();
    }

    /// Whether the operation took place. A receive that fails with MPI_ERR_TRUNCATE has still consumed its message.
    bool happened() const {
        return !damaged_ || (call_.has(Arg::status) && call_.error_class() == call_.abi.error_truncate);
    }

    Status status() const { return call_.abi.status_at(call_.pointer(Arg::status)); }

    void record_or_post(Communicator& communicator, const Event& posted) const {
        if (!call_.has(Arg::status)) return post(call_, communicator, posted);
        record(call_, communicator, counted_arrival(communicator, posted, status(), damaged_));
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

Event outgoing(const Call& call, const Communicator& communicator) {
    Event event = communicator.event(Kind::send);
    event.peer = communicator.peers().world_rank(call.integer(Arg::dest));
    event.tag = call.integer(Arg::tag);
    return event;
}

Event expected(const Call& call, const Communicator& communicator) {
    Event event = communicator.event(Kind::receive_posted);
    const int source = call.integer(Arg::source);
    const int tag = call.integer(Arg::recv_tag);
    event.peer = source == call.abi.any_source ? format::mpi::any_peer : communicator.peers().world_rank(source);
    event.tag = tag == call.abi.any_tag ? format::mpi::any_tag : tag;
    event.flags |= flag::inexact;
    return event;
}

bool names_peer(const Call& call, Arg peer) {
    return call.has(peer) && call.integer(peer) != call.abi.proc_null;
}

/// What one call posts.
struct Messages {
    Event sent, expected;
};

/// Gives the call's messages their sequence numbers, without calling MPI. A persistent request's are numbered at each
/// MPI_Start instead.
void number_messages(const Call& call, Communicator& communicator, Messages& messages) {
    const auto add = [&](Event& event) {
        if (!call.has(Arg::persistent)) communicator.number(event);
        if (!call.gives_request()) open_call.show_pending(event);
    };
    if (names_peer(call, Arg::source)) add(messages.expected = expected(call, communicator));
    if (names_peer(call, Arg::dest)) add(messages.sent = outgoing(call, communicator));
}

[[gnu::noinline]] void take_back(Call call, Messages messages) {
    Communicator* const communicator = known_communicator(call.abi, call.handle(Arg::comm));
    if (communicator == nullptr) return;
    if (names_peer(call, Arg::source)) communicator->count(messages.expected, -1);
    if (names_peer(call, Arg::dest)) communicator->count(messages.sent, -1);
}

/// Gives `event` the number of the message that the next such receive would get, without counting it.
Event next_message(Communicator& communicator, Event event) {
    if (!has_wildcard(event)) event.number = communicator.count(event, 0) + 1;
    return event;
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
    // A blocking call may never return, so its messages are numbered before it is passed on.
    Messages messages;
    Communicator* const known = call.gives_request() ? nullptr : known_communicator(call.abi, call.handle(Arg::comm));
    if (known != nullptr) number_messages(call, *known, messages);
    StatusSpace space;
    const Reception reception(call, space);
    if (!reception.happened()) return known != nullptr ? take_back(call, messages) : void();
    Communicator* const communicator = find_communicator(call.abi, call.handle(Arg::comm));
    if (communicator == nullptr) return;
    if (known == nullptr) number_messages(call, *communicator, messages);

    if (names_peer(call, Arg::dest)) {
        messages.sent.serial = Serial::next();
        set_size(call, Arg::count, Arg::type, messages.sent);
        if (call.has(Arg::source)) {
            record(call, *communicator, messages.sent);  // The one request of MPI_Isendrecv stands for its receive.
        } else {
            post(call, *communicator, messages.sent);
        }
    }
    if (names_peer(call, Arg::source)) {
        messages.expected.serial = Serial::next();
        set_size(call, Arg::recv_count, Arg::recv_type, messages.expected);
        reception.record_or_post(*communicator, messages.expected);
    }
}

void on_probe(Call& call) {
    if (open_call.shows_pending() && names_peer(call, Arg::source)) {
        if (Communicator* const known = known_communicator(call.abi, call.handle(Arg::comm)))
            open_call.show_pending(next_message(*known, expected(call, *known)));
    }
    StatusSpace space;
    const Reception reception(call, space);
    if (!reception.happened() || !names_peer(call, Arg::source)) return;
    if (call.found_nothing()) return open_call.found_nothing();
    Communicator* const communicator = find_communicator(call.abi, call.handle(Arg::comm));
    if (communicator == nullptr) return;
    Event event =
        next_message(*communicator, arrival(*communicator, expected(call, *communicator), reception.status(), false));
    if (call.has(Arg::message)) communicator->number(event);
    event.kind = Kind::probe;
    event.serial = Serial::next();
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

}  // namespace mpisample::agent::mpi
