#include <catch2/catch.hpp>

#include "analysis/mpi_state/rank_times.hpp"
#include "analysis/report/call_graph.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace mpi_state_test {

using namespace mpisample;
using namespace mpisample::analysis;

/// Adds a stack such as `main;libmpi.so.40!MPI_Send;helper`, in which a library holds until the next is named.
Count add_stack(Profile& profile, std::string_view text, SampleKind kind = SampleKind::running,
                std::uint64_t weight = 1) {
    if (profile.stacks.empty()) profile.stacks.emplace_back();
    StackId stack = root_stack;
    const auto push = [&](const Frame& frame) {
        profile.frames.push_back(frame);
        profile.stacks.push_back({stack, static_cast<FrameId>(profile.frames.size() - 1)});
        stack = static_cast<StackId>(profile.stacks.size() - 1);
    };
    Frame frame;
    frame.name = frame.module = "app";
    frame.kind = FrameKind::program;
    push(frame);
    for (std::string_view name : base::split(text, ';')) {
        if (name.empty()) continue;
        if (const auto mark = name.find('!'); mark != std::string_view::npos) {
            frame.module = "/lib/" + std::string(name.substr(0, mark));
            name.remove_prefix(mark + 1);
        }
        frame.name = name;
        frame.kind = name.starts_with("[truncated") ? FrameKind::truncated : FrameKind::code;
        frame.name_kind = name.find('?') != name.npos ? symbols::NameKind::guess : symbols::NameKind::symbol;
        push(frame);
    }
    return profile.counts.emplace_back(Count{stack, 0, kind, true, true, weight});
}

std::string state_of(std::string_view text, SampleKind kind = SampleKind::running) {
    Profile profile;
    const Count count = add_stack(profile, text, kind);
    return std::string(state_names[index_of(MpiStacks(profile).state(count))].key);
}

std::string seen_in(View view, std::string_view text, SampleKind kind = SampleKind::running) {
    Profile profile;
    profile.selection.time = model::TimeKind::wall;
    const Count count = add_stack(profile, text, kind);
    const ShownProfile shown(std::move(profile), view);
    std::string names;
    for (const FrameId frame : shown.frames(count)) names += shown.tree().frames[frame].name + ';';
    return names.substr(0, names.size() - 1);
}

TEST_CASE("a GPU's calls give its states, and the user sees only the call") {
    const std::string launch = "main;__device_stub__Z1kv();cudaLaunchKernel;libcudart_static_4d8b;";
    const auto [stack, state, call] = GENERATE_COPY(table<std::string, std::string, std::string>({
        {launch + "libcuda.so.1!cuLaunchKernel;libc.so.6!pthread_mutex_lock", "gpu_launch", "cudaLaunchKernel"},
        {launch + "libcuda.so.1!cuDevicePrimaryCtxRetain;libc.so.6!open", "gpu_other", "cudaLaunchKernel"},
        {"main;libcudart.so.12!cudaStreamSynchronize_ptsz;libc.so.6!sched_yield", "gpu_wait", "cudaStreamSynchronize"},
        {"main;libcudart.so.12!cudaMemcpyAsync;libcuda.so.1!cuMemcpyHtoDAsync_v2", "gpu_launch", "cudaMemcpyAsync"},
        {"main;libcudart.so.12!cudaMemcpyAsync;libcuda.so.1!cuMemcpyDtoHAsync_v2", "gpu_wait", "cudaMemcpyAsync"},
        {"main;libcublas.so.12!cublasDgemm_v2;libcuda.so.1!cuLaunchKernel", "gpu_launch", "cublasDgemm"},
        {"main;libamdhip64.so.6!hip::hipMemcpy(void*)", "gpu_wait", "hipMemcpy"},
        {"main;libamdhip64.so.6!hipFree;libhsa-runtime64.so.1!hsa_signal_wait_scacquire", "gpu_wait", "hipFree"},
        {"main;libamdhip64.so.6!hipLaunchKernel", "gpu_launch", "hipLaunchKernel"},
        {"main;libze_loader.so.1!zeCommandListHostSynchronize", "gpu_wait", "zeCommandListHostSynchronize"},
        {"main;libze_loader.so.1!zeCommandListAppendLaunchKernel", "gpu_launch", "zeCommandListAppendLaunchKernel"},
        {"main;libmpi.so.40!MPI_Send;libcuda.so.1!cuMemcpy", "mpi_other", "MPI_Send"},
        {"main;cudaCheck", "compute", "cudaCheck"},
    }));
    CHECK(state_of(stack) == state);
    CHECK(seen_in(View::user, stack) == "app;main;" + call);
}

