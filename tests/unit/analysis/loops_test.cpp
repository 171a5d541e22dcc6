#include "analysis/loops/loops.hpp"

#include <elf.h>
#include <rapidcheck.h>
#include <sys/mman.h>

#include <catch2/catch.hpp>

#include "analysis/loops/loop_nest.hpp"
#include "arch/operation.hpp"
#include "format/kept_code.hpp"
#include "format/metric_names.hpp"
#include "format/writer.hpp"

namespace loops_test {

using namespace mpisample;
using analysis::LoopNest;
using Unit = arch::Operation::Unit;

base::Bytes bytes_of_words(std::span<const std::uint32_t> words) {
    return {reinterpret_cast<const std::uint8_t*>(words.data()), words.size_bytes()};
}

TEST_CASE("loops nest, and one with two entries is a loop") {
    // 1 to 4 hold 2 and 3. 5 and 6 are each entered from outside.
    const LoopNest nest = analysis::find_loop_nest({{1}, {2}, {3}, {2, 4}, {1, 5, 6}, {6}, {5, 7}, {}});
    const auto& in = nest.innermost;
    REQUIRE(nest.loops.size() == 3);
    CHECK((in[0] == LoopNest::none && in[7] == LoopNest::none));
    CHECK((in[1] == in[4] && in[2] == in[3] && in[5] == in[6]));
    CHECK((nest.loops[in[2]].outer == in[1] && nest.loops[in[2]].latch == 3 && nest.loops[in[1]].latch == 4));
    CHECK(nest.loops[in[5]].outer == LoopNest::none);
}

TEST_CASE("a node is in a loop just if it leads back to itself") {
    CHECK(rc::check([](const std::vector<std::pair<std::uint8_t, std::uint8_t>>& edges) {
        constexpr std::uint32_t size = 32;
        analysis::Successors graph(size);
        std::array<std::uint32_t, size> reached{};
        for (const auto& [from, to] : edges) {
            graph[from % size].push_back(to % size);
            reached[from % size] |= 1U << to % size;
        }
        for (std::uint32_t via = 0; via < size; ++via) {
            for (std::uint32_t& nodes : reached) nodes |= (nodes >> via & 1U) != 0 ? reached[via] : 0;
        }
        const LoopNest nest = analysis::find_loop_nest(graph);
        for (std::uint32_t node = 0; node < size; ++node)
            RC_ASSERT((nest.innermost[node] != LoopNest::none) == ((reached[node] >> node & 1U) != 0));
    }));
}

TEST_CASE("Arm instructions are sorted as their mnemonics say") {
    // The words are GNU as's.
    const auto [text, word, unit, bits, divides, loads] =
        GENERATE(table<std::string, std::uint32_t, Unit, int, bool, bool>({
            {"fadd d", 0x1e622820, Unit::scalar_float, 0, false, false},
            {"fmadd s", 0x1f020c20, Unit::scalar_float, 0, false, false},
            {"fdiv d", 0x1e621820, Unit::scalar_float, 0, true, false},
            {"fsqrt d", 0x1e61c020, Unit::scalar_float, 0, true, false},
            {"fmov d", 0x1e604020, Unit::other, 0, false, false},
            {"fadd v.2d", 0x4e62d420, Unit::vector, 128, false, false},
            {"fmla v.4s by element", 0x4fa21020, Unit::vector, 128, false, false},
            {"fmul v.2s", 0x2e22dc20, Unit::vector, 64, false, false},
            {"fdiv v.2d", 0x6e62fc20, Unit::vector, 128, true, false},
            {"fsqrt v.4s", 0x6ea1f820, Unit::vector, 128, true, false},
            {"add v.4s", 0x4ea28420, Unit::vector, 128, false, false},
            {"mov v.16b", 0x4ea11c20, Unit::other, 0, false, false},
            {"movi v.2d", 0x6f00e400, Unit::other, 0, false, false},
            {"ldr q", 0x3ce26820, Unit::vector_move, 128, false, true},
            {"ldp q", 0xacc10420, Unit::vector_move, 128, false, true},
            {"ld1 v.2d", 0x4c407c20, Unit::vector_move, 128, false, true},
            {"str q", 0x3c810400, Unit::vector_move, 128, false, false},
            {"ldr d", 0xfc627820, Unit::other, 0, false, true},
            {"ldrsw", 0xb8804423, Unit::other, 0, false, true},
            {"sdiv", 0x9ac20c20, Unit::other, 0, true, false},
            {"fmla z.d", 0x65e20020, Unit::vector, 128, false, false},
            {"fdiv z.d", 0x65cd8020, Unit::vector, 128, true, false},
            {"ld1d z.d", 0xa5e24020, Unit::vector_move, 128, false, true},
            {"st1d z.d", 0xe5e24000, Unit::vector_move, 128, false, false},
        }));
    INFO(text);
    const std::array<std::uint32_t, 1> words{word};
    const arch::Operation found =
        arch::read_operation(EM_AARCH64, bytes_of_words(words), 0).value_or(arch::Operation());
    CHECK(std::tuple(found.unit, int{found.bits}, found.divides, found.loads) ==
          std::tuple(unit, bits, divides, loads));
    CHECK(found.is_scalable == text.ends_with("z.d"));
}

TEST_CASE("the loops of an Arm node are read from its run alone") {
    constexpr std::uint64_t start = 0x400;
    constexpr std::array<std::uint32_t, 19> code{0xfc627820, 0x1e602800, 0xfc227800, 0x91000442,
                                                 0xeb03005f, 0x54ffff61,                          // a[i] = 2 * b[i]
                                                 0x3cc10420, 0x4e60d400, 0x3c810400, 0xb5ffffa3,  // The same with NEON.
                                                 0xa5e24020, 0x65e20020, 0x04f0e3e2, 0x54ffffa4,  // With SVE.
                                                 0xb8804424, 0xfc647800, 0x1e602821, 0xb5ffffa3,  // sum += a[index[i]]
                                                 0xd65f03c0};
    format::Header header;
    header.period = 1'000'000;
    format::Writer writer(header);
    writer.add_module({format::ModuleKind::file, "/absent/app", "aa", "", 0, 0});
    writer.add_thread({1, 1, "app", 0, 0});
    writer.add_metric_value(
        {writer.add_metric({format::MetricKind::level, std::string(format::names::vector_bits), "bits"}), 0, 512});
    format::add_kept_code(writer, {0, EM_AARCH64, start, bytes_of_words(code)});
    for (const auto& [index, weight] : {std::pair(1U, 40U), {7, 30}, {11, 20}, {16, 10}}) {
        writer.add_sample({0, 0, writer.extend_stack(format::empty_stack, {0, start + std::uint64_t{4} * index}),
                           format::no_region, format::SampleKind::running, weight});
    }
    const std::vector<std::uint8_t> bytes = writer.finish({});
    const base::Descriptor file(memfd_create("run", 0));
    base::write_all(file.get(), bytes);
    model::Run run;
    run.header = header;
    run.files.push_back({"/proc/self/fd/" + std::to_string(file.get()), bytes.size(), 0, "", 0});

    const analysis::HotLoops hot =
        analysis::find_loops(model::load_profile(run, {}), 1, [](model::StackId) { return true; });
    std::vector<std::tuple<std::uint64_t, unsigned, std::string, bool>> found;
    for (const analysis::Loop& loop : hot.loops) {
        found.emplace_back(loop.self, loop.vector_bits, loop.vector_name, loop.vector_bits == 0 && loop.is_plain_sweep);
        CHECK(loop.at_loads == loop.self);
    }
    CHECK(found ==
          decltype(found){{40, 0, "", true}, {30, 128, "NEON", false}, {20, 512, "SVE", false}, {10, 0, "", false}});
}

}  // namespace loops_test
