#include "record/patching/plan.hpp"

#include <algorithm>
#include <catch2/catch.hpp>
#include <random>

#include "base/text.hpp"
#include "elf/file.hpp"
#include "runtimes/libraries.hpp"

using namespace mpisample;
using namespace mpisample::record::patching;

namespace {

bool choose_all(std::span<const std::string> /*names*/) {
    return true;
}

elf::File open_for_planning(const std::string& path) {
    if (!is_available()) FAIL("this build cannot patch: run scripts/install-dependencies test, and configure again");
    std::optional<elf::File> file = elf::File::open(path);
    if (!file) throw std::runtime_error(path + " is missing: run scripts/install-dependencies test");
    return std::move(*file);
}

elf::File system_library(const std::string& name) {
    return open_for_planning(MPISAMPLE_SYSTEM_LIBRARIES + name);
}

Reason verdict_on(const elf::File& file, const std::string& name) {
    const Plan plan =
        make_plan(file.image, std::string(base::base_name(file.path)),
                  [&](std::span<const std::string> names) { return std::ranges::count(names, name) != 0; });
    REQUIRE(plan.timed.size() + plan.skipped.size() >= 1);
    return plan.skipped.empty() ? Reason::none : plan.skipped.front().reason;
}

}  // namespace

TEST_CASE("each shape of entry is patched, or refused for its own reason") {
    const auto [name, expected] = GENERATE(table<std::string, Reason>({
        {"shape_tiny", Reason::none},
        {"shape_early_call", Reason::none},
        {"shape_early_loop", Reason::none},
        {"shape_loop_at_entry", Reason::none},
        {"refused_short", Reason::too_short},
        {"refused_jumped_into", Reason::jumped_into},
        {"refused_table_target", Reason::jumped_into},
        {"refused_loop_with_call", Reason::loop_at_start},
        {"refused_jrcxz", Reason::unmovable_instruction},
        {"refused_reads_return_address", Reason::needs_its_caller},
        {"refused_jumps_to_reader", Reason::needs_its_caller},
    }));
    const auto file = open_for_planning(MPISAMPLE_ENTRIES);
    INFO(name);
    CHECK(std::string(describe(verdict_on(file, name))) == describe(expected));
}

TEST_CASE("nine in ten of libmpi's function entries are patched") {
    const auto file = system_library("libmpi.so.40");
    const Plan plan = make_plan(file.image, "libmpi.so.40", choose_all);
    const std::size_t refused = std::ranges::count_if(
        plan.skipped, [](const Skipped& skipped) { return skipped.reason != Reason::not_an_entry; });
    CHECK(plan.timed.size() > 1000);
    CHECK(plan.timed.size() >= 9U * refused);
    CHECK(std::ranges::is_sorted(plan.marks, {}, &Mark::offset));
}

TEST_CASE("only the start of a catch is patched when nothing is chosen") {
    const auto [name, sites] = GENERATE(table<std::string, std::size_t>(
        {{"ld-linux-x86-64.so.2", 0}, {"libc.so.6", 0}, {"libstdc++.so.6", 1}, {"libm.so.6", 0}}));
    const auto file = system_library(name);
    const Plan plan = make_plan(file.image, name, {});
    CHECK(plan.sites.size() == sites);
    CHECK(plan.header().chosen == 0);
}

TEST_CASE("damaged code gives a plan whose sites do not overlap") {
    const auto file = open_for_planning(MPISAMPLE_ENTRIES);
    const elf::Section& text = *file.image.section(".text");
    std::mt19937 random(1);
    for (int round = 0; round < 200; ++round) {
        std::vector<std::uint8_t> bytes(file.image.file().begin(), file.image.file().end());
        for (int i = 0; i < 30; ++i) bytes[text.header.sh_offset + random() % text.header.sh_size] = random();
        for (int i = 0; i < 10; ++i)
            bytes[sizeof(Elf64_Ehdr) + random() % (bytes.size() - sizeof(Elf64_Ehdr))] = random();
        const Plan plan = make_plan(elf::Image::parse(bytes).value(), "damaged", choose_all);
        const auto overlap = [](const Site& a, const Site& b) { return a.address + a.length > b.address; };
        REQUIRE(std::ranges::adjacent_find(plan.sites, overlap) == plan.sites.end());
    }
}
