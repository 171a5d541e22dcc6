// libdw is the oracle: every row of real libraries must come out the same.

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gnu/lib-names.h>

#include <catch2/catch.hpp>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <string>

#include "base/file.hpp"
#include "unwind/file_tables.hpp"
#include "unwind/step.hpp"

using namespace mpisample;
using namespace mpisample::unwind;

namespace {

/// Memory in which every word is a function of its address, so that equal results mean equal expressions.
struct HashedMemory {
    static std::uint64_t at(std::uint64_t address) { return address * 0x9e3779b97f4a7c15 >> 17; }
    bool read(std::uint64_t address, std::uint64_t& value) {
        value = at(address);
        return true;
    }
};

/// Evaluates libdw's operations, which is all that libdw gives for a rule.
std::uint64_t run_libdw_operations(std::span<const Dwarf_Op> operations, const Registers& registers,
                                   std::uint64_t cfa) {
    std::vector<std::uint64_t> stack;
    const auto pop = [&] {
        const std::uint64_t top = stack.at(stack.size() - 1);
        stack.pop_back();
        return top;
    };
    for (const Dwarf_Op& operation : operations) {
        const unsigned atom = operation.atom;
        if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
            stack.push_back(atom - DW_OP_lit0);
        } else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
            stack.push_back(registers.values.at(atom - DW_OP_breg0) + operation.number);
        } else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
            stack.push_back(operation.number);
        } else if (atom == DW_OP_bregx || atom == DW_OP_regx) {
            stack.push_back(registers.values.at(operation.number) + operation.number2);
        } else if (atom == DW_OP_call_frame_cfa) {
            stack.push_back(cfa);
        } else if (atom == DW_OP_plus_uconst) {
            stack.back() += operation.number;
        } else if (atom == DW_OP_deref) {
            stack.back() = HashedMemory::at(stack.back());
        } else if (atom == DW_OP_drop) {
            pop();
        } else if (atom != DW_OP_stack_value) {
            const std::uint64_t right = pop();
            switch (atom) {
                case DW_OP_and: stack.back() &= right; break;
                case DW_OP_plus: stack.back() += right; break;
                case DW_OP_minus: stack.back() -= right; break;
                case DW_OP_mul: stack.back() *= right; break;
                case DW_OP_shl: stack.back() <<= right; break;
                case DW_OP_ge: stack.back() = stack.back() >= right ? 1 : 0; break;
                default: FAIL("this test does not know operation " << atom);
            }
        }
    }
    return pop();
}

/// The caller's register by libdw's rule. Nothing if the rule does not give one.
std::optional<std::uint64_t> libdw_register(Dwarf_Frame* frame, int number, const Registers& callee,
                                            std::uint64_t cfa) {
    Dwarf_Op storage[3];
    Dwarf_Op* operations = nullptr;
    std::size_t count = 0;
    if (dwarf_frame_register(frame, number, storage, &operations, &count) != 0 || count == 0) return std::nullopt;
    const std::uint64_t result = run_libdw_operations({operations, count}, callee, cfa);
    const unsigned last = operations[count - 1].atom;
    return last == DW_OP_stack_value || last == DW_OP_regx ? result : HashedMemory::at(result);
}

/// libdw tells this from "undefined" by giving no array at all.
bool is_same_value(Dwarf_Frame* frame, int number) {
    Dwarf_Op storage[3];
    Dwarf_Op* operations = storage;
    std::size_t count = 0;
    return dwarf_frame_register(frame, number, storage, &operations, &count) == 0 && operations == nullptr;
}

bool agrees(const FrameTables& tables, Row row, Dwarf_Frame* frame, std::uint64_t address) {
    Registers callee;
    for (unsigned number = 0; number < register_count; ++number) callee.set(number, HashedMemory::at(number + 1));
    callee.set(pc_register, address);
    Dwarf_Op* operations = nullptr;
    std::size_t count = 0;
    bool is_signal_frame = false;
    const int link = dwarf_frame_info(frame, nullptr, nullptr, &is_signal_frame);
    if (dwarf_frame_cfa(frame, &operations, &count) != 0 || is_signal_frame != row.is_signal_frame) return false;
    const std::uint64_t cfa = run_libdw_operations({operations, count}, callee, 0);

    row.pushed = 0;  // libdw does not know that a popped register's rule is stale.
    HashedMemory memory;
    Registers caller = callee;
    std::uint64_t slot = 0;
    const Status status = step(tables, row, Memory::of(memory), caller, slot);
    auto return_address = libdw_register(frame, link, callee, cfa);
    if (has_link_register && is_same_value(frame, link)) return_address = callee.values.at(link);
    if (!return_address) return status == Status::outermost;
    if (caller.pc() != *return_address) return false;
    for (unsigned number = 0; number < register_count; ++number) {
        if (number == pc_register || static_cast<int>(number) == link) continue;
        // libdw 0.188 has no rule for the stack pointer of AArch64, which is the CFA.
        const auto rule = libdw_register(frame, static_cast<int>(number), callee, cfa);
        const auto expected = number == sp_register ? rule.value_or(cfa) : rule;
        const bool is_untouched = !caller.has(number) || caller.values[number] == callee.values[number];
        if (expected ? !caller.has(number) || caller.values[number] != *expected : !is_untouched) return false;
    }
    return status == Status::ok;
}

}  // namespace

TEST_CASE("every row of real libraries agrees with libdw") {
    const std::string name =
        GENERATE("libc.so.6", "libstdc++.so.6", "libgfortran.so.5", "libmpi.so.40", "libm.so.6", LD_SO
#ifdef __x86_64__
                 ,
                 LIBMVEC_SO
#endif
        );
    const base::Descriptor file = base::open_for_reading(MPISAMPLE_SYSTEM_LIBRARIES + name);
    if (!file) FAIL(name << " is missing: run scripts/install-dependencies test");
    const base::Mapping mapping = base::Mapping::read_only(file.get());
    const FileTables file_tables(mapping.bytes());
    REQUIRE(file_tables.tables() != nullptr);
    const FrameTables& tables = *file_tables.tables();
    elf_version(EV_CURRENT);
    const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(file.get(), ELF_C_READ_MMAP, nullptr), elf_end);
    const std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> cfi(dwarf_getcfi_elf(elf.get()), dwarf_cfi_end);

    std::size_t rows = 0;
    for (std::size_t number = 0; number < fde_count(tables); ++number) {
        const std::optional<Fde> fde = fde_at(tables, number);
        if (!fde) FAIL(name << ": FDE " << number << " is not understood");
        for (std::uint64_t address = fde->begin; address < fde->end; ++rows) {
            Dwarf_Frame* frame = nullptr;
            Dwarf_Addr end = 0;
            const std::optional<Fde> found = find_fde(tables, address);
            const std::optional<Row> row = found ? row_at(tables, *found, address) : std::nullopt;
            const bool is_same = row && dwarf_cfi_addrframe(cfi.get(), address, &frame) == 0 &&
                                 dwarf_frame_info(frame, nullptr, &end, nullptr) >= 0 &&
                                 std::min(end, fde->end) == row->end && agrees(tables, *row, frame, address) &&
                                 agrees(tables, *row_at(tables, *found, row->end - 1), frame, row->end - 1);
            std::free(frame);
            if (!is_same) FAIL(name << " differs at 0x" << std::hex << address);
            address = row->end;
        }
    }
    std::cout << name << ": " << rows << " rows agree\n";
    CHECK(rows > 1000);
}
