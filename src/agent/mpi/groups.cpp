#include "agent/mpi/groups.hpp"

#include "agent/mpi/handle_table.hpp"
#include "agent/process.hpp"
#include "format/partners.hpp"

namespace mpisample::agent_mpi {
namespace {

constinit HandleTable<std::uint32_t> group_numbers;

template <typename Visit>
void for_each_run(const Members& local, const Members& remote, Visit visit) {
    for (const Members* members : {&local, &remote}) {
        for (int rank = 0; rank < members->size();) {
            const format::mpi::MemberRun run = members->run_from(rank);
            visit(run);
            rank += static_cast<int>(run.count);
        }
    }
}

}  // namespace

std::uint32_t group_number(const Members& local, const Members& remote) {
    const std::uint64_t key = local.hash() + remote.hash();
    if (const std::uint32_t* known = group_numbers.find(key)) return *known;
    if (agent::this_process.channel == nullptr) return format::partners::unknown_group;
    channel::Groups& groups = agent::this_process.channel->groups;
    std::uint32_t runs = 0;
    for_each_run(local, remote, [&](const format::mpi::MemberRun&) { ++runs; });
    std::uint32_t place = groups.used;
    do {
        if (std::uint64_t{place} + runs > groups.runs.size()) return format::partners::unknown_group;
    } while (!groups.used.compare_exchange_weak(place, place + runs));

    const std::uint32_t number = place + 1;
    for_each_run(local, remote, [&](const format::mpi::MemberRun& run) {
        channel::Groups::Run& shared = groups.runs[place++];
        shared.group = number;
        shared.first = run.first;
        shared.stride = run.stride;
        shared.count = run.count;
    });
    group_numbers.add(key, number);
    return number;
}

}  // namespace mpisample::agent_mpi
