#include "elf/keep.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <csignal>
#include <filesystem>
#include <random>

#include "elf/file.hpp"
#include "elf/identity.hpp"

using namespace mpisample;
namespace fs = std::filesystem;

namespace {

elf::File must_open(const std::string& path) {
    auto file = elf::File::open(path);
    if (!file) throw std::runtime_error("cannot open " + path);
    return std::move(*file);
}

struct RunFolder {
    RunFolder() { REQUIRE(mkdtemp(path.data()) != nullptr); }
    ~RunFolder() {
        std::error_code ignored;
        fs::remove_all(path, ignored);
    }

    static base::Module module(const std::string& id) { return {base::ModuleKind::file, "/bin/sh", "", id}; }

    elf::KeepResult keep(const std::string& id, std::uint64_t limit = elf::default_keep_limit) const {
        return elf::keep_binary(path, module(id), shell.image.file(), limit);
    }

    std::uint64_t bytes() const {
        std::uint64_t total = 0;
        for (const auto& entry : fs::directory_iterator(path + "/binaries")) total += entry.file_size();
        return total;
    }

    std::string path = fs::temp_directory_path() / "mpisample-keep-XXXXXX";
    elf::File shell = must_open("/bin/sh");
};

/// Runs job(0) to job(count - 1) in processes of their own, and counts those that return true.
template <typename Job>
int successes_of(int count, Job job) {
    for (int i = 0; i < count; ++i)
        if (fork() == 0) _exit(job(i) ? 0 : 1);
    int successes = 0;
    for (int status = 0; wait(&status) > 0;) successes += status == 0 ? 1 : 0;
    return successes;
}

}  // namespace

TEST_CASE_METHOD(RunFolder, "one of many ranks makes the copy, and it has the same symbols and ranges") {
    CHECK(successes_of(32, [&](int) { return keep("a").kept; }) == 1);

    const elf::File copy = must_open(elf::kept_path(path, module("a")));
    CHECK(copy.image.section(".text") == nullptr);
    CHECK(elf::build_id(copy.image) == elf::build_id(shell.image));
    CHECK(std::ranges::equal(copy.image.symbols(SHT_DYNSYM), shell.image.symbols(SHT_DYNSYM), {}, &elf::Symbol::name,
                             &elf::Symbol::name));
    const auto ranges = elf::function_ranges(copy.image);
    CHECK(ranges.size() > 10);
    CHECK(std::ranges::equal(ranges, elf::function_ranges(shell.image), {}, &elf::AddressRange::end,
                             &elf::AddressRange::end));
}

TEST_CASE_METHOD(RunFolder, "ranks that keep different files at once stay within the limit together") {
    REQUIRE(keep("first").kept);
    const std::uint64_t limit = 5 * bytes();
    successes_of(32, [&](int rank) { return keep(std::to_string(rank), limit).kept; });
    CHECK(bytes() <= limit);
}

TEST_CASE_METHOD(RunFolder, "what the limit leaves out is said once") {
    CHECK(keep("off", 0).message.empty());
    CHECK(fs::is_empty(path));

    REQUIRE(keep("whole").message.empty());
    CHECK_THAT(keep("part", 2 * bytes() - 1).message, Catch::Contains("only the symbols of /bin/sh"));
    CHECK_THAT(keep("none", 100).message, Catch::Contains("no copy of /bin/sh") && Catch::Contains("--keep-binaries"));
    CHECK(keep("none", 100).message.empty());
    CHECK_FALSE(elf::File::open(elf::kept_path(path, module("none"))));
}

TEST_CASE_METHOD(RunFolder, "a copy whose writer is killed is whole or no ELF file") {
    REQUIRE(keep("whole").kept);
    const auto whole = base::read_file(elf::kept_path(path, module("whole")));
    for (int microseconds = 0; microseconds < 2000; microseconds += 40) {
        const std::string id = std::to_string(microseconds);
        const pid_t writer = fork();
        if (writer == 0) _exit(keep(id).kept ? 0 : 1);
        REQUIRE(writer > 0);
        usleep(microseconds);
        kill(writer, SIGKILL);
        waitpid(writer, nullptr, 0);
        const std::string copy = elf::kept_path(path, module(id));
        CHECK((!elf::File::open(copy) || base::read_file(copy) == whole));
    }
}

TEST_CASE_METHOD(RunFolder, "a copy that cannot be written gives a message and no signal") {
    CHECK(successes_of(1, [&](int) {
              const rlimit limit{1000, 1000};
              return setrlimit(RLIMIT_FSIZE, &limit) == 0 && keep("a").message.starts_with("cannot keep");
          }) == 1);
    CHECK_THAT(elf::keep_binary(path + "/no/folder", module("b"), shell.image.file(), 1 << 30).message,
               Catch::Contains("No such file"));
}

TEST_CASE_METHOD(RunFolder, "damaged files are read and kept within their bounds") {
    std::mt19937 random(1);
    int kept = 0;
    for (int round = 0; round < 100; ++round) {
        std::vector<std::uint8_t> bytes(shell.image.file().begin(), shell.image.file().end());
        for (int i = 0; i < 40; ++i) {  // The headers and tables are at the two ends.
            const std::size_t offset = random() % 2000;
            bytes[i % 2 == 0 ? offset : bytes.size() - 1 - offset] = static_cast<std::uint8_t>(random());
        }
        if (round % 10 == 0) bytes.resize(random() % bytes.size());
        const auto image = elf::Image::parse(bytes);
        CHECK(elf::identify(bytes).has_value() == image.has_value());
        if (!image) continue;
        image->relocations();
        CHECK(std::ranges::is_sorted(elf::function_ranges(*image), {}, &elf::AddressRange::start));
        kept += elf::keep_binary(path, module(std::to_string(round)), bytes, elf::default_keep_limit).kept ? 1 : 0;
    }
    CHECK(kept > 50);
}