TEST_CASE("a driver's thread waits for nothing, but may run the program's code") {
    const std::string thread = "libc.so.6!start_thread;libcuda.so.1!inner?;";
    CHECK(state_of(thread + "libhsa-runtime64.so.1!hsa_signal_wait_scacquire") == "gpu_other");
    CHECK(seen_in(View::user, thread + "libc.so.6!poll") == "app;start_thread;[GPU driver]");
    CHECK(state_of(thread + "app!on_done") == "compute");
}

TEST_CASE("the innermost frame with a rule gives the state") {
    const std::string polling = "main;libmpi.so.40!MPI_Allreduce;libopen-pal.so.40!opal_progress";
    CHECK(state_of("main;libc.so.6!memcpy") == "compute");
    CHECK(state_of("main;libmpi.so.40!MPI_Allreduce;something_new") == "mpi_other");
    CHECK(state_of(polling) == "mpi_wait");
    CHECK(state_of("main;libmpi.so.40!MPI_Ssend;mca_pml_ob1.so!mca_pml_ob1_send") == "mpi_wait");
    CHECK(state_of(polling + ";something_new") == "mpi_wait");
    CHECK(state_of(polling + ";libc.so.6!__memmove_avx_unaligned_erms") == "mpi_transfer");
    CHECK(state_of(polling + ";libc.so.6!process_vm_readv", SampleKind::system) == "mpi_transfer");
    CHECK(state_of("main;libmpich.so.12!MPI_Reduce;MPIR_SUM? (libmpich.so.12+0x10)") == "mpi_reduce");
    CHECK(state_of("app!main;libmpi.so.40!MPI_Reduce;ompi_coll_base_reduce_generic;app!my_operator") == "mpi_reduce");
}

TEST_CASE("collectives that spin in their own code are waiting, and what they copy is not") {
    const std::string spinning = GENERATE(
        as<std::string>{}, "main;libmpi_cray.so.12!MPI_Allreduce;MPIR_CRAY_Allreduce;MPIDI_Cray_shared_mem_coll_bcast",
        "main;libmpi.so.12!MPI_Bcast;mv2_shm_bcast", "main;libmpi.so.40!MPI_Bcast;libucc.so.1!ucc_context_progress",
        "main;libmpi.so.40!MPI_Bcast;hmca_bcol_ucx_p2p.so!hmca_bcol_ucx_p2p_alltoallv_pairwise_chunk_progress",
        "main;libmpi.so.12!MPI_Allreduce;MPIR_MVP_SHMEM_COLL_Barrier_gather",
        "main;libmpi.so.12!MPI_Reduce;mvp_shm_barrier_bcast", "main;libopen_mpi.so.0!MPI_Allreduce;mca_coll_acoll_sync",
        "main;libopen_mpi.so.0!mca_coll_xhc_bcast");
    CHECK(state_of(spinning) == "mpi_wait");
    CHECK(state_of(spinning + ";libc.so.6!memcpy") == "mpi_transfer");
}

TEST_CASE("sleep in MPI is waiting, except at its start and end and for files") {
    const auto asleep = [](const std::string& call) {
        return state_of("main;libmpi.so.40!" + call + ";libc.so.6!pwrite64", SampleKind::blocked);
    };
    CHECK(asleep("MPI_Recv") == "mpi_wait");
    CHECK(asleep("MPI_Init_thread") == "mpi_other");
    CHECK(asleep("ompi_mpi_finalize") == "mpi_other");
    CHECK(asleep("MPI_File_write_all") == "io");
    CHECK(state_of("main;libc.so.6!fsync", SampleKind::blocked) == "io");
    CHECK(state_of("main;libgfortran.so.5!_gfortran_st_write_done;libgfortran.so.5!format") == "io");
    CHECK(state_of("main;libgfortran.so.5!_gfortran_st_read;libc.so.6!read", SampleKind::blocked) == "blocked");
    CHECK(state_of("main;libc.so.6!nanosleep", SampleKind::blocked) == "blocked");
    CHECK(state_of("libc.so.6!start_thread;libucs.so.0!ucs_async_thread_func", SampleKind::blocked) == "mpi_other");
}

TEST_CASE("time without a telling stack is unknown") {
    CHECK(state_of("", SampleKind::lost) == "unknown");
    CHECK(state_of("", SampleKind::system) == "unknown");
    CHECK(state_of("[truncated: too deep];libc.so.6!memcpy") == "unknown");
    CHECK(state_of("[truncated: too deep];solve;libc.so.6!memcpy") == "compute");
    CHECK(state_of("[truncated: too deep];libucp.so.0!ucp_worker_progress") == "mpi_wait");
}

