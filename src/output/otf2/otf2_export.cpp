#include <fmt/format.h>

#include "base/error.hpp"
#include "output/otf2/otf2.hpp"
#include "output/otf2/otf2_events.hpp"

namespace mpisample::output {
namespace {

/// OTF2 wants a location for every member of a communicator.
void write_absent_ranks(OTF2_Archive* archive, otf2::Definitions& definitions) {
    model::RankTrace absent;
    absent.header.host = "not recorded";
    for (std::uint32_t rank = 0; rank < definitions.world_size(); ++rank) {
        absent.header.rank = rank;
        if (!definitions.has_rank(rank)) otf2::write_rank(archive, definitions, absent, {});
    }
}

}  // namespace

void export_otf2(const model::Profile& profile, const std::string& folder) {
    if (folder.empty() || folder == "-") throw base::UsageError("an OTF2 archive is a folder; name one with -o");
    if (!profile.has_calls) {
        throw base::Error("OTF2 holds traced calls, and this run has none; record it with --trace-mpi or --trace");
    }

    otf2::Archive archive(folder);
    otf2::Definitions definitions;
    std::uint64_t left_out = 0;
    otf2::check(OTF2_Archive_OpenEvtFiles(archive.get()));
    for (std::size_t index = 0; index < profile.ranks.size(); ++index) {
        if (definitions.has_rank(profile.ranks[index].rank)) continue;
        // A call that is not chosen may be the one that lists the members of a communicator.
        const model::RankTrace trace = profile.open_rank(index)->trace(model::TraceDetail::all);
        left_out += otf2::write_rank(archive.get(), definitions, trace, profile.selection);
    }
    write_absent_ranks(archive.get(), definitions);
    otf2::check(OTF2_Archive_CloseEvtFiles(archive.get()));
    definitions.write(archive.get(), profile.run.start_unix_ns);
    archive.commit();

    if (left_out > 0) {
        base::tell(
            fmt::format("{} neighbourhood collectives or messages to other jobs appear as calls only", left_out));
    }
}

}  // namespace mpisample::output
