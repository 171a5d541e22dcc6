#include "format/standstills.hpp"

#include <array>

#include "format/fields.hpp"
#include "format/reader.hpp"
#include "format/trace_layout.hpp"
#include "format/writer.hpp"

namespace mpisample::format {
namespace {

enum StandstillFlag : std::uint8_t { has_more_pending = 1, takes_any = 2, has_finalized = 4, has_counts = 8 };

Standstill read_standstill(FieldReader& in) {
    Standstill still;
    still.thread = in.number32();
    still.activity = static_cast<Standstill::Activity>(in.number(static_cast<int>(Standstill::Activity::polling)));
    const std::uint64_t flags = in.uleb128();
    still.has_more_pending = (flags & has_more_pending) != 0;
    still.takes_any = (flags & takes_any) != 0;
    still.has_finalized = (flags & has_finalized) != 0;
    still.has_counts = (flags & has_counts) != 0;
    still.last_turn_ticks = in.uleb128();
    still.since_ticks = still.last_turn_ticks + in.uleb128();
    still.path = in.number32();
    mpi::Payload payload;
    if (!mpi::decode(in.bytes(), payload)) in.fail();
    still.pending = std::move(payload.events);
    for (std::uint64_t left = in.number(in.remaining()); left > 0; --left) {
        const mpi::CounterKey key{in.uleb128(), static_cast<std::int32_t>(in.signed_number()),
                                  static_cast<std::uint16_t>(in.number(UINT16_MAX)),
                                  static_cast<mpi::CounterKey::Sort>(in.number(UINT8_MAX))};
        still.counts.emplace_back(key, in.uleb128());
    }
    return still;
}

}  // namespace

void add_standstill(Writer& writer, const Standstill& still) {
    Buffer out, pending;
    put_number(out, still.thread);
    put_number(out, static_cast<std::uint8_t>(still.activity));
    put_number(out, (still.has_more_pending ? has_more_pending : 0) | (still.takes_any ? takes_any : 0) |
                        (still.has_finalized ? has_finalized : 0) | (still.has_counts ? has_counts : 0));
    put_number(out, still.last_turn_ticks);
    put_number(out, still.since_ticks - still.last_turn_ticks);
    put_number(out, still.path);
    for (const mpi::Event& event : still.pending) {
        std::array<std::uint8_t, mpi::max_encoded_size> bytes{};
        append(pending, {bytes.data(), mpi::encode(event, bytes.data())});
    }
    put_bytes(out, pending);
    put_number(out, still.counts.size());
    for (const auto& [key, count] : still.counts) {
        put_number(out, key.communicator);
        put_signed(out, key.peer);
        put_number(out, key.tag_class);
        put_number(out, static_cast<std::uint8_t>(key.sort));
        put_number(out, count);
    }
    writer.add_extension(trace_record::standstill, out);
}

void read_standstills(Reader& reader, const std::function<void(const Standstill&)>& visit) {
    reader.read_extensions(std::array{trace_record::standstill}, [&](std::uint32_t, base::Bytes payload) {
        FieldReader in(payload);
        const Standstill still = read_standstill(in);
        if (in.ok() && still.thread < reader.contents().threads.size()) visit(still);
    });
}

}  // namespace mpisample::format
