// Finds the hot loops and describes them, without hardware counters or debug information. Each sampled function is
// disassembled into a control-flow graph of single instructions, and find_loop_nest() gives its loops. Simple data flow
// over a loop's registers then tells whether it is vectorised, and whether it could be. Sets of registers are bit
// masks, and an access counts as one to an array if its address uses a register that the loop changes.

#include "analysis/loops/loops.hpp"

#include "analysis/loops/loop_nest.hpp"
#include "arch/operation.hpp"
#include "format/metric_names.hpp"

namespace mpisample::analysis {
namespace {

using arch::Operation;
using Flow = arch::Instruction::Flow;
using Unit = Operation::Unit;

/// One instruction of a function.
struct Step {
    std::uint64_t address = 0;
    Operation operation;
    std::uint64_t self = 0, callees = 0;
    std::vector<StackId> stacks{};

    bool falls_through() const { return operation.flow != Flow::jump && operation.flow != Flow::stop; }
    std::optional<std::uint64_t> jump_target() const {
        return operation.flow == Flow::call ? std::nullopt : operation.target;
    }
};

/// Follows the flow from the start and from each sample, so that data among the code is never taken for instructions.
std::vector<Step> read_steps(const model::SampledCode& code) {
    std::vector<std::uint64_t> starts{code.address};
    for (const auto& [address, samples] : code.samples) starts.push_back(samples.self != 0 ? address : address + 1);
    std::map<std::uint64_t, Step> steps;
    while (!starts.empty()) {
        const std::uint64_t address = starts.back(), offset = address - code.address;
        starts.pop_back();
        if (offset >= code.bytes.size() || steps.contains(address)) continue;
        auto operation = arch::read_operation(code.elf_machine, std::span(code.bytes).subspan(offset), address);
        if (!operation) continue;
        const Step& step = steps[address] = {address, std::move(*operation)};
        if (const auto target = step.jump_target()) starts.push_back(*target);
        if (step.falls_through()) starts.push_back(step.operation.end);
    }
    std::vector<Step> in_order;
    in_order.reserve(steps.size());
    for (auto& [address, step] : steps) in_order.push_back(std::move(step));
    return in_order;
}

std::uint32_t step_from(const std::vector<Step>& steps, std::uint64_t address) {
    return static_cast<std::uint32_t>(std::ranges::lower_bound(steps, address, {}, &Step::address) - steps.begin());
}

/// The control-flow graph. An indirect jump, as for a switch, is assumed to reach all code that nothing else does. One
/// extra node at the end stands for the jump table, which keeps the number of edges linear.
Successors flow_of(const std::vector<Step>& steps) {
    const auto table = static_cast<std::uint32_t>(steps.size());
    Successors graph(steps.size() + 1);
    std::vector<bool> is_reached(steps.size());
    for (std::uint32_t index = 0; index < table; ++index) {
        const Step& step = steps[index];
        for (const auto& next :
             {step.jump_target(), step.falls_through() ? std::optional(step.operation.end) : std::nullopt}) {
            const std::uint32_t found = next ? step_from(steps, *next) : table;
            if (found == table || steps[found].address != next) continue;
            graph[index].push_back(found);
            is_reached[found] = true;
        }
        if (step.operation.flow == Flow::jump && !step.operation.target) graph[index].push_back(table);
    }
    for (std::uint32_t index = 1; index < table; ++index) {
        if (!is_reached[index]) graph[table].push_back(index);
    }
    return graph;
}

/// Corrects for skid: an interrupt lets the slow instruction finish, and so reports the next one. A sample therefore
/// goes to the instruction before, if that is the only way to get there.
void add_samples(const model::SampledCode& code, const Successors& graph, std::vector<Step>& steps) {
    std::vector<int> ways_in(graph.size());
    for (const auto& successors : graph) {
        for (const std::uint32_t next : successors) ++ways_in[next];
    }
    for (const auto& [address, samples] : code.samples) {
        std::uint32_t index = step_from(steps, address + 1);
        if (index-- == 0 || address >= steps[index].operation.end) continue;
        if (steps[index].operation.flow == Flow::call) steps[index].callees += samples.callees;
        if (index > 0 && ways_in[index] == 1 && steps[index - 1].operation.flow == Flow::next &&
            steps[index - 1].operation.end == address)
            --index;
        steps[index].self += samples.self;
        steps[index].stacks.insert(steps[index].stacks.end(), samples.stacks.begin(), samples.stacks.end());
    }
}

using Body = std::vector<const Step*>;

/// The registers that change from one iteration to the next.
std::uint32_t changing_registers(const Body& body) {
    std::uint32_t changing = 0;
    for (const Step* step : body) changing |= step->operation.writes;
    return changing;
}

/// The loop's widest vector instruction, or null if it does not count as vectorised. The presence of one is not enough:
/// compilers also pair a few operations of a scalar loop, and add up a vector's lanes one by one to keep their order.
/// So vectors have to do at least half of the arithmetic. A loop without arithmetic is judged by its copies.
const Operation* widest_vector(const Body& body) {
    const std::uint32_t changing = changing_registers(body);
    const Operation *arithmetic = nullptr, *copying = nullptr;
    unsigned lanes = 0, scalars = 0;
    for (const Step* step : body) {
        const Operation& operation = step->operation;
        const auto widen = [&](const Operation*& widest) {
            if (widest == nullptr || operation.bits > widest->bits || operation.is_scalable) widest = &operation;
        };
        if (operation.unit == Unit::scalar_float) ++scalars;
        if (operation.unit == Unit::vector) lanes += operation.lanes, widen(arithmetic);
        if (operation.unit == Unit::vector_move && (operation.address & changing) != 0) widen(copying);
    }
    return lanes < scalars ? nullptr : arithmetic != nullptr ? arithmetic : copying;
}

/// For each instruction, whether it depends on a floating-point result of the previous iteration.
std::vector<bool> depends_on_last_iteration(const Body& body) {
    std::uint32_t carried = 0;
    for (const Step* step : body) carried |= step->operation.float_writes;
    std::vector<bool> follows;
    for (const Step* step : body) {
        const Operation& operation = step->operation;
        follows.push_back((operation.float_reads & carried) != 0);
        carried = follows.back() ? carried | operation.float_writes : carried & ~operation.float_writes;
    }
    return follows;
}

/// Whether each element is computed from the one before it, which is carried in a register or loaded from the
/// neighbouring address.
bool is_recurrence(const Body& body) {
    const std::uint32_t changing = changing_registers(body);
    const std::vector<bool> follows = depends_on_last_iteration(body);
    for (std::size_t index = 0; index < body.size(); ++index) {
        const Operation& store = body[index]->operation;
        if (!store.stores || !store.moves_floats || (store.address & changing) == 0) continue;
        const auto loads_neighbor = [&](const Step* step) {
            const Operation& load = step->operation;
            return load.loads && load.moves_floats && load.address == store.address && load.offset != store.offset &&
                   std::abs(load.offset - store.offset) <= std::int64_t{sizeof(double)};
        };
        if (follows[index] || std::ranges::any_of(body, loads_neighbor)) return true;
    }
    return false;
}

bool is_plain_sweep(const Body& body) {
    // Without optimisation the test is at the top, and a jump leads back to it.
    const auto may_leave = [](const Step* step) {
        return step->operation.flow != Flow::next && !(step->operation.flow == Flow::jump && step->operation.target);
    };
    if (std::ranges::count_if(body, may_leave) != 1 || is_recurrence(body)) return false;
    const std::uint32_t changing = changing_registers(body);
    std::uint32_t from_arrays = 0;  // The registers that hold values derived from an array's elements.
    bool sweeps = false;
    // Two passes, since an index may be loaded in the iteration before its use.
    for (int round = 0; round < 2; ++round) {
        for (const Step* step : body) {
            const Operation& operation = step->operation;
            if ((operation.address & from_arrays) != 0) return false;
            const bool is_in_array = (operation.address & changing) != 0;
            sweeps |= is_in_array && operation.moves_floats;
            const bool loads_integer = is_in_array && operation.loads && !operation.moves_floats;
            from_arrays = loads_integer || (operation.reads & from_arrays) != 0 ? from_arrays | operation.writes
                                                                                : from_arrays & ~operation.writes;
        }
    }
    return sweeps;
}

void measure_loop(const Body& body, unsigned elf_machine, unsigned cpu_bits, Loop& loop) {
    const std::uint32_t changing = changing_registers(body);
    std::uint64_t at_arrays = 0, array_steps = 0;
    const std::vector<bool> follows = depends_on_last_iteration(body);
    for (const Step* step : body) {
        const Operation& operation = step->operation;
        const bool waits_for_last_iteration = follows[loop.addresses.size()] && operation.unit == Unit::scalar_float;
        loop.addresses.push_back(step->address);
        loop.self += step->self;
        loop.callees += step->callees;
        loop.stacks.insert(loop.stacks.end(), step->stacks.begin(), step->stacks.end());
        loop.has_scalar_floats |= operation.unit == Unit::scalar_float;
        if (operation.divides) {
            loop.at_divisions += step->self;
        } else if (operation.loads && operation.flow == Flow::next) {
            loop.at_loads += step->self;
            if ((operation.address & changing) != 0 && !waits_for_last_iteration)
                at_arrays += step->self, ++array_steps;
        }
    }
    if (const Operation* const vector = widest_vector(body)) {
        loop.vector_bits = vector->is_scalable ? std::max<unsigned>(vector->bits, cpu_bits) : vector->bits;
        loop.vector_name = arch::vector_name(elf_machine, vector->bits, vector->is_scalable);
    }
    // Loads that hit the cache get about their share of the samples, like any other instruction. So suspect memory if
    // loads from arrays have over half of the samples, and 1.5 times their share of the instructions.
    loop.may_be_memory_bound =
        2 * at_arrays > loop.self + loop.callees && 2 * at_arrays * body.size() > 3 * loop.self * array_steps;
    loop.is_plain_sweep = loop.is_innermost && is_plain_sweep(body);
}

void add_loops(const model::SampledCode& code, HotLoops& hot) {
    std::vector<Step> steps = read_steps(code);
    Successors graph = flow_of(steps);
    add_samples(code, graph, steps);
    const LoopNest nest = find_loop_nest(std::move(graph));

    std::vector<Loop> loops(nest.loops.size(), Loop{hot.codes.size()});
    for (std::size_t number = 0; number < loops.size(); ++number) {
        const auto [outer, latch] = nest.loops[number];
        if (latch < steps.size()) loops[number].latch = steps[latch].address;
        if (outer == LoopNest::none) continue;
        loops[number].depth = loops[outer].depth + 1;
        loops[outer].is_innermost = false;
    }
    std::vector<Body> bodies(loops.size());
    HotCode& listing = hot.codes.emplace_back(HotCode{code.module, {}});
    for (std::size_t index = 0; index < steps.size(); ++index) {
        const Step& step = steps[index];
        const std::uint32_t number = nest.innermost[index];
        if (number != LoopNest::none) bodies[number].push_back(&step);
        listing.instructions.push_back({step.address, step.operation.text, step.self, step.callees,
                                        number != LoopNest::none ? loops[number].depth : 0});
    }
    for (std::size_t number = 0; number < loops.size(); ++number) {
        measure_loop(bodies[number], code.elf_machine, hot.cpu_vector_bits, loops[number]);
        if (loops[number].self != 0) hot.loops.push_back(std::move(loops[number]));
    }
}

unsigned cpu_vector_bits(const Profile& profile) {
    const auto rank = profile.open_rank(0);
    const format::Contents& file = rank->contents();
    for (const format::MetricValue& value : file.metric_values) {
        if (file.metrics[value.metric].name == format::names::vector_bits) return static_cast<unsigned>(value.value);
    }
    return 0;
}

/// The loop belongs to the innermost function into which most of its instructions are inlined. Its line is that of its
/// closing branch, which compilers give to the `for` or `do`.
SourcePlace place_of(const Loop& loop, std::span<const symbols::Chain> chains) {
    const auto closing = std::ranges::find(loop.addresses, loop.latch);
    const symbols::Chain& latch =
        closing != loop.addresses.end() ? chains[closing - loop.addresses.begin()] : chains.back();
    const auto shares = [&](std::size_t level) {
        return std::ranges::count_if(chains, [&](const symbols::Chain& chain) {
            return chain.size() > level && chain[level].name == latch[level].name;
        });
    };
    std::size_t level = 0;
    while (level + 1 < latch.size() && 2 * shares(level + 1) > std::ssize(chains)) ++level;
    SourcePlace place{latch[level].name, latch[level].file, latch[level].line};
    for (const symbols::Chain& chain : chains) {
        if (place.line == 0 && chain.size() > level && chain[level].name == place.function)
            place = {place.function, chain[level].file, chain[level].line};
    }
    return place;
}

}  // namespace

HotLoops find_loops(const Profile& profile, std::uint64_t least, const std::function<bool(StackId)>& wanted) {
    HotLoops hot;
    const model::SampledCodes codes = model::find_sampled_code(profile, least, wanted);
    if (!codes.found.empty()) hot.cpu_vector_bits = cpu_vector_bits(profile);
    for (const auto& [path, weight] : codes.missing) {
        if (weight >= least && 20 * weight >= profile.quality.total) {
            hot.unread[path] =
                "the file that ran is gone or rebuilt, and the run has kept only its hottest functions or none. Give "
                "--sysroot or --debug-dir a folder that holds it";
        }
    }
    for (const model::SampledCode& code : codes.found) {
        if (const char* const obstacle = arch::obstacle_to_reading(code.elf_machine)) {
            hot.unread[code.module.path] = obstacle;
        } else {
            add_loops(code, hot);
        }
    }
    std::ranges::stable_sort(hot.loops, std::greater<>{}, &Loop::self);
    return hot;
}

void name_loops(const Profile& profile, HotLoops& hot) {
    std::map<std::tuple<std::string, std::string, std::string>, std::vector<Loop*>> by_module;
    for (Loop& loop : hot.loops) {
        const format::Module& module = hot.codes[loop.code].module;
        by_module[{module.path, module.build_id, module.content_id}].push_back(&loop);
    }
    for (const auto& [identity, loops] : by_module) {
        std::vector<std::uint64_t> addresses;
        for (const Loop* loop : loops)
            addresses.insert(addresses.end(), loop->addresses.begin(), loop->addresses.end());
        const auto chains = model::name_with_lines(profile, hot.codes[loops.front()->code].module, addresses);
        std::span<const symbols::Chain> rest = chains;
        for (Loop* loop : loops) {
            loop->place = place_of(*loop, rest.first(loop->addresses.size()));
            rest = rest.subspan(loop->addresses.size());
        }
    }
}

}  // namespace mpisample::analysis
