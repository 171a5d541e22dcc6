#include "elf/keep.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <csignal>
#include <filesystem>
#include <fstream>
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
    RunFolder() {
        REQUIRE(mkdtemp(output.data()) != nullptr);
        path = add_run("run");
    }
    ~RunFolder() {
        std::error_code ignored;
        fs::remove_all(output, ignored);
    }

    std::string add_run(const std::string& name) const {
        fs::create_directory(output + "/" + name);
        return output + "/" + name;
    }

    static base::Module module(const std::string& id) { return {base::ModuleKind::file, "/bin/sh", "", id}; }

    elf::KeepResult keep(const std::string& id, std::uint64_t limit = elf::default_keep_limit) const {
        return keep_in(path, id, limit);
    }

    elf::KeepResult keep_in(const std::string& run, const std::string& id,
                            std::uint64_t limit = elf::default_keep_limit) const {
        return elf::Keeper(run, 1, limit).keep_binary(module(id), shell.image.file());
    }

    std::uint64_t bytes() const {
        std::uint64_t total = 0;
        for (const auto& entry : fs::directory_iterator(path + "/binaries")) total += entry.file_size();
        return total;
    }

    std::string output = fs::temp_directory_path() / "mpisample-keep-XXXXXX";
    std::string path;
    elf::File shell = must_open("/bin/sh");
};

std::vector<std::uint64_t> spread_addresses() {
    std::vector<std::uint64_t> addresses;
    for (std::uint64_t address = 0; address < 0x20000; address += 997) addresses.push_back(address);
    return addresses;
}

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

TEST_CASE_METHOD(RunFolder, "a shared copy counts towards the limit, and a run that gives it up harms no other") {
    REQUIRE(keep("a").kept);
    const std::string second = add_run("second"), small = add_run("small");
    REQUIRE(keep_in(second, "a").kept);
    CHECK(fs::equivalent(elf::kept_path(path, module("a")), elf::kept_path(second, module("a"))));
    CHECK_FALSE(keep_in(small, "a", 100).kept);

    elf::give_up_copy(elf::kept_path(path, module("a")));
    CHECK(bytes() == 0);
    CHECK(elf::File::open(elf::kept_path(second, module("a"))));
}

TEST_CASE_METHOD(RunFolder, "runs that start together are whole, and most of them share") {
    constexpr int runs = 12;
    const auto run_of = [&](int number) { return add_run(std::to_string(number % runs)); };
    CHECK(successes_of(4 * runs, [&](int process) { return keep_in(run_of(process), "a").kept; }) == runs);
    REQUIRE(keep("a").kept);
    int unshared = 0;
    for (int run = 0; run < runs; ++run) {
        const std::string copy = elf::kept_path(run_of(run), module("a"));
        CHECK(base::read_file(copy) == base::read_file(elf::kept_path(path, module("a"))));
        unshared += fs::hard_link_count(copy) == 1 ? 1 : 0;
    }
    CHECK(unshared < runs - 2);
}

TEST_CASE_METHOD(RunFolder, "excerpts that are cut or damaged give only the file's own bytes") {
    elf::Excerpt excerpt(shell.image);
    elf::ExcerptWriter writer(elf::kept_folder(path));
    REQUIRE(writer.append("a", excerpt.file(), excerpt.parts_for({}), UINT64_MAX));
    REQUIRE(writer.append("a", excerpt.file(), excerpt.parts_for(spread_addresses()), UINT64_MAX));
    CHECK(excerpt.parts_for(spread_addresses()).empty());
    CHECK_FALSE(elf::read_excerpts({path}, "b"));

    const std::string whole = base::read_file(writer.path()).value_or("");
    std::mt19937 random(1);
    int readable = 0;
    for (int round = 0; round < 100; ++round) {
        std::string damaged = whole;
        const std::size_t place = random() % whole.find_last_not_of('\0');
        if (round % 2 == 0) damaged.resize(place);
        if (round % 2 == 1) damaged[place] = static_cast<char>(~damaged[place]);
        std::ofstream(writer.path()) << damaged;
        const auto read = elf::read_excerpts({path}, "a");
        CHECK((!read || read->is_part_of(shell.image)));
        readable += read ? 1 : 0;
    }
    CHECK(readable > 20);
}

TEST_CASE_METHOD(RunFolder, "an excerpt notices that its file was overwritten") {
    std::vector<std::uint8_t> bytes(shell.image.file().begin(), shell.image.file().end());
    const auto image = elf::Image::parse(bytes);
    if (!image) throw std::runtime_error("cannot parse the shell");
    const elf::Excerpt excerpt(*image);
    CHECK_FALSE(excerpt.is_overwritten());
    ++bytes[image->header().e_shoff + sizeof(Elf64_Shdr) + offsetof(Elf64_Shdr, sh_size)];
    CHECK(excerpt.is_overwritten());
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
    CHECK_THAT(keep_in(path + "/no/folder", "b").message, Catch::Contains("No such file"));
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
        kept += elf::Keeper(path, 1, elf::default_keep_limit).keep_binary(module(std::to_string(round)), bytes).kept
                    ? 1
                    : 0;
        if (!elf::Excerpt::is_possible(*image)) continue;
        for (const base::Bytes part : elf::Excerpt(*image).parts_for(spread_addresses()))
            REQUIRE((part.data() >= bytes.data() && part.data() + part.size() <= bytes.data() + bytes.size()));
    }
    CHECK(kept > 50);
}
