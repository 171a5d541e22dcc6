#include <algorithm>
#include <catch2/catch.hpp>
#include <memory>
#include <random>

#include "channel/environment.hpp"
#include "channel/labels.hpp"
#include "channel/loadable.hpp"
#include "channel/queue.hpp"

using namespace mpisample;
using namespace mpisample::channel;

namespace {

struct OneQueue {
    std::unique_ptr<QueueMemory> memory = std::make_unique<QueueMemory>();
    Queue queue{memory.get()};
    std::vector<base::PackedFrame> stack = std::vector<base::PackedFrame>(base::max_stack_depth);
    std::uint32_t depth = 0;
    Report report;
};

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
    std::vector<char*> pointers(texts.size() + 1);
    std::transform(texts.begin(), texts.end(), pointers.begin(), [](std::string& text) { return text.data(); });
    return pointers;
}

}  // namespace

TEST_CASE_METHOD(OneQueue, "stacks arrive as they were sent, however often the queue wraps") {
    std::minstd_rand random(1);
    std::vector<base::PackedFrame> sent;
    for (int round = 0; round < 500; ++round) {
        report.kept = static_cast<std::uint16_t>(random() % (sent.size() + 1));
        std::vector<base::PackedFrame> added(random() % 300);
        for (auto& frame : added) frame = {static_cast<std::uint32_t>(random() % 100), random()};
        sent.resize(report.kept);
        sent.insert(sent.end(), added.rbegin(), added.rend());
        REQUIRE(queue.push(report, added));
        REQUIRE(queue.pop(report, stack, depth));
        REQUIRE(std::equal(sent.begin(), sent.end(), stack.begin(), stack.begin() + depth));
    }
    CHECK_FALSE(queue.pop(report, stack, depth));
}

TEST_CASE_METHOD(OneQueue, "a full queue refuses, and an overwritten one gives nothing") {
    const std::vector<base::PackedFrame> deepest(base::max_stack_depth, {1, 2});
    CHECK(queue.push({}, deepest));
    CHECK_FALSE(queue.push({}, deepest));
    memory->words.fill(~0UL);
    CHECK_FALSE(queue.pop(report, stack, depth));
    CHECK(queue.words_waiting() == 0);
}

TEST_CASE_METHOD(OneQueue, "each report has its own context") {
    REQUIRE(queue.push({.context = {7, 1234, true}}, {}));
    REQUIRE(queue.push({}, {}));
    REQUIRE(queue.pop(report, stack, depth));
    CHECK(std::tie(report.context.turn, report.context.previous_class, report.context.in_call) ==
          std::tuple(7U, 1234U, true));
    REQUIRE(queue.pop(report, stack, depth));
    CHECK(report.context.turn == 0);
}

TEST_CASE("tens of thousands of labels keep their numbers, and a full table refuses") {
    const auto labels = std::make_unique<Labels>();
    const std::string file(60, 'f');
    int kept = 0;
    for (;; ++kept) {
        const std::string name = "function_" + std::to_string(kept);
        const Label label{base::ModuleKind::python, name, file};
        const auto module = labels->enter(label);
        if (!module) break;
        REQUIRE((labels->enter(label) == module && labels->find(*module) == label));
    }
    CHECK(kept > 40'000);
    CHECK_FALSE(labels->find(anonymous_module));
}

TEST_CASE("the agent gives the program back the environment that it was to have") {
    using Texts = std::vector<std::string>;
    auto [own, preload] = GENERATE(table<Texts, std::string>({
        {Texts{}, "/agent.so"},
        {Texts{"A=1", "LD_PRELOAD_X=2"}, "/agent.so"},
        {Texts{"LD_PRELOAD=", "B=2"}, "/agent.so:"},
        {Texts{"ASAN_OPTIONS=a=1", "LD_PRELOAD=x.so y.so", "C"}, "/agent.so:x.so y.so"},
    }));
    Texts settings{std::string(library_setting) + "=/agent.so", std::string(path_setting) + "=/channel"};
    const auto environment = pointers_to(own);
    const auto setting_list = pointers_to(settings);
    std::vector<char*> storage(injection_size(environment.data(), setting_list.data()));
    CHECK(find_variable(inject(environment.data(), setting_list.data(), storage), "LD_PRELOAD") == preload);

    std::array<char*, 8> found{};
    extract(storage.data(), found);
    CHECK(Texts(storage.begin(), std::find(storage.begin(), storage.end(), nullptr)) == own);
    CHECK(Texts(found.begin(), std::find(found.begin(), found.end(), nullptr)) == settings);
}

TEST_CASE("another glibc gets the agent only if the agent's libraries will go with it") {
    SECTION("built where all is in libc") {
        CHECK(can_load_agent({36, false}, 36, 41));
        CHECK_FALSE(can_load_agent({35, false}, 36, 36));
        CHECK_FALSE(can_load_agent({0, true}, 36, 36));
    }
    SECTION("built for the portable package") {
        CHECK(can_load_agent({37, true}, 17, 28));
        CHECK(can_load_agent({41, false}, 17, 36));
        CHECK_FALSE(can_load_agent({41, false}, 17, 28));
        CHECK_FALSE(can_load_agent({35, false}, 17, 36));
        CHECK_FALSE(can_load_agent({0, false}, 17, 36));
    }
}
