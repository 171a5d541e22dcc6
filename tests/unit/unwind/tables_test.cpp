#include <dwarf.h>

#include <catch2/catch.hpp>
#include <cstring>
#include <random>
#include <vector>

#include "../../fuzz/unwind_exercise.hpp"
#include "base/file.hpp"

using namespace mpisample;
using namespace mpisample::unwind;

namespace {

using ByteList = std::vector<std::uint8_t>;

ByteList small_library() {
    const std::string text = base::read_file("/lib64/ld-linux-x86-64.so.2").value();
    return {text.begin(), text.end()};
}

struct OneWord {
    bool read(std::uint64_t address, std::uint64_t& value) {
        value = 0x1122334455667788;
        return address == 16;
    }
};

Value value_of(ByteList program) {
    program.insert(program.begin(), static_cast<std::uint8_t>(program.size()));
    FrameTables tables;
    tables.segment = program;
    OneWord memory;
    return evaluate(tables, 0, registers_from_sp_pc(1000, 2000), Memory::of(memory), std::nullopt);
}

std::optional<Row> row_of(const ByteList& instructions, std::uint64_t address = 0) {
    FrameTables tables;
    tables.segment = instructions;
    Fde fde;
    fde.end = 100;
    fde.code_alignment = 1;
    fde.data_alignment = -8;
    fde.return_column = pc_register;
    fde.instructions.end = instructions.size();
    return row_at(tables, fde, address);
}

}  // namespace

TEST_CASE("a file without .eh_frame_hdr gets an index of the same FDEs") {
    const ByteList original = small_library();
    ByteList bare = original;
    const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(bare.data());
    for (Elf64_Phdr& segment : std::span(reinterpret_cast<Elf64_Phdr*>(&bare[header.e_phoff]), header.e_phnum)) {
        if (segment.p_type == PT_GNU_EH_FRAME) segment.p_type = PT_NULL;
    }
    const FileTables expected(original);
    const FileTables sorted(bare);
    REQUIRE(sorted.tables() != nullptr);
    REQUIRE(fde_count(*sorted.tables()) == fde_count(*expected.tables()));
    for (std::size_t i = 0; i < fde_count(*expected.tables()); ++i) {
        const Fde fde = fde_at(*expected.tables(), i).value();
        REQUIRE(find_fde(*sorted.tables(), fde.end - 1).value().begin == fde.begin);
    }
}

TEST_CASE("damaged files are survived") {
    const ByteList original = small_library();
    const std::size_t sound_frames = exercise(original);
    const FileTables sound(original);
    const std::size_t frames_offset = sound.tables()->segment.data() - original.data();
    std::mt19937 random(1);
    std::size_t changed = 0;
    for (int round = 0; round < 300; ++round) {
        ByteList damaged = original;
        for (int i = 0; i < 8; ++i) damaged[(round % 4 == 0 ? 0 : frames_offset) + random() % 600] = random();
        if (round % 10 == 0) damaged.resize(frames_offset + random() % 600);
        changed += exercise(damaged) != sound_frames ? 1 : 0;
    }
    CHECK(changed > 100);
}

TEST_CASE("expressions compute what DWARF says") {
    CHECK(value_of({DW_OP_breg7, 0x7f}).bits == 999);
    CHECK(value_of({DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot, DW_OP_drop, DW_OP_minus}).bits == 2);
    CHECK(value_of({DW_OP_const1s, 0xf8, DW_OP_lit2, DW_OP_div, DW_OP_abs}).bits == 4);
    CHECK(value_of({DW_OP_lit16, DW_OP_deref_size, 2}).bits == 0x7788);
    CHECK(value_of({DW_OP_lit5, DW_OP_lit1, DW_OP_bra, 1, 0, DW_OP_neg}).bits == 5);
}

TEST_CASE("an expression that cannot be computed says why") {
    CHECK(value_of({DW_OP_breg3, 0}).status == Status::unknown_register);
    CHECK(value_of({DW_OP_lit8, DW_OP_deref}).status == Status::unreadable);
    CHECK(value_of({}).status == Status::bad_info);
    CHECK(value_of({DW_OP_lit1, DW_OP_lit0, DW_OP_div}).status == Status::bad_info);
    CHECK(value_of({DW_OP_skip, 0xfd, 0xff}).status == Status::bad_info);
    CHECK(value_of({DW_OP_lit1, DW_OP_skip, 0x40, 0}).status == Status::bad_info);
    CHECK(value_of(ByteList(20, DW_OP_lit1)).status == Status::bad_info);
}

TEST_CASE("remembered states are bounded and include the CFA") {
    const ByteList instructions = {
        DW_CFA_def_cfa,      7, 32, DW_CFA_remember_state, DW_CFA_def_cfa_offset, 8, DW_CFA_advance_loc | 4,
        DW_CFA_restore_state};
    CHECK(row_of(instructions, 3).value().cfa.offset == 8);
    CHECK(row_of(instructions, 4).value().cfa.offset == 32);
    CHECK_FALSE(row_of({DW_CFA_restore_state}));
    CHECK_FALSE(row_of(ByteList(100, DW_CFA_remember_state)));
    CHECK_FALSE(row_of({DW_CFA_def_cfa, 7}));
}

TEST_CASE("a lazy PLT without unwind information is read from its instructions") {
    const ByteList plt = {0xff, 0x35, 0, 0, 0, 0, 0xff, 0x25, 0, 0, 0, 0,    0x0f, 0x1f, 0x40, 0,
                          0xff, 0x25, 0, 0, 0, 0, 0x68, 0,    0, 0, 0, 0xe9, 0xe0, 0xff, 0xff, 0xff};
    const auto [position, cfa_offset] = GENERATE(table<int, int>({{16, 8}, {22, 8}, {27, 16}, {0, 16}, {6, 24}}));
    CHECK(read_bare_code(plt, position).kind == BareCode::Kind::returns);
    CHECK(read_bare_code(plt, position).cfa_offset == cfa_offset);
    CHECK(read_bare_code(plt, 12).kind == BareCode::Kind::unknown);
}
