#include "agent/stacks/code_map.hpp"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "agent/process/own_memory.hpp"
#include "agent/process/process.hpp"
#include "agent/process/services.hpp"
#include "agent/stacks/python_frames.hpp"
#include "arch/system_call.hpp"
#include "base/byte_reader.hpp"
#include "channel/fingerprint.hpp"
#include "unwind/entries.hpp"

namespace mpisample::agent {
namespace {

using LoadedBytes = std::span<const std::uint8_t>;

std::uintptr_t vdso_address;
std::array<char, PATH_MAX> program_path;

/// Empty for a segment that was not loaded.
LoadedBytes loaded_bytes(ProgramHeaders headers, const Elf64_Phdr& segment, std::uint64_t bias) {
    const bool loaded = std::any_of(headers.begin(), headers.end(), [&](const Elf64_Phdr& load) {
        return load.p_type == PT_LOAD && (load.p_flags & PF_R) != 0 && segment.p_vaddr >= load.p_vaddr &&
               segment.p_vaddr + segment.p_filesz <= load.p_vaddr + load.p_filesz;
    });
    return {reinterpret_cast<const std::uint8_t*>(bias + segment.p_vaddr), loaded ? segment.p_filesz : 0};
}

LoadedBytes loaded_build_id(ProgramHeaders headers, std::uint64_t bias) {
    for (const Elf64_Phdr& segment : headers) {
        if (segment.p_type != PT_NOTE) continue;
        const std::uint64_t padding = segment.p_align == 8 ? 7 : 3;
        for (base::ByteReader notes(loaded_bytes(headers, segment, bias)); notes.remaining() > 0;) {
            const auto note = notes.read<Elf64_Nhdr>();
            const LoadedBytes name = notes.take(note.n_namesz);
            notes.take(-notes.position() & padding);
            const LoadedBytes value = notes.take(note.n_descsz);
            if (note.n_type == NT_GNU_BUILD_ID && name.size() == 4 && std::memcmp(name.data(), "GNU", 4) == 0)
                return value;
            notes.take(-notes.position() & padding);
        }
    }
    return {};
}

/// Writes `name` as an absolute path, and returns its length.
std::size_t write_path(const char* name, std::span<char> path) {
    // The dynamic linker keeps a relative name as it was given.
    long used = name[0] == '/' ? 0 : std::max(0L, system_call(SYS_getcwd, path.data(), path.size()));
    if (used > 0) path[used - 1] = '/';
    for (; *name != '\0' && static_cast<std::size_t>(used) + 1 < path.size(); ++name) path[used++] = *name;
    return static_cast<std::size_t>(used);
}

/// Writes a ModuleEntry into the channel. Returns its offset + 1, or 0 if there is no room.
std::uint32_t describe_module(const link_map& map, ProgramHeaders headers, const char* name,
                              std::uint64_t fingerprint) {
    constexpr std::size_t longest_working_directory = 1024;
    const std::size_t room =
        std::min<std::size_t>(std::strlen(name), PATH_MAX) + 1 + (name[0] == '/' ? 0 : longest_working_directory);
    const auto size = static_cast<std::uint32_t>((sizeof(channel::ModuleEntry) + room + 7) & ~std::size_t{7});
    channel::Channel& shared = *this_process.channel;
    std::uint32_t place = shared.module_bytes_used;
    do {
        if (place > shared.modules.size() - size) return 0;
    } while (!shared.module_bytes_used.compare_exchange_weak(place, place + size));

    auto& entry = *reinterpret_cast<channel::ModuleEntry*>(&shared.modules[place]);
    const LoadedBytes build_id = loaded_build_id(headers, map.l_addr);
    entry.build_id_size = static_cast<std::uint8_t>(std::min(build_id.size(), entry.build_id.size()));
    std::copy_n(build_id.begin(), entry.build_id_size, entry.build_id.begin());
    entry.is_vdso = vdso_address != 0 && map.l_addr == vdso_address;
    entry.fingerprint = fingerprint;
    entry.bias = map.l_addr;
    entry.path_size = static_cast<std::uint16_t>(write_path(name, {reinterpret_cast<char*>(&entry + 1), room}));
    return place + 1;
}

/// Finds or assigns the module's number. It needs no lock: threads that race for one module write equal entries.
std::uint32_t register_module(const link_map& map, ProgramHeaders headers) {
    const char* name = &map == &program_map() ? program_path.data() : map.l_name;
    const std::uint64_t fingerprint = channel::fingerprint(
        headers, [&](const Elf64_Phdr& segment) { return loaded_bytes(headers, segment, map.l_addr); });
    const std::uint64_t key = base::stable_hash(name, std::strlen(name), fingerprint) | 1;
    channel::Channel& shared = *this_process.channel;
    for (std::uint32_t probe = 0; probe < channel::max_modules; ++probe) {
        const std::uint32_t number = ((key >> 20) + probe) % channel::max_modules;
        std::uint64_t found = 0;
        if (!shared.module_keys[number].compare_exchange_strong(found, key) && found != key) continue;
        if (shared.module_places[number] != 0) return number;
        const std::uint32_t place = describe_module(map, headers, name, fingerprint);
        if (place == 0) break;
        shared.module_places[number] = place;
        return number;
    }
    return channel::anonymous_module;
}

/// A library that is loaded after a dlclose often gets the old one's address, and even its link_map. So a cached entry
/// is checked by this hash and then by its signature. The hash comes first, since only if it matches is the signature
/// sure to be mapped.
std::uint64_t name_checksum(const link_map& map) {
    return base::stable_hash(map.l_name, std::strlen(map.l_name),
                             map.l_addr ^ reinterpret_cast<std::uintptr_t>(map.l_ld));
}

}  // namespace

std::uint32_t register_program() {
    vdso_address = getauxval(AT_SYSINFO_EHDR);
    // /proc/self/exe is the dynamic linker if that was run as a program.
    if (getauxval(AT_BASE) == 0) {
        write_path(program_invocation_name, program_path);
    } else {
        system_call(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program_path.data(), program_path.size() - 1);
    }
    return register_module(program_map(), headers_of(program_map()));
}

base::PackedFrame label_frame(base::ModuleKind kind, std::string_view name, std::string_view file, std::uint32_t line) {
    static constinit std::atomic<channel::Labels*> mapped = nullptr;
    channel::Labels* labels = mapped;
    if (labels == nullptr && this_process.channel != nullptr)
        labels = keep_first(mapped, map_part(channel::labels_part(this_process.channel->slot_count)));
    const auto module = labels != nullptr ? labels->enter({kind, name, file}) : std::nullopt;
    return module ? base::PackedFrame(*module, line) : base::PackedFrame(channel::anonymous_module, 0);
}

bool CodeMap::find(std::uintptr_t pc, unwind::Code& code) {
    const Entry* entry = &entries_[latest_];
    if (!entry->holds(pc) || entry->checked_in_walk != walk_) entry = look_up(pc);
    if (entry == nullptr) return false;
    latest_ = static_cast<std::size_t>(entry - entries_.data());
    code = entry->code();
    return true;
}

CodeMap::Entry* CodeMap::remembered(std::uintptr_t pc) {
    if (entries_[latest_].holds(pc)) return &entries_[latest_];
    const auto known = std::span(entries_).first(std::min(filled_, capacity));
    const auto found = std::find_if(known.begin(), known.end(), [pc](const Entry& entry) { return entry.holds(pc); });
    return found != known.end() ? &*found : nullptr;
}

CodeMap::Entry* CodeMap::look_up(std::uintptr_t pc) {
    Entry* const found = remembered(pc);
    if (found != nullptr && (found->checked_in_walk == walk_ || found->map == &program_map())) {
        found->checked_in_walk = walk_;
        return found;
    }
    const link_map* map = link_map_near(pc, include_half_loaded);
    const auto has_signature = [](const Entry& entry) {
        return std::equal(entry.signature.begin(), entry.signature.end(), entry.signature_at);
    };
    if (map == nullptr) {
        // The list of libraries cannot be read during a dlclose. But a library on this thread's stack is not the one
        // being unloaded, so the cached entry is used if its signature is still there.
        const bool stays = found != nullptr && must_wait_for_dlclose() &&
                           is_readable(reinterpret_cast<std::uintptr_t>(found->signature_at)) && has_signature(*found);
        return stays ? found : nullptr;
    }
    Entry& entry = found != nullptr ? *found : entries_[filled_++ % capacity];
    const bool unchanged =
        found != nullptr && entry.map == map && entry.checksum == name_checksum(*map) && has_signature(entry);
    if (!unchanged) fill(entry, *map, pc);
    entry.checked_in_walk = walk_;
    return entry.holds(pc) ? &entry : nullptr;
}

void CodeMap::fill(Entry& entry, const link_map& map, std::uintptr_t pc) {
    entry = {};
    const ProgramHeaders headers = headers_of(map);
    const auto segment = std::find_if(headers.begin(), headers.end(), [&](const Elf64_Phdr& header) {
        return header.p_type == PT_LOAD && pc - map.l_addr - header.p_vaddr < header.p_memsz;
    });
    if (segment == headers.end()) return;
    entry.module = register_module(map, headers);
    if (entry.module == channel::anonymous_module) return;
    look_for_python(entry.module, headers, map.l_addr);
    entry.start = map.l_addr + segment->p_vaddr;
    entry.size = segment->p_memsz;
    entry.bias = map.l_addr;
    entry.map = &map;
    entry.checksum = name_checksum(map);
    entry.tables =
        unwind::tables_of_loaded(headers, map.l_addr).value_or(unwind::Segments(headers, map.l_addr).code_only());

    // Without a build id, the size of the code has to tell builds apart.
    const LoadedBytes build_id = loaded_build_id(headers, map.l_addr);
    entry.signature_at = build_id.size() >= entry.signature.size()
                             ? build_id.data()
                             : reinterpret_cast<const std::uint8_t*>(&segment->p_filesz);
    std::copy_n(entry.signature_at, entry.signature.size(), entry.signature.begin());
}

}  // namespace mpisample::agent
