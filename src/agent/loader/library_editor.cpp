#include "agent/loader/library_editor.hpp"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cerrno>

#include "arch/cpu.hpp"
#include "arch/system_call.hpp"

namespace mpisample::agent {
namespace {

/// Tests whether a word is writable. The segment's flags do not tell: the dynamic linker makes the RELRO part read-only
/// later, and other tools undo that. So FUTEX_WAKE_OP has the kernel OR the word with 0, which changes nothing, and
/// returns -EFAULT on a read-only page.
long try_writing(std::uintptr_t address) {
    const int nobody_waits = 0;
    return system_call(SYS_futex, &nobody_waits, FUTEX_WAKE_OP_PRIVATE, 0, 0, address,
                       FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0));
}

}  // namespace

bool LibraryEditor::write(const std::uint64_t& word, std::uint64_t value) {
    const auto address = reinterpret_cast<std::uintptr_t>(&word);
    if ((address & -arch::page_size()) != page_ && !open_page(address)) return false;
    __atomic_store_n(const_cast<std::uint64_t*>(&word), value, __ATOMIC_RELEASE);
    return true;
}

bool LibraryEditor::open_page(std::uintptr_t address) {
    close_page();
    const Elf64_Phdr* const segment = library_.segment_at(address);
    if (segment == nullptr) return false;
    const std::uintptr_t page = address & -arch::page_size();
    const long tried = try_writing(address);
    if (tried < 0 && tried != -EFAULT) return false;
    if (tried == -EFAULT) {
        // Keep PROT_EXEC for any code on the page. A policy that forbids writable code would also forbid restoring
        // PROT_EXEC later, and this way it refuses now, before anything has changed.
        const int protection = PROT_READ | ((segment->p_flags & PF_X) != 0 ? PROT_EXEC : 0);
        if (system_call(SYS_mprotect, page, arch::page_size(), protection | PROT_WRITE) != 0) return false;
        protection_ = protection;
    }
    page_ = page;
    return true;
}

void LibraryEditor::close_page() {
    if (protection_ != 0) system_call(SYS_mprotect, page_, arch::page_size(), protection_);
    page_ = 0;
    protection_ = 0;
}

}  // namespace mpisample::agent
