#pragma once

// The state of a thread's current outermost MPI call.
//
// Every call is counted and timed at its call site. A traced call (--trace-mpi) is also on the call tree's shadow
// stack, and its events always go into the timeline. Of the other calls, the TurnMeter's duty cycle "keeps" a few for
// the timeline. A "turn" is a stretch of work plus the call that ends it, which is one that may wait for other ranks
// (see docs/waiting.md).
//
// The order of use is begin(), may_end_turn(), the MPI call itself, is_kept(), count() and add() for each event, end().

#include <utility>

#include "agent/mpi/peers.hpp"
#include "agent/mpi/probes.hpp"
#include "agent/mpi/variables.hpp"
#include "base/clock.hpp"
#include "format/turn_meter.hpp"

namespace mpisample::agent::mpi {

using format::mpi::Event;
using format::mpi::Turn;

/// See base::DutyCycle. It is set when MPI starts.
inline constinit std::atomic<int> thinning_level = 0;

class OpenCall {
public:
    /// `traced` is the function's id in the trace, or none. `counted` is its id in the counts by call site. If
    /// `callers_sp` is 0, the site has only the direct caller.
    void begin(tracing::Function traced, tracing::Function counted, std::uintptr_t return_address,
               std::uintptr_t callers_sp) {
        tracing::TracedThread& thread = tracing::traced_thread;
        const bool counts = tracing::counts_mpi_calls(thread);
        site_ = counts ? Sites().find(counted, return_address, callers_sp) : nullptr;
        if (counts && site_ == nullptr) Sites().counts().uncounted.add(1);
        traced_ = traced != tracing::Function::none ? tracing::enter(traced, return_address) : tracing::Call::none;
        stage_ = Stage::local;
        end_ = 0;
        volume_ = {};
        if (is_traced()) {
            node_ = thread.tree.innermost().node.get();
            start_ = thread.tree.innermost().start.get();
        } else if (site_ != nullptr && (node_ = node_of(*site_)) != 0) {
            start_ = thread.now();
        } else {
            stage_ = Stage::unseen;
            meter_.note_pause();
        }
    }

    bool is_traced() const { return traced_ != tracing::Call::none; }

    /// Call it before passing on a call that may wait for other ranks. `flags` are those of Turn.
    void may_end_turn(std::uint8_t flags, bool is_poll) {
        if (stage_ != Stage::local) return;
        tracing::TracedThread& thread = tracing::traced_thread;
        stage_ = Stage::undecided;
        flags_ = flags;
        thread.context->in_call = true;
        if (thread.context->turn == 0) thread.context->turn = 1;
        // Listing the pending operations would slow a polling loop down, so only every 64th poll does it.
        shows_pending_ = !is_poll || meter_.polls() % 64 == 1;
        shared::CallStatus& call_status = thread.tree.calls().call_status;
        if (!shows_pending_) return;
        call_status.pending_count.set(0);
        call_status.node.set(node_);
        call_status.is_poll = is_poll ? 1 : 0;
        call_status.takes_any = flags & Turn::takes_any;
        if (!is_poll) call_status.call_start.set(start_);
    }

    bool shows_pending() const { return stage_ == Stage::undecided && shows_pending_; }

    /// Publishes an operation that the call is about to wait for, so that the wrapper can report it if the call hangs.
    void show_pending(const Event& event) const {
        if (!shows_pending()) return;
        shared::CallStatus& call_status = tracing::traced_thread.tree.calls().call_status;
        const std::uint32_t place = call_status.pending_count.get();
        if (place < shared::CallStatus::most_pending) call_status.pending[place] = event;
        call_status.pending_count.set(place + 1);
    }

    void note_number(std::uint64_t number, std::uint64_t& last_use) { meter_.note_number(number, last_use); }

    /// The call is a poll that has found nothing, so the turn goes on.
    void found_nothing() {
        if (stage_ != Stage::undecided) return;
        tracing::TracedThread& thread = tracing::traced_thread;
        stage_ = Stage::local;
        meter_.note_poll(start_, end_ = thread.now());
        thread.context->in_call = false;
        thread.tree.calls().call_status.last_poll_end.set(end_);
    }

    /// Whether the call's events go into the timeline. Call it after MPI has returned: the first use ends the turn.
    bool is_kept() {
        if (stage_ == Stage::undecided) end_turn();
        return is_traced() || stage_ == Stage::kept;
    }

    /// Counts one event of the call. is_kept() must have been called.
    void count(const Event& event) {
        using format::mpi::Kind;
        if (site_ == nullptr || stage_ == Stage::unseen || !tracing::traced_thread.is_attached()) return;
        Peers().count(event, *site_, is_traced() || stage_ == Stage::kept);
        const bool is_blocking = !event.has(format::mpi::flag::nonblocking);
        if (event.kind == Kind::send || event.kind == Kind::put || event.kind == Kind::collective) {
            volume_.add(event.bytes, event.bytes_received);
        } else if (event.kind == Kind::receive_posted || event.kind == Kind::get ||
                   (event.kind == Kind::receive && is_blocking)) {
            volume_.add(0, event.bytes);
        }
    }

    /// A collective's size class is that of its block for one peer: its bytes divided by `blocks`.
    void divide_size(std::uint32_t blocks) { volume_.blocks = blocks; }
    std::uint32_t blocks() const { return volume_.blocks; }

