#include "agent/process/scratch.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>

#include "agent/process/process.hpp"
#include "arch/system_call.hpp"

namespace mpisample::agent {

/// Records a mapping that a child of vfork has made in our address space, so that it can be unmapped after the exec.
struct Scratch::Loan {
    std::atomic<int> is_in_use;
    std::span<char> memory;
};

namespace {

constinit std::array<Scratch::Loan, 128> loans{};

void unmap_scratch(std::span<char> memory) {
    if (!memory.empty()) system_call(SYS_munmap, memory.data(), memory.size());
}

Scratch::Loan* claim_loan() {
    for (Scratch::Loan& loan : loans) {
        if (loan.is_in_use.exchange(1) == 0) return &loan;
    }
    return nullptr;
}

}  // namespace

Scratch::Scratch(std::size_t size) {
    if (size == 0) return;
    if (!this_process.is_own()) {
        loan_ = claim_loan();
        if (loan_ == nullptr) return;
        unmap_scratch(loan_->memory);
        loan_->memory = {};
        // Have the kernel clear `is_in_use` when this child execs or exits, unless the program uses that mechanism
        // itself. See set_tid_address(2), and mm_release() in kernel/fork.c.
        void* programs_word = nullptr;
        system_call(SYS_prctl, PR_GET_TID_ADDRESS, &programs_word);
        kernel_ends_loan_ = programs_word == nullptr;
        if (kernel_ends_loan_) system_call(SYS_set_tid_address, &loan_->is_in_use);
    }
    const long address = system_call(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (address >= 0) memory_ = {reinterpret_cast<char*>(address), size};
    if (loan_ != nullptr) loan_->memory = memory_;
}

Scratch::~Scratch() {
    if (loan_ != nullptr) loan_->memory = {};
    unmap_scratch(memory_);
    if (kernel_ends_loan_) system_call(SYS_set_tid_address, nullptr);
    if (loan_ != nullptr) loan_->is_in_use = 0;
}

}  // namespace mpisample::agent
