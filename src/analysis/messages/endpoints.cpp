#include "analysis/messages/endpoints.hpp"

#include <algorithm>
#include <limits>
#include <unordered_set>

namespace mpisample::analysis {
namespace {

namespace mpi = format::mpi;

/// A rank may run several MPI programs in turn, each with serials of its own. Its number goes above these bits.
constexpr unsigned serial_bits = 48;

std::map<std::uint32_t, std::uint64_t> number_processes(const model::RankTrace& trace) {
    std::multimap<std::int64_t, std::uint32_t> by_start;
    for (const model::ThreadTrace& thread : trace.threads) {
        if (!thread.calls.empty()) by_start.emplace(thread.calls.front().start_ns, thread.thread.pid);
    }
    std::map<std::uint32_t, std::uint64_t> numbers;
    for (const auto& [start, pid] : by_start) numbers.emplace(pid, numbers.size());
    return numbers;
}

class EndpointFinder {
public:
    explicit EndpointFinder(const model::RankTrace& trace) : trace_(trace) {
        found_.rank = trace.header.rank;
        found_.has_losses = trace.first_drop_ns.has_value();
        found_.has_mpi_calls = std::ranges::any_of(trace.functions, [](const model::TracedFunction& function) {
            return function.kind == format::FunctionKind::mpi;
        });
    }

    void read_thread(const model::ThreadTrace& thread, std::uint64_t process) {
        for (const model::TracedCall& call : thread.calls) {
            const model::TracedFunction& function = trace_.functions[call.function];
            if (function.kind != format::FunctionKind::mpi || call.payload_size == 0) continue;
            const Endpoint common = common_part(call, process);
            if (!mpi::decode(thread.payload(call), payload_)) found_.has_losses = true;
            for (const mpi::Event& event : payload_.events) add_event(event, common, function.name);
        }
    }

    MessageMatcher::Rank finish() && {
        std::erase_if(found_.sends, [&](const Endpoint& send) { return cancelled_.contains(send.order); });
        for (std::vector<Endpoint>* ends : {&found_.sends, &found_.receives}) {
            for (Endpoint& end : *ends) end.matchable &= end.order < first_uncounted_;
            // A matched probe has the serial of its receive, and comes first.
            std::ranges::sort(*ends, {}, [](const Endpoint& end) {
                return std::tuple(end.channel(), end.order, end.kind != mpi::Kind::probe);
            });
            ends->shrink_to_fit();
        }
        return std::move(found_);
    }

private:
    Endpoint common_part(const model::TracedCall& call, std::uint64_t process) {
        const auto [place, is_new] = places_.try_emplace({call.function, call.site}, found_.places.size());
        if (is_new) {
            found_.places.push_back({trace_.functions[call.function].name,
                                     call.site != model::TracedCall::no_site ? trace_.sites[call.site] : ""});
        }
        return {.order = process << serial_bits,
                .start_ns = call.start_ns,
                .end_ns = call.end_ns,
                .call = calls_++,
                .place = place->second,
                .chosen = call.counted,
                .matchable = !trace_.first_drop_ns || call.end_ns <= *trace_.first_drop_ns};
    }

    void add_event(const mpi::Event& event, Endpoint end, const std::string& function) {
        end.communicator = event.communicator;
        end.order |= event.serial;
        end.bytes = event.bytes;
        end.peer = event.peer;
        end.tag = event.tag;
        end.kind = event.kind;
        end.partitioned = event.has(mpi::flag::partitioned);
        end.inexact = event.has(mpi::flag::inexact);
        end.matchable &= !event.has(mpi::flag::ambiguous);
        switch (event.kind) {
            case mpi::Kind::send:
            case mpi::Kind::unrecorded_sends: found_.sends.push_back(end); break;
            case mpi::Kind::receive:
            case mpi::Kind::probe:
            case mpi::Kind::unrecorded_receives: found_.receives.push_back(end); break;
            case mpi::Kind::cancelled: cancelled_.insert(end.order); break;
            case mpi::Kind::lost_count: first_uncounted_ = std::min(first_uncounted_, end.order); break;
            default:
                if (end.chosen) add_other_traffic(event, function);
        }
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

    const model::RankTrace& trace_;
    MessageMatcher::Rank found_;
    mpi::Payload payload_;
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> places_;
    std::unordered_set<std::uint64_t> cancelled_;
    std::uint64_t first_uncounted_ = std::numeric_limits<std::uint64_t>::max();
    std::uint32_t calls_ = 0;
};

}  // namespace

MessageMatcher::Rank find_endpoints(const model::RankTrace& trace) {
    EndpointFinder finder(trace);
    auto processes = number_processes(trace);
    for (const model::ThreadTrace& thread : trace.threads) finder.read_thread(thread, processes[thread.thread.pid]);
    return std::move(finder).finish();
}

}  // namespace mpisample::analysis
