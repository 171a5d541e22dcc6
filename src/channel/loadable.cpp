#include "channel/loadable.hpp"

#include <fcntl.h>
#include <link.h>
#include <paths.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <string_view>

#include "arch/cpu.hpp"
#include "arch/system_call.hpp"
#include "base/glibc.hpp"

namespace mpisample::channel {
namespace {

using Path = std::array<char, PATH_MAX>;

/// The kernel's limits, BINPRM_BUF_SIZE and the depth in exec_binprm().
constexpr std::size_t longest_script_line = 256;
constexpr int most_interpreters = 5;

class ProgramFile {
public:
    explicit ProgramFile(const char* path) {
        is_runnable_ = system_call(SYS_newfstatat, AT_FDCWD, path, &status_, 0) == 0 && S_ISREG(status_.st_mode) &&
                       system_call(SYS_faccessat, AT_FDCWD, path, X_OK) == 0;
        if (is_runnable_) fd_ = system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    }
    ProgramFile(const ProgramFile&) = delete;
    ProgramFile& operator=(const ProgramFile&) = delete;
    ~ProgramFile() {
        if (is_open()) system_call(SYS_close, fd_);
    }

    bool is_runnable() const { return is_runnable_; }
    bool is_open() const { return fd_ >= 0; }
    FileId id() const { return {status_.st_dev, status_.st_ino}; }
    std::size_t size() const { return static_cast<std::size_t>(status_.st_size); }

    std::size_t read(void* place, std::size_t size, std::uint64_t offset) const {
        return static_cast<std::size_t>(std::max(0L, system_call(SYS_pread64, fd_, place, size, offset)));
    }

    /// Whether it is set-uid, set-gid or has file capabilities. The dynamic linker then ignores our LD_PRELOAD.
    bool gains_privilege() const {
        const long user = system_call(SYS_getuid);
        return ((status_.st_mode & S_ISUID) != 0 && status_.st_uid != user) ||
               ((status_.st_mode & S_ISGID) != 0 && status_.st_gid != system_call(SYS_getgid)) ||
               (user != 0 && system_call(SYS_fgetxattr, fd_, "security.capability", nullptr, 0) > 0);
    }

private:
    struct stat status_ {};
    bool is_runnable_ = false;
    long fd_ = -1;
};

/// The offset at which the file first has this text, or 0.
std::size_t find_text(const ProgramFile& linker, std::string_view wanted) {
    constexpr std::size_t largest_linker = 4 << 20;
    if (linker.size() > largest_linker) return 0;
    std::array<char, 8192> text;
    for (std::size_t offset = 0; offset < linker.size(); offset += text.size() - wanted.size()) {
        char* const end = text.data() + linker.read(text.data(), text.size(), offset);
        const char* found = std::search(text.data(), end, wanted.begin(), wanted.end());
        if (found != end) return offset + static_cast<std::size_t>(found - text.data());
    }
    return 0;
}

/// The N of glibc 2.N, read from the --version text that the dynamic linker contains since 2.33. Otherwise 0.
int release_of(const ProgramFile& linker) {
    constexpr std::string_view lead = " release version 2.";
    std::array<char, 4> digits{};
    if (const std::size_t offset = find_text(linker, lead)) linker.read(digits.data(), 3, offset + lead.size());
    return base::leading_digits(digits.data());
}

/// A glibc that was built for a prefix of its own, as by Nix or EESSI, has that prefix in front of /etc/ld.so.cache.
bool has_own_prefix(const ProgramFile& linker) {
    char before = '\0';
    if (const std::size_t offset = find_text(linker, "/etc/ld.so.cache")) linker.read(&before, 1, offset - 1);
    return before > ' ';
}

Verdict judge_linker(const ProgramFile& linker, FileId own_linker) {
    if (!linker.is_runnable()) return Verdict::cannot_start;
    const bool fits = linker.id() == own_linker || can_load_agent({release_of(linker), has_own_prefix(linker)},
                                                                  __GLIBC_MINOR__, base::glibc_release());
    return fits ? Verdict::takes_agent : Verdict::has_other_libc;
}

Verdict judge_elf(const ProgramFile& file, FileId own_linker) {
    Elf64_Ehdr header{};
    file.read(&header, sizeof header, 0);
    if (header.e_ident[EI_CLASS] == ELFCLASS32) return Verdict::is_32_bit;
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != arch::elf_machine || file.gains_privilege())
        return Verdict::refuses_agent;
    for (unsigned i = 0; i < header.e_phnum; ++i) {
        Elf64_Phdr segment{};
        if (file.read(&segment, sizeof segment, header.e_phoff + i * sizeof segment) != sizeof segment) break;
        if (segment.p_type != PT_INTERP) continue;
        Path linker;
        linker[file.read(linker.data(), std::min(segment.p_filesz, linker.size() - 1), segment.p_offset)] = '\0';
        return judge_linker(ProgramFile(linker.data()), own_linker);
    }
    // Without PT_INTERP it is a static program, or a dynamic linker that is run as a command.
    const bool fits = header.e_type == ET_DYN && judge_linker(file, own_linker) == Verdict::takes_agent;
    return fits ? Verdict::takes_agent : Verdict::refuses_agent;
}

}  // namespace