    /// For a collective: returns the invoker to pass the call on with, which may probe its algorithm (see probes.hpp).
    Invoker invoker_for(Invoker usual, std::uint64_t arguments) {
        volume_.probe = site_ != nullptr ? probe_for(*site_, arguments) : nullptr;
        return volume_.probe != nullptr ? probing_invoker(usual) : usual;
    }

    /// Appends an item to the payload of a call that is kept.
    template <typename Item>
    void add(const Item& item) {
        if (size_ + format::mpi::max_encoded_size > sizeof bytes_) hand_over();
        size_ += format::mpi::encode(item, bytes_ + size_);
    }

    /// Passes the buffered items to the tracer. Returns false if they will not reach the file.
    [[gnu::noinline]] bool hand_over() {
        const std::size_t size = std::exchange(size_, 0);
        return is_traced() ? tracing::attach(traced_, bytes_, size) : tracing::attach_to_counted(bytes_, size);
    }

    /// `went_on` says that a Fortran binding or a tool has run after MPI returned, so the end time must be read again.
    void end(bool went_on) {
        tracing::TracedThread& thread = tracing::traced_thread;
        if (stage_ == Stage::unseen) return;
        is_kept();
        if (end_ == 0 || (went_on && is_traced())) end_ = thread.now();
        if (site_ != nullptr && thread.is_attached()) count_at_site();
        if (is_traced()) return tracing::leave(traced_, bytes_, std::exchange(size_, 0), end_);
        if (stage_ == Stage::kept) tracing::keep_counted(node_, start_, end_, bytes_, std::exchange(size_, 0));
    }

private:
    enum class Stage : std::uint8_t { unseen, local, undecided, skipped, kept };

    struct Volume {
        void add(std::uint64_t out, std::uint64_t in) { sent += out, received += in, has_size = true; }

        std::uint64_t sent = 0, received = 0;
        std::uint32_t blocks = 1;
        bool has_size = false;
        shared::Probe* probe = nullptr;
    };

    static std::uint32_t node_of(shared::Site& site) {
        if (site.node == 0) site.node = tracing::add_counted(tracing::Function{site.function}, site.return_address);
        return site.node;
    }

    void count_at_site() const {
        using format::CallField;
        const std::uint64_t bytes = volume_.sent != 0 ? volume_.sent : volume_.received;
        const std::uint64_t size =
            volume_.blocks > 1 ? std::max(volume_.sent, volume_.received) / volume_.blocks : bytes;
        shared::SizeCounts* const counts =
            Sites().size_at(*site_, volume_.has_size ? format::size_class_of(size) : format::no_size_class);
        if (counts == nullptr) return Sites().counts().uncounted.add(1);
        counts->tallies.add(CallField::calls, 1);
        counts->tallies.add(CallField::time, end_ - std::min(end_, start_));
        if (!volume_.has_size) return;
        counts->tallies.add(CallField::bytes, bytes);
        counts->tallies.add(CallField::sent, volume_.sent);
        counts->tallies.add(CallField::received, volume_.received);
        if (volume_.probe != nullptr) keep_probe(*counts, *volume_.probe);
    }

    void end_turn() {
        tracing::TracedThread& thread = tracing::traced_thread;
        shared::CallStatus& call_status = thread.tree.calls().call_status;
        end_ = std::max(start_, thread.now());
        if (call_status.last_turn_end.get() == 0) meter_ = {thinning_level, thread.control->ticks_per_ms};
        const bool must_keep = is_traced() || (flags_ & (Turn::starts_mpi | Turn::ends_mpi)) != 0;
        Turn turn;
        const bool is_chosen = meter_.finish(
            start_, end_, must_keep, [] { return base::clock_ns(CLOCK_REALTIME); }, turn);
        call_status.call_start.set(0);
        call_status.last_turn_end.set(end_);
        if ((flags_ & Turn::ends_mpi) != 0) call_status.has_finalized = 1;
        thread.context->in_call = false;
        if (thread.context->was_seen) publish_turn_class(thread);

        stage_ = is_chosen && (is_traced() || thread.tree.has_spare_room()) ? Stage::kept : Stage::skipped;
        if (stage_ == Stage::skipped) return;
        turn.flags |= is_traced() ? flags_ | Turn::in_window : flags_;
        add(turn);
        if (turn.has(Turn::follows_gap)) report_skipped();
        if (reads_variables) read_variables();
    }

    [[gnu::noinline]] void report_skipped() {
        Peers().report_skipped([this](const Event& event) { add(event); });
    }

    [[gnu::noinline]] void publish_turn_class(tracing::TracedThread& thread) const {
        const std::uint32_t site = format::mpi::site_key(thread.tree.calls().nodes[node_].site.address());
        thread.context->previous_class = format::mpi::turn_class(site, meter_.last_stretch());
        std::atomic_signal_fence(std::memory_order_seq_cst);
        ++thread.context->turn;
        thread.context->was_seen = false;
    }

    tracing::Call traced_ = tracing::Call::none;
    std::uint64_t start_ = 0, end_ = 0;  ///< `end_` is 0 until the clock has been read.
    shared::Site* site_ = nullptr;
    Volume volume_;
    std::uint32_t node_ = 0;
    Stage stage_ = Stage::unseen;
    std::uint8_t flags_ = 0;
    bool shows_pending_ = false;
    format::mpi::TurnMeter meter_;

    /// A buffer for the call's encoded items, so that the tracer usually gets them in one piece.
    std::size_t size_ = 0;
    std::uint8_t bytes_[256] = {};
};

inline constinit thread_local OpenCall open_call;

}  // namespace mpisample::agent::mpi
