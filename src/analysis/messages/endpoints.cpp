#include "analysis/messages/endpoints.hpp"

#include <algorithm>
#include <optional>

namespace mpisample::analysis {
namespace {

namespace mpi = format::mpi;

/// A rank may run several MPI programs in turn, each with its own serial numbers. Endpoint::order has the program's
/// number above these bits.
constexpr unsigned serial_bits = 48;

bool is_arrival(const mpi::Event& event) {
    return event.kind == mpi::Kind::receive || event.kind == mpi::Kind::probe;
}

class EndpointFinder {
public:
    void add_call(const model::RankTrace& trace, const model::ThreadTrace& thread, const model::TracedCall& call,
                  base::Bytes payload) {
        const model::TracedFunction& function = trace.functions[call.function];
        if (function.kind != format::FunctionKind::mpi || payload.empty()) return;
        found_.rank = trace.header.rank;
        first_drop_ns_ = trace.first_drop_ns;
        if (!mpi::decode(payload, payload_)) found_.has_losses = true;
        const Endpoint common = {
            .order = processes_.try_emplace(thread.thread.pid, processes_.size()).first->second << serial_bits,
            .start_ns = call.start_ns,
            .end_ns = call.end_ns,
            .call = std::ranges::count_if(payload_.events, is_arrival) > 1 ? ++calls_ : 0,
            .place = place_of(trace, call),
            .chosen = call.counted,
            .matchable = !first_drop_ns_ || call.end_ns <= *first_drop_ns_};
        for (const mpi::Event& event : payload_.events) add_event(event, common, function.name);
    }

    MessageMatcher::Rank finish(const model::RankTrace& trace) && {
        found_.rank = trace.header.rank;
        found_.has_losses |= trace.first_drop_ns.has_value();
        found_.has_mpi_calls = std::ranges::any_of(trace.functions, [](const model::TracedFunction& function) {
            return function.kind == format::FunctionKind::mpi;
        });
        // Damage is found only while the timeline is read, and any call may be missing, so nothing can be matched.
        if (trace.first_drop_ns != first_drop_ns_) found_.first_uncounted = 0;
        found_.sends.finish();
        found_.receives.finish();
        return std::move(found_);
    }

private:
    std::uint32_t place_of(const model::RankTrace& trace, const model::TracedCall& call) {
        const auto [place, is_new] = places_.try_emplace({call.function, call.site}, found_.places.size());
        if (is_new) {
            found_.places.push_back({trace.functions[call.function].name,
                                     call.site != model::TracedCall::no_site ? trace.sites[call.site] : ""});
        }
        return place->second;
    }

    void add_event(const mpi::Event& event, Endpoint end, const std::string& function) {
        end.communicator = event.communicator;
        end.order |= event.serial;
        end.bytes = event.bytes;
        end.peer = event.peer;
        end.tag = event.tag;
        end.partitioned = event.has(mpi::flag::partitioned);
        end.inexact = event.has(mpi::flag::inexact);
        end.matchable &= !event.has(mpi::flag::ambiguous);
        switch (event.kind) {
            case mpi::Kind::send: return add_send(end, Endpoint::Kind::message);
            case mpi::Kind::unrecorded_sends: return add_send(end, Endpoint::Kind::gap);
            case mpi::Kind::receive: return add_receive(end, Endpoint::Kind::message);
            case mpi::Kind::probe: return add_receive(end, Endpoint::Kind::probe);
            case mpi::Kind::unrecorded_receives: return add_receive(end, Endpoint::Kind::gap);
            case mpi::Kind::cancelled: found_.cancelled.insert(end.order); break;
            case mpi::Kind::lost_count: found_.first_uncounted = std::min(found_.first_uncounted, end.order); break;
            default:
                if (end.chosen) add_other_traffic(event, function);
        }
    }

    /// Clears the fields that a send does not need, so that they pack into almost nothing.
    void add_send(Endpoint end, Endpoint::Kind kind) {
        end.kind = kind;
        end.end_ns = end.start_ns;
        end.call = 0;
        found_.sends.add(end);
    }

    void add_receive(Endpoint end, Endpoint::Kind kind) {
        end.kind = kind;
        found_.receives.add(end);
    }

    void add_other_traffic(const mpi::Event& event, const std::string& function) {
        if (event.kind == mpi::Kind::collective) {
            CollectiveTraffic& total = found_.collectives[function];
            ++total.calls;
            total.bytes_out += event.bytes;
            total.bytes_in += event.bytes_received;
        } else if ((event.kind == mpi::Kind::put || event.kind == mpi::Kind::get) && event.peer >= 0) {
            const auto target = static_cast<std::uint32_t>(event.peer);
            OneSidedPair& pair = found_.one_sided.try_emplace(target, OneSidedPair{found_.rank, target}).first->second;
            (event.kind == mpi::Kind::put ? pair.puts : pair.gets).add({1, event.bytes});
        }
    }

    MessageMatcher::Rank found_;
    mpi::Payload payload_;
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> places_;
    std::map<std::uint32_t, std::uint64_t> processes_;  ///< By pid, numbered as they first appear.
    std::optional<std::int64_t> first_drop_ns_;
    std::uint32_t calls_ = 0;
};

}  // namespace

MessageMatcher::Rank find_endpoints(const MessageMatcher::CallSource& read_calls) {
    EndpointFinder finder;
    const model::RankTrace trace = read_calls([&](auto&&... call) { finder.add_call(call...); });
    return std::move(finder).finish(trace);
}

}  // namespace mpisample::analysis
