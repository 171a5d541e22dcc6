#include "format/mpi_counts.hpp"

#include "format/fields.hpp"
#include "format/reader.hpp"
#include "format/trace_layout.hpp"
#include "format/writer.hpp"

namespace mpisample::format {
namespace {

void put_key(Buffer& out, const MpiCounts::SiteAndSize& key) {
    put_number(out, key.first);
    put_number(out, key.second);
}

void put_key(Buffer& out, const PeerRange& key) {
    put_number(out, std::uint64_t{key.first} * 2 + (key.is_block ? 1 : 0));
}

void put_key(Buffer& out, std::uint32_t size_class) {
    put_number(out, size_class);
}

template <typename Rows>
void put_rows(Buffer& out, const Rows& rows) {
    put_number(out, rows.size());
    for (const auto& [key, tallies] : rows) {
        put_key(out, key);
        for (const std::uint64_t number : tallies) put_number(out, number);
    }
}

/// It keeps what came before a fault.
class CountsReader {
public:
    CountsReader(FieldReader& in, const TraceSummary& summary) : in_(in), summary_(summary) {}

    void add_to(MpiCounts& sums) {
        sums.now_ticks = in_.uleb128();
        sums.uncounted += in_.uleb128();
        if (std::string library = in_.text(); !library.empty()) sums.library = std::move(library);
        add_rows(sums.calls, [&] { return site_and_size(); });
        add_rows(sums.peers, [&] {
            const std::uint64_t number = in_.number(UINT32_MAX);
            return PeerRange{static_cast<std::uint32_t>(number / 2), number % 2 == 1};
        });
        add_rows(sums.sent_sizes, [&] { return static_cast<std::uint32_t>(in_.number(size_classes - 1)); });
        for (std::uint64_t left = in_.number(in_.remaining()); left > 0 && in_.ok(); --left) {
            const std::pair<MpiCounts::SiteAndSize, std::uint32_t> key{site_and_size(), in_.number32()};
            if (const CallPathId passed = path(); in_.ok()) sums.probes[key] = passed;
        }
    }

private:
    CallPathId path() {
        const CallPathId id = in_.number32();
        if (!summary_.defines(id)) in_.fail();
        return id;
    }

    MpiCounts::SiteAndSize site_and_size() { return {path(), static_cast<std::uint32_t>(in_.number(no_size_class))}; }

    template <typename Rows, typename ReadKey>
    void add_rows(Rows& rows, ReadKey read_key) {
        for (std::uint64_t left = in_.number(in_.remaining()); left > 0 && in_.ok(); --left) {
            const typename Rows::key_type key = read_key();
            typename Rows::mapped_type more{};
            for (std::uint64_t& number : more) number = in_.uleb128();
            if (in_.ok()) rows[key] += more;
        }
    }

    FieldReader& in_;
    const TraceSummary& summary_;
};

}  // namespace

void add_mpi_counts(Writer& writer, const MpiCounts& counts) {
    Buffer out;
    for (const std::uint64_t number : {std::uint64_t{counts.thread}, counts.now_ticks, counts.uncounted})
        put_number(out, number);
    put_text(out, counts.library);
    put_rows(out, counts.calls);
    put_rows(out, counts.peers);
    put_rows(out, counts.sent_sizes);
    put_number(out, counts.probes.size());
    for (const auto& [key, passed] : counts.probes) {
        put_key(out, key.first);
        put_number(out, key.second);
        put_number(out, passed);
    }
    writer.add_extension(trace_record::mpi_counts, out);
}

std::map<ThreadId, MpiCounts> read_mpi_counts(Reader& reader, const TraceSummary& summary) {
    std::map<ThreadId, MpiCounts> sums;
    reader.read_extensions(std::array{trace_record::mpi_counts}, [&](std::uint32_t, base::Bytes payload) {
        FieldReader in(payload);
        const ThreadId thread = in.number32();
        if (!in.ok() || thread >= reader.contents().threads.size()) return;
        CountsReader(in, summary).add_to(sums.try_emplace(thread, MpiCounts{thread}).first->second);
    });
    return sums;
}

}  // namespace mpisample::format