Verdict judge_program(const char* path, FileId own_linker) {
    std::array<char, longest_script_line + 1> head;
    for (int depth = 0; depth <= most_interpreters; ++depth) {
        const ProgramFile file(path);
        if (!file.is_runnable()) return Verdict::cannot_start;
        if (!file.is_open()) return Verdict::refuses_agent;
        head.fill('\0');
        char* const end = head.data() + file.read(head.data(), longest_script_line, 0);
        if (std::equal(head.data(), head.data() + SELFMAG, ELFMAG)) return judge_elf(file, own_linker);
        if (head[0] == '#' && head[1] == '!') {
            const auto is_blank = [](char letter) { return letter == ' ' || letter == '\t'; };
            char* const name = std::find_if_not(head.data() + 2, end, is_blank);
            *std::find_if(name, end, [&](char letter) { return is_blank(letter) || letter == '\n'; }) = '\0';
            path = *name != '\0' ? name : _PATH_BSHELL;
        } else {
            path = _PATH_BSHELL;  // As execvp and the shells do with a file that the kernel refuses.
        }
    }
    return Verdict::refuses_agent;
}

bool can_load_agent(OtherGlibc other, int built_with, int running_on) {
    // An agent that was built before glibc 2.34 needs libpthread and libdl. Unless the program loads its own, the
    // dynamic linker takes the system's. Those work with another libc only if they are the empty stubs of 2.34 or
    // later, and that libc is no older than they are.
    constexpr int all_in_libc = 34;
    if (built_with >= all_in_libc || other.has_own_prefix) return other.release >= built_with;
    return running_on >= all_in_libc && other.release >= running_on;
}

FileId id_of_file(const char* path) {
    struct stat status {};
    system_call(SYS_newfstatat, AT_FDCWD, path, &status, 0);
    return {status.st_dev, status.st_ino};
}

FileId own_dynamic_linker() {
    for (const link_map* map = _r_debug.r_map; map != nullptr; map = map->l_next) {
        if (map->l_addr == _r_debug.r_ldbase) return id_of_file(map->l_name);
    }
    return {};
}

Verdict judge_program_by_name(const char* name, const char* search_path, FileId own_linker) {
    const std::string_view file = name;
    if (std::count(file.begin(), file.end(), '/') != 0) return judge_program(name, own_linker);
    const std::string_view folders = search_path != nullptr ? search_path : "/bin:/usr/bin";
    for (const char* folder = folders.begin();;) {
        const char* const folder_end = std::find(folder, folders.end(), ':');
        Path path;
        if (static_cast<std::size_t>(folder_end - folder) + file.size() + sizeof "/" <= path.size()) {
            char* end = std::copy(folder, folder_end, path.data());
            if (folder != folder_end) *end++ = '/';
            *std::copy(file.begin(), file.end(), end) = '\0';
            const Verdict verdict = judge_program(path.data(), own_linker);
            if (verdict != Verdict::cannot_start) return verdict;
        }
        if (folder_end == folders.end()) return Verdict::cannot_start;
        folder = folder_end + 1;
    }
}

}  // namespace mpisample::channel
