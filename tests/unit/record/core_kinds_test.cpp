#include "record/perf/core_kinds.hpp"

#include <catch2/catch.hpp>
#include <cstdlib>
#include <fstream>

namespace {

/// A folder like the kernel's list of event sources.
struct EventSources {
    EventSources() { REQUIRE(mkdtemp(path.data()) != nullptr); }
    ~EventSources() {
        std::error_code ignored;
        std::filesystem::remove_all(path, ignored);
    }

    void add(const std::string& name, int type, const std::string& cpus, const std::string& file = "cpus") const {
        std::filesystem::create_directory(path + "/" + name);
        std::ofstream(path + "/" + name + "/type") << type << '\n';
        std::ofstream(path + "/" + name + "/" + file) << cpus << '\n';
    }

    std::string warning(std::uint32_t type, std::initializer_list<int> cpus) const {
        mpisample::record::perf::Event event{"chosen", {}};
        event.attributes.type = type;
        cpu_set_t allowed{};
        for (const int cpu : cpus) CPU_SET(cpu, &allowed);
        return mpisample::record::perf::uncovered_cores(event, allowed, path).value_or("");
    }

    std::string path = std::filesystem::temp_directory_path() / "mpisample-sources-XXXXXX";
};

}  // namespace

TEST_CASE("on Intel's hybrid CPUs a rank that can leave its event's cores is told so") {
    const EventSources sources;
    sources.add("cpu_core", PERF_TYPE_RAW, "0-7,12");
    sources.add("cpu_atom", 10, "8-11");
    CHECK_THAT(sources.warning(PERF_TYPE_HARDWARE, {0, 8}), Catch::Contains("only CPUs 0-7,12 (cpu_core)"));
    CHECK_THAT(sources.warning(10, {7, 8}), Catch::Contains("only CPUs 8-11 (cpu_atom)"));
    CHECK(sources.warning(PERF_TYPE_HARDWARE, {0, 7, 12}).empty());
    CHECK(sources.warning(PERF_TYPE_SOFTWARE, {0, 8}).empty());
    CHECK(sources.warning(PERF_TYPE_TRACEPOINT, {0, 8}).empty());
}

TEST_CASE("Arm's counters get a warning only where there are two kinds of core") {
    const EventSources sources;
    sources.add("armv8_cortex_a53", 8, "0-3");
    sources.add("arm_cmn", 9, "0", "cpumask");
    CHECK(sources.warning(PERF_TYPE_HARDWARE, {0}).empty());
    sources.add("armv8_cortex_a72", 10, "4-5");
    CHECK_THAT(sources.warning(PERF_TYPE_HARDWARE, {0}), Catch::Contains("covers only one of them"));
}
