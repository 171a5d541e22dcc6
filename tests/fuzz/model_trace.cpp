// Puts the input into a sound file as trace records, since checksums would keep random bytes from their parser.

#include <sys/mman.h>

#include "base/byte_reader.hpp"
#include "format/kept_code.hpp"
#include "format/writer.hpp"
#include "model/profile.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace mpisample;
    format::Header header;
    header.period = 1;
    format::Writer writer(header);
    format::Module module;
    module.kind = format::ModuleKind::anonymous;
    writer.add_module(module);
    writer.add_thread({});
    format::add_clock_reading(writer, {1, 1});
    format::add_clock_reading(writer, {3, 2});
    for (base::ByteReader in({data, size}); in.remaining() > 0;) {
        const std::uint32_t kind = in.read<std::uint8_t>() % 10;
        writer.add_extension(kind, in.take(in.read<std::uint8_t>()));
    }
    const std::vector<std::uint8_t> bytes = writer.finish({});
    const base::Descriptor file(memfd_create("trace", 0));
    base::write_all(file.get(), bytes);

    model::Run run;
    run.header = header;
    run.files.push_back({"/proc/self/fd/" + std::to_string(file.get()), bytes.size(), 0, "", 0});
    model::Selection selection;
    selection.jobs = 1;
    const model::Profile profile = model::load_profile(run, selection, {.calls = true});
    const std::unique_ptr<model::RankReader> rank = profile.open_rank(0);
    rank->trace(model::TraceDetail::all);
    rank->turns(16);
    rank->standstills();
    rank->mpi_counts();
    rank->message_flow();
    rank->read_kept_code([](const format::KeptCode&) {});
    return 0;
}
