#include <catch2/catch.hpp>
#include <cstdio>
#include <memory>

#include "runtimes/launchers.hpp"

using namespace mpisample::runtimes;

TEST_CASE("each launcher's rank is found") {
    const char* variable =
        GENERATE("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMI_ID", "SLURM_PROCID", "PMIX_RANK", "FLUX_TASK_RANK",
                 "PALS_RANKID", "ALPS_APP_PE", "JSM_NAMESPACE_RANK", "MV2_COMM_WORLD_RANK", "MVP_COMM_WORLD_RANK");
    const Identity identity = identify({{{variable, "12"}}, {}});
    CHECK(identity.rank == 12);
    CHECK_FALSE(identity.launcher.empty());
    CHECK(identify({{{variable, "-1"}}, {}}).launcher.empty());
}

TEST_CASE("a batch script is no launch") {
    const char* step = GENERATE("", "-5");
    const Identity identity =
        identify({{{"SLURM_PROCID", "0"}, {"SLURM_JOB_ID", "7"}, {"SLURM_NTASKS", "4"}, {"SLURM_STEP_ID", step}}, {}});
    CHECK(identity.launcher.empty());
    CHECK(identity.job_id == "7");
}

TEST_CASE("of nested launchers the inner one counts") {
    Environment both{{{"OMPI_COMM_WORLD_RANK", "3"},
                      {"OMPI_COMM_WORLD_SIZE", "4"},
                      {"SLURM_PROCID", "1"},
                      {"SLURM_STEP_ID", "0"},
                      {"SLURM_STEP_NUM_TASKS", "2"},
                      {"SLURM_STEP_TASKS_PER_NODE", "1(x2)"}},
                     {}};
    SECTION("by the nearest daemon") {
        both.ancestors = {{"sh"}, {"/usr/bin/orted"}, {"slurmstepd: [7.0]"}};
        CHECK(identify(both).rank == 3);
        std::swap(both.ancestors[1], both.ancestors[2]);
        CHECK(identify(both).rank == 1);
        CHECK(identify(both).local_size == 1);
    }
    SECTION("or else by its size") {
        CHECK(identify(both).size == 4);
        both.variables["OMPI_COMM_WORLD_SIZE"] = "1";
        CHECK(identify(both).size == 2);
    }
}

TEST_CASE("torchrun's variables count only where they divide a job further") {
    Environment environment{{{"RANK", "5"}, {"LOCAL_RANK", "1"}, {"WORLD_SIZE", "8"}}, {}};
    CHECK(identify(environment).rank == 5);
    environment.variables.insert({{"SLURM_PROCID", "1"}, {"SLURM_STEP_ID", "0"}, {"SLURM_STEP_NUM_TASKS", "2"}});
    CHECK(std::tuple(identify(environment).rank, identify(environment).size) == std::tuple(5, 8));
    environment.variables["SLURM_STEP_NUM_TASKS"] = "8";
    CHECK(identify(environment).rank == 1);
    environment.variables.insert({{"OMPI_COMM_WORLD_RANK", "3"}, {"OMPI_COMM_WORLD_SIZE", "4"}});
    CHECK(identify(environment).rank == 3);
    environment.variables["TORCHELASTIC_RUN_ID"] = "none";
    CHECK(identify(environment).rank == 5);
}

TEST_CASE("Flux jobs of one id differ by their instance") {
    const auto token = [](const char* path) {
        return identify({{{"FLUX_TASK_RANK", "0"}, {"FLUX_JOB_ID", "f2"}, {"FLUX_JOB_ID_PATH", path}}, {}})
            .launch_token;
    };
    CHECK(token("/fA/f2") != token("/fB/f2"));
}

TEST_CASE("PALS may give no world size") {
    const Identity identity = identify({{{"PALS_RANKID", "5"}, {"PALS_APID", "a"}}, {}});
    CHECK(std::tuple(identity.launcher, identity.rank, identity.size) == std::tuple("pals", 5, 0));
}

TEST_CASE("PALS's file of ranks gives the world size, unless it is cut or of a later version") {
    struct Table {
        std::size_t row_size, offset;
        int rows;
    };
    struct Apinfo {
        int version;
        std::size_t total_size = sizeof(Apinfo);
        Table profiles{}, commands{}, ranks{12, offsetof(Apinfo, rows), 6}, nodes{}, adapters{};
        int rows[6][3]{};
    };
    const auto size_from = [](const Apinfo& content, std::size_t bytes, const char* variable = "") {
        const std::unique_ptr<FILE, int (*)(FILE*)> file(std::tmpfile(), std::fclose);
        REQUIRE(std::fwrite(&content, 1, bytes, file.get()) == bytes);
        REQUIRE(std::fflush(file.get()) == 0);
        const std::string path = "/proc/self/fd/" + std::to_string(fileno(file.get()));
        return identify({{{"PALS_RANKID", "2"}, {"PALS_APINFO", path}, {"PMI_SIZE", variable}}, {}}).size;
    };
    CHECK(size_from({1}, sizeof(Apinfo)) == 6);
    CHECK(size_from({5}, sizeof(Apinfo), "1") == 6);
    CHECK(size_from({6}, sizeof(Apinfo)) == 0);
    CHECK(size_from({6}, sizeof(Apinfo), "4") == 4);
    for (std::size_t bytes = 0; bytes < sizeof(Apinfo); ++bytes) CHECK(size_from({5}, bytes) == 0);
}

TEST_CASE("Hydra's launches differ by their control port") {
    const auto token = [](const char* port, const char* proxy) {
        return identify({{{"PMI_RANK", "0"}}, {{"hydra_pmi_proxy", "--control-port", port, "--proxy-id", proxy}}})
            .launch_token;
    };
    CHECK(token("head:4001", "0") == token("head:4001", "1"));
    CHECK(token("head:4001", "0") != token("head:4002", "0"));
}
