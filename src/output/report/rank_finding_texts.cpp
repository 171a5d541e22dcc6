// The sentences for the findings within a rank.

#include <fmt/format.h>

#include "base/text.hpp"
#include "output/folded.hpp"
#include "output/report/finding_texts.hpp"
#include "output/report/summary_parts.hpp"

namespace mpisample::output {
namespace {

using analysis::Finding;
using Form = Finding::Form;

std::string bytes_text(std::uint64_t bytes) {
    return format_bytes(static_cast<double>(bytes));
}

/// Such as "Rank 1 spends 1.2 s of the run's 2.0 s".
std::string spending(const model::Profile& profile, const Finding& finding, std::string_view verb = "spend") {
    const bool is_all = finding.ranks.size() == profile.ranks.size(), is_one = finding.ranks.size() == 1;
    const std::string who = !is_all ? rank_names(profile, finding.ranks) : is_one ? "The program" : "The ranks";
    return fmt::format("{} {}{} {} of the run's {}", who, verb, is_one ? "s" : "",
                       format_seconds(finding.late_s) + (is_one ? "" : " each"), format_seconds(profile.elapsed_s()));
}

std::string most_of_it(const Finding& finding, std::string_view word = "in") {
    if (finding.function.empty()) return "";
    return fmt::format(", {} of it {} {}", format_share(std::min(1.0, finding.function_share)), word,
                       place_in_program(finding));
}

std::string subject_sentence(const Finding& finding, std::string_view verb) {
    if (finding.subject.empty()) return "";
    return fmt::format(" {} is {} {}.", format_share(finding.subject_share), verb,
                       cut_short(printable(finding.subject), 200));
}

std::string io_text(const model::Profile& profile, const analysis::Summary& summary, const Finding& finding) {
    const analysis::RankCosts& worst = summary.costs.ranks[finding.ranks.front()];
    std::string text =
        fmt::format("{} on I/O{}.{}", spending(profile, finding), most_of_it(finding), subject_sentence(finding, "on"));
    if (worst.read_bytes && worst.written_bytes) {
        text += fmt::format(" Rank {} read {} and wrote {}.", profile.ranks[finding.ranks.front()].rank,
                            bytes_text(*worst.read_bytes), bytes_text(*worst.written_bytes));
    }
    return text;
}

std::string crowding_text(const model::Profile& profile, const Finding& finding) {
    const analysis::Crowding& worst = finding.crowding;
    std::string ranks = rank_names(profile, worst.ranks);
    ranks.front() = 'r';
    const std::string cpus = cut_short(printable(worst.cpus), 60);
    std::string text =
        fmt::format("{} busy threads of {} share {}, and waited for {} for {} of their time", worst.threads, ranks,
                    worst.cpu_count == 1 ? fmt::format("one core (CPU {})", cpus)
                                         : fmt::format("{} cores ({})", worst.cpu_count, cpus),
                    worst.cpu_count == 1 ? "it" : "them", format_share(worst.waiting_share));
    text += worst.overfills_node
                ? fmt::format(". The node has {} CPUs.", worst.node_cpus)
                : fmt::format(
                      ", while {} {} of that node's {} CPUs idle.",
                      profile.run.header.world_size > profile.ranks.size() ? "the ranks shown leave" : "the job leaves",
                      worst.unused_cpus, worst.node_cpus);
    if (worst.pool_threads != 0)
        text += fmt::format(" {} has started {} of the threads.", worst.pool.owner, worst.pool_threads);
    if (finding.groups > 1) text += fmt::format(" There are {} such groups.", finding.groups);
    return text + gain_sentence(profile, finding, "A CPU for each");
}

std::string crowding_remedy(const Finding& finding) {
    const analysis::Crowding& worst = finding.crowding;
    const std::size_t each = std::max<std::size_t>(1, worst.cpu_count / worst.ranks.size());
    std::string fewer = worst.pool_threads != 0 ? fmt::format("Set {}={}", worst.pool.variable, each)
                        : worst.threads > worst.ranks.size()
                            ? fmt::format("Keep each rank's busy threads and processes to {}", each)
                            : "";
    if (worst.overfills_node)
        return (fewer.empty() ? "Start fewer ranks on each node" : fewer) + ", so that each busy thread has a CPU.";
    return fmt::format("Bind them to separate cores, as with `mpirun {}` or `srun --cpus-per-task`.{}",
                       fewer.empty() ? "--bind-to core"
                                     : fmt::format("--map-by slot:PE={}", (worst.threads - 1) / worst.ranks.size() + 1),
                       fewer.empty() ? "" : ' ' + fewer + " otherwise.");
}

std::string growth_text(const model::Profile& profile, const analysis::Summary& summary, const Finding& finding) {
    const analysis::RankMemory memory =
        summary.costs.ranks[finding.ranks.front()].memory.value_or(analysis::RankMemory());
    return fmt::format(
        "The memory of rank {} keeps growing, by {} in the second half of the run, to {}{}.{}",
        profile.ranks[finding.ranks.front()].rank, bytes_text(memory.growth), bytes_text(memory.peak),
        finding.ranks.size() == 1 ? "" : fmt::format(", and so does that of {} more", finding.ranks.size() - 1),
        finding.function.empty() ? ""
                                 : fmt::format(" {} of the time for new pages is in {}.",
                                               format_share(finding.function_share), place_in_program(finding)));
}

std::string openmp_text(const model::Profile& profile, const Finding& finding) {
    const std::string start = spending(profile, finding, "lose"), region = most_of_it(finding, "in a region of");
    switch (finding.form) {
        case Form::serial_code:
            return fmt::format("{} to serial code, while the other threads of a team of {} idle{}.{}", start,
                               finding.threads, most_of_it(finding),
                               gain_sentence(profile, finding, "Running that function on all threads"));
        case Form::opening_regions:
            return fmt::format("{} to opening and closing parallel regions{}.{}", start, region,
                               finding.calls == 0 ? ""
                                                  : fmt::format(" A rank opens {:.0f} of them, for a team of {}.",
                                                                finding.calls, finding.threads));
        default:
            return fmt::format(
                "{} while the threads of a team of {} wait for each other{}.{}", start, finding.threads, region,
                gain_sentence(profile, finding, "One thread has more work there than the rest. Balancing it"));
    }
}

std::string openmp_remedy(const Finding& finding, const std::string& function) {
    switch (finding.form) {
        case Form::serial_code:
            return fmt::format("Parallelise {}, or run more ranks with fewer threads each.", function);
        case Form::opening_regions:
            return "Open one region around the outer loop, or leave small loops serial, as with an `if` clause.";
        case Form::uneven_team:
            return "Divide the iterations evenly, as with `schedule(dynamic)` or `schedule(guided)`.";
        default:
            return "Use fewer barriers, locks and critical sections there, as with `nowait` or `reduction`, and try "
                   "`schedule(dynamic)`. `mpisample-collapse --time wall --threads all` shows where the threads wait.";
    }
}

}  // namespace

std::string rank_finding_text(const model::Profile& profile, const analysis::Summary& summary, const Finding& finding) {
    using enum Finding::Kind;
    switch (finding.kind) {
        case page_faults:
            return fmt::format(
                "{} in the kernel for page faults and for mapping memory{}.{}", spending(profile, finding),
                most_of_it(finding),
                gain_sentence(
                    profile, finding,
                    "They go on while the memory no longer grows, so it is freed and taken again. Keeping it"));
        case system_calls:
            return fmt::format("{} in system calls outside MPI and I/O{}.{}{}", spending(profile, finding),
                               most_of_it(finding, "from"), subject_sentence(finding, "in"),
                               gain_sentence(profile, finding, "Doing without them"));
        case garbage_collection:
            return fmt::format("{} in Python's garbage collector{}.{}", spending(profile, finding),
                               most_of_it(finding, "started by"), gain_sentence(profile, finding, "Turning it off"));
        case oversubscribed:
        case shared_cpus: return crowding_text(profile, finding);
        case io: return io_text(profile, summary, finding);
        case memory_growth: return growth_text(profile, summary, finding);
        case openmp: return openmp_text(profile, finding);
        case slow_library:
            return fmt::format("{} in a reference BLAS or LAPACK{}.{}", spending(profile, finding), most_of_it(finding),
                               subject_sentence(finding, "in"));
        case gpu_idle:
            return fmt::format(
                "{} on launching kernels{}.{} {}, so the launches set the pace, unless a full queue holds them up.",
                spending(profile, finding), most_of_it(finding, "from"), subject_sentence(finding, "in"),
                finding.gpu_wait_s > 0 ? "Waiting for the GPU takes only " + format_seconds(finding.gpu_wait_s)
                                       : "No time goes to waiting for the GPU");
        case scalar_loop:
            return fmt::format("{} in a loop of {}. It goes through arrays one floating-point number at a time{}.{}",
                               spending(profile, finding), place_in_program(finding),
                               finding.cpu_vector_bits == 0
                                   ? ""
                                   : fmt::format(", though the CPU has vectors of {} bits", finding.cpu_vector_bits),
                               finding.form == Form::mostly_loads ? " Most of its samples are at its loads, so it may "
                                                                    "be waiting for memory, where vectors do not help."
                                                                  : "");
        default: return "";
    }
}

std::string rank_finding_remedy(const Finding& finding) {
    using enum Finding::Kind;
    const std::string function = finding.function.empty() ? "the program" : short_name(finding.function);
    switch (finding.kind) {
        case page_faults:
            return finding.form == Form::repeated_faults
                       ? fmt::format(
                             "Allocate the arrays of {} once and reuse them, or set MALLOC_MMAP_MAX_=0 and "
                             "MALLOC_TRIM_THRESHOLD_=100000000000, so that malloc keeps what is freed.",
                             function)
                       : "Touch less memory, or use huge pages, as with GLIBC_TUNABLES=glibc.malloc.hugetlb=1 from "
                         "glibc 2.35 on.";
        case system_calls:
            return fmt::format("Make fewer such calls in {}: keep their results, or do more with each.", function);
        case garbage_collection:
            return fmt::format(
                "Call gc.disable() while {} runs, or gc.freeze() after the set-up, or raise gc.set_threshold().",
                function);
        case oversubscribed:
        case shared_cpus: return crowding_remedy(finding);
        case io:
            return "Read and write less often, in larger pieces and in binary. Keep scratch files on a local disk, and "
                   "let all ranks share the work, as with MPI-IO.";
        case memory_growth: return fmt::format("Look for memory that {} takes in each step and never frees.", function);
        case openmp: return openmp_remedy(finding, function);
        case slow_library:
            return "Use a tuned BLAS and LAPACK, such as OpenBLAS, BLIS or MKL. LD_PRELOAD=libopenblas.so.0 tries one "
                   "in place of a shared library, without a rebuild.";
        case gpu_idle:
            return "Launch fewer and larger kernels: fuse them, or record them once as a graph and replay that.";
        case scalar_loop:
            return "Compile it with -O3 -march=native. If it stays scalar, -fopt-info-vec-missed or "
                   "-Rpass-analysis=loop-vectorize says why: a sum needs `omp simd reduction`, and pointers "
                   "`restrict`. `mpisample-report loops` has more.";
        default: return "";
    }
}

}  // namespace mpisample::output