TEST_CASE("a program's own code is not taken for MPI") {
    for (const auto* text :
         {"main;mpi_setup_", "main;MPI_Exchange_halo", "main;MPIRandomAccess", "main;mpi_comm_setup_",
          "main;libmpi_helpers.so!mpi_sum", "main;libucp.so.0!ucp_worker_progress", "main;mpi_"}) {
        CHECK(state_of(text) == "compute");
    }
    CHECK(state_of("main;mpi_recv_;PMPI_Recv;opal_progress") == "mpi_wait");
}

TEST_CASE("every binding is shown as the C call") {
    for (const auto* binding : {"mpi_allreduce_", "pmpi_allreduce__", "MPI_ALLREDUCE", "ompi_allreduce_f",
                                "mpi_allreduce_f08_", "mpi_allreduce_f08ts_", "PMPI_Allreduce", "MPI_Allreduce_c"}) {
        const std::string text =
            std::string("main;libmpi_mpifh.so.40!") + binding + ";libmpi.so.40!MPI_Allreduce;inner";
        CHECK(seen_in(View::user, text, SampleKind::system) == "app;main;MPI_Allreduce");
        CHECK(seen_in(View::mpi, text, SampleKind::system) == "app;MPI_Allreduce;inner;[kernel]");
    }
}

TEST_CASE("a call that is not on the stack is inferred and marked, or left unnamed") {
    const std::string text = "main;libmpich.so.12!libmpich.so.12+0x10;MPIR_Bcast_impl";
    CHECK(seen_in(View::user, text) == "app;main;MPI_Bcast?");
    CHECK(seen_in(View::mpi, text) == "app;MPI_Bcast?;libmpich.so.12+0x10;MPIR_Bcast_impl");
    CHECK(seen_in(View::user, "main;libmpich.so.12!libmpich.so.12+0x10") == "app;main;[MPI]");
}

TEST_CASE("stacks outside MPI are whole in the user view and absent from the MPI view") {
    CHECK(seen_in(View::user, "main;libc.so.6!read", SampleKind::blocked) == "app;main;read;[blocked]");
    CHECK(seen_in(View::mpi, "main;libc.so.6!read").empty());
}

TEST_CASE("the main thread stands for its rank, unless it only sleeps") {
    const SampleKind main_kind = GENERATE(SampleKind::running, SampleKind::blocked);
    Profile profile;
    add_stack(profile, "main", main_kind, 100);
    add_stack(profile, "listener;libmpi.so.40!MPI_Probe", SampleKind::running, 90);
    profile.counts.back().thread = 1;
    profile.counts.back().main_thread = false;
    add_stack(profile, "script", SampleKind::blocked, 110);
    profile.counts.back().thread = 2;
    profile.counts.back().principal = false;
    const RankTimes times = measure_rank(MpiStacks(profile), profile.counts);
    CHECK(times.states.total() == (main_kind == SampleKind::running ? 100 : 90));
    CHECK(times.states.of(State::mpi_wait) == (main_kind == SampleKind::running ? 0 : 90));
}

TEST_CASE("a recursion counts once in the call graph") {
    Profile profile;
    add_stack(profile, "main;walk;walk;walk", SampleKind::running, 5);
    add_stack(profile, "main;walk;visit", SampleKind::running, 2);
    const CallGraph graph = build_call_graph(ShownProfile(std::move(profile), View::expert));
    const CallGraph::Function& walk = graph.functions.at(1);
    CHECK(walk.name == "walk");
    CHECK(walk.total == 7);
    CHECK(walk.self == 5);
    CHECK(walk.callees.at(0).weight == 5);
}

TEST_CASE("a function is found by the closest kind of match") {
    using Names = std::vector<std::string>;
    const Names names{"grid::smooth(double)", "smooth_all", "advect_", "(anonymous namespace)::pack(int)", "packer"};
    CHECK(match_functions(names, "smooth") == Names{names[0]});
    CHECK(match_functions(names, "advect") == Names{names[2]});
    CHECK(match_functions(names, "pack") == Names{names[3]});
    CHECK(match_functions(names, "*smooth*") == Names{names[0], names[1]});
    CHECK(match_functions(names, "ACKER") == Names{names[4]});
    CHECK_THROWS_AS(match_functions(names, "absent"), base::Error);
}

}  // namespace mpi_state_test
