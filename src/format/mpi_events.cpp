#include "format/mpi_events.hpp"

#include <fmt/format.h>

#include "base/byte_reader.hpp"

namespace mpisample::format::mpi {
namespace {

constexpr std::size_t most_events_described = 4;

std::int32_t read_zigzag(base::ByteReader& reader) {
    return static_cast<std::int32_t>(base::unzigzag(reader.uleb128()));
}

MemberRun read_member_run(base::ByteReader& reader) {
    MemberRun run;
    run.communicator = reader.uleb128();
    run.remote = reader.uleb128() != 0;
    run.first = read_zigzag(reader);
    run.stride = read_zigzag(reader);
    run.count = static_cast<std::uint32_t>(reader.uleb128());
    return run;
}

Event read_mpi_event(Kind kind, base::ByteReader& reader) {
    Event event{.kind = kind};
    event.flags = static_cast<std::uint8_t>(reader.uleb128());
    event.communicator = reader.uleb128();
    event.peer = read_zigzag(reader);
    event.tag = read_zigzag(reader);
    event.serial = reader.uleb128();
    if (event.has(flag::numbered)) event.number = reader.uleb128();
    event.flags &= ~flag::numbered;
    event.bytes = reader.uleb128();
    if (reader.remaining() > 0) {
        event.collective = static_cast<Collective>(reader.uleb128());
        event.bytes_received = reader.uleb128();
    }
    if (reader.remaining() > 0) event.members = static_cast<std::uint32_t>(reader.uleb128());
    return event;
}

Turn read_turn(base::ByteReader& reader) {
    Turn turn{reader.read<std::uint8_t>(), reader.uleb128()};
    if (turn.has(Turn::follows_gap)) {
        for (std::uint64_t* ticks : {&turn.stretch, &turn.skipped, &turn.longest_skipped}) *ticks = reader.uleb128();
    }
    if (turn.has(Turn::has_polls)) {
        for (std::uint64_t* ticks : {&turn.polled, &turn.since_first_poll}) *ticks = reader.uleb128();
    }
    return turn;
}

void add_mpi_event(Event event, Payload& payload) {
    payload.events.push_back(event);
    if (!event.has(flag::finished)) return;
    event.kind = Kind::completed;
    payload.events.push_back(event);
}

std::string peer_text(std::int32_t peer) {
    if (peer == any_peer) return "any rank";
    return peer >= 0 ? fmt::format("rank {}", peer) : "another job";
}

std::string transfer_text(const char* verb, const char* direction, const Event& event) {
    return fmt::format("{} {}{} bytes {} {}", verb, event.has(flag::inexact) ? "up to " : "", event.bytes, direction,
                       peer_text(event.peer));
}

std::string message_text(const char* verb, const char* direction, const Event& event) {
    return transfer_text(verb, direction, event) +
           (event.tag == any_tag ? ", any tag" : fmt::format(", tag {}", event.tag));
}

std::string collective_text(const Event& event) {
    return fmt::format("{} bytes out, {} in{}", event.bytes, event.bytes_received,
                       event.peer == no_peer ? "" : ", root " + peer_text(event.peer));
}

std::string event_text(const Event& event) {
    std::string text;
    switch (event.kind) {
        case Kind::send: text = message_text("send", "to", event); break;
        case Kind::receive: text = message_text("receive", "from", event); break;
        case Kind::receive_posted: text = message_text("expect", "from", event); break;
        case Kind::probe: text = message_text("find", "from", event); break;
        case Kind::put: text = transfer_text("put", "to", event); break;
        case Kind::get: text = transfer_text("get", "from", event); break;
        case Kind::collective: text = collective_text(event); break;
        case Kind::completed: return fmt::format("request {} completed", event.serial);
        case Kind::cancelled: return fmt::format("request {} cancelled", event.serial);
        default: return {};
    }
    text += ", " + communicator_name(event.communicator);
    return event.has(flag::nonblocking) ? fmt::format("{}, request {}", text, event.serial) : text;
}

}  // namespace

bool decode(std::span<const std::uint8_t> bytes, Payload& payload) {
    payload.turn = {};
    payload.members.clear();
    payload.events.clear();
    base::ByteReader items(bytes);
    while (items.remaining() > 0) {
        const auto kind = static_cast<Kind>(items.read<std::uint8_t>());
        base::ByteReader item(items.take(items.read<std::uint8_t>()));
        if (kind == Kind::members) {
            if (const MemberRun run = read_member_run(item); item.ok()) payload.members.push_back(run);
        } else if (kind == Kind::turn) {
            if (const Turn turn = read_turn(item); item.ok()) payload.turn = turn;
        } else if (kind <= Kind::skipped_cancels) {
            if (const Event event = read_mpi_event(kind, item); item.ok()) add_mpi_event(event, payload);
        }
        if (!item.ok()) return false;
    }
    return items.ok();
}

std::string communicator_name(CommunicatorId id) {
    return id == world ? "MPI_COMM_WORLD" : fmt::format("comm {:08x}", id >> 32);
}

std::string describe(std::span<const std::uint8_t> payload) {
    Payload decoded;
    decode(payload, decoded);
    std::string line;
    std::size_t count = 0;
    for (const Event& event : decoded.events) {
        const std::string text = event_text(event);
        if (!text.empty() && ++count <= most_events_described) line += (line.empty() ? "" : "; ") + text;
    }
    return count > most_events_described ? fmt::format("{}; and {} more", line, count - most_events_described) : line;
}

}  // namespace mpisample::format::mpi
