#include <catch2/catch.hpp>

#include "format/reader.hpp"
#include "log_rig.hpp"

using namespace mpisample;

namespace {

struct LoggedThread : test::LogRig {
    record::Task task{std::make_shared<record::Process>(7, catalog), 7, 0};
    std::vector<std::uint8_t> bytes;

    format::Reader read_back() {
        bytes = log.writer().finish({1'000'000});
        return format::Reader(bytes);
    }
};

}  // namespace

TEST_CASE_METHOD(LoggedThread, "an agent's label is the wrapper's label of the same name, and reaches the file") {
    const base::Mapping part = memory.map(channel::labels_part(memory.slot_count()));
    auto& labels = *reinterpret_cast<channel::Labels*>(part.bytes().data());
    const std::uint32_t number = labels.enter({base::ModuleKind::python, "solve", "a.py"}).value_or(0);
    const base::PackedFrame frame = modules.in_catalog({number, 12}, 7);
    CHECK(frame == catalog.label_frame(base::ModuleKind::python, "solve", "a.py", 12));
    CHECK(modules.find(number + 1, 7).number == record::ModuleCatalog::anonymous);

    const format::Frame written = log.frame_of(frame);
    const format::Module module = read_back().contents().modules.at(written.module);
    CHECK(std::tie(module.kind, module.name, module.path) == std::tuple(base::ModuleKind::python, "solve", "a.py"));
    CHECK(written.address == 12);
}

TEST_CASE_METHOD(LoggedThread, "a sleep and a wait for a CPU have the context in which the thread was seen") {
    const base::PackedFrame frame{0, 1};
    record::Place place{log.stack_of(task, 0, {{&frame, 1}})};
    record::Ledger ledger(1000, 0, 0, log.sink_for(task));
    place.context = {1, 3};
    ledger.read({0, 0, 0, place});
    ledger.read({400'000, 0, 0, place});
    place.context = {2, 5};
    ledger.read({900'000, 0, 1, place, true});
    ledger.off_cpu.settle(400'000, 1'000'000);

    std::map<format::SampleKind, std::int64_t> classes;
    format::Reader reader = read_back();
    reader.read_timeline([&](std::span<const format::Sample> samples) {
        for (const format::Sample& sample : samples) {
            for (const base::ContextField& field : reader.context(sample.context)) classes[sample.kind] = field.value;
        }
    });
    CHECK(classes == decltype(classes){{format::SampleKind::preempted, 3}, {format::SampleKind::blocked, 5}});
}

TEST_CASE_METHOD(LoggedThread, "metrics are kept within the window and outside pauses") {
    const format::MetricId faults = log.add_metric({format::MetricKind::on_samples, "page-faults", ""});
    const format::MetricId resident = log.add_metric({format::MetricKind::level, "resident", "bytes"});
    const base::PackedFrame frame{0, 1};
    const format::StackId stack = log.stack_of(task, 0, {{&frame, 1}});
    log.add_metric_sample(task, 5000, faults, 40, {stack});
    log.add_metric_sample(task, 6000, faults, 2, {stack, format::no_region, true});
    log.add_metric_value(5000, resident, 4096);
    log.add_metric_value(log.bounds().end_ns + 1, resident, 8192);

    format::Reader reader = read_back();
    std::map<format::MetricId, std::uint64_t> totals;
    reader.read_counts([&](std::span<const format::Count> counts) {
        for (const format::Count& count : counts) totals[count.metric] += count.weight;
    });
    CHECK(totals == decltype(totals){{faults, 40}});
    REQUIRE(reader.contents().metric_values.size() == 1);
    CHECK(reader.contents().metric_values[0].value == 4096);
}
