#include "arch/x86_64/stores.hpp"

#include <array>

#include "base/byte_reader.hpp"

namespace mpisample::arch::x86_64 {
namespace {

enum class Operation : std::uint8_t { store = 0x89, load = 0x8b, take_address = 0x8d };

/// A 64-bit move between a register and memory (Intel SDM volume 2, "Instruction Format").
struct Move {
    Operation operation{};
    unsigned value_register = 0;
    std::optional<unsigned> base_register;  ///< Without one, `offset` is an address.
    std::uint64_t offset = 0;
    std::size_t end = 0;
};

std::optional<Move> decode_move(Code code, std::size_t position) {
    base::ByteReader reader(code.bytes);
    reader.seek(position);
    const auto [rex, opcode, modrm] = reader.read<std::array<std::uint8_t, 3>>();
    const unsigned mode = modrm >> 6U;
    const unsigned base = modrm & 7U;
    const bool is_move = opcode == 0x89 || opcode == 0x8b || opcode == 0x8d;
    if ((rex & 0xf8) != 0x48 || !is_move || mode == 3 || base == 4) return std::nullopt;

    Move move{Operation{opcode}, (modrm >> 3U & 7U) | (rex & 4U) << 1U, base | (rex & 1U) << 3U};
    const bool relative_to_rip = mode == 0 && base == 5;
    if (mode == 1) move.offset = static_cast<std::uint64_t>(std::int64_t{reader.read<std::int8_t>()});
    if (mode == 2 || relative_to_rip) move.offset = static_cast<std::uint64_t>(reader.read<std::int32_t>());
    move.end = reader.position();
    if (relative_to_rip) {
        move.base_register.reset();
        move.offset += code.address + move.end;
    }
    return reader.ok() ? std::optional(move) : std::nullopt;
}

}  // namespace

std::optional<Destination> destination_of(Code code, std::size_t lea_offset) {
    constexpr std::size_t relative_move_size = 7;
    constexpr int most_instructions = 8;

    std::array<std::optional<Destination>, 16> registers;
    const auto assign = [&](const Move& move) {
        registers[move.value_register].reset();
        if (!move.base_register) registers[move.value_register] = {move.offset, move.operation == Operation::load, 0};
    };
    // The object's address may have been loaded just before.
    const auto before = decode_move(code, lea_offset - relative_move_size);
    if (before && before->end == lea_offset && before->operation != Operation::store) assign(*before);

    const auto lea = decode_move(code, lea_offset);
    auto move = lea;
    for (int count = 0; lea && move && count < most_instructions; ++count, move = decode_move(code, move->end)) {
        const bool uses_the_address = count > 0 && move->value_register == lea->value_register;
        if (move->operation != Operation::store) {
            if (uses_the_address) break;
            assign(*move);
        } else if (uses_the_address) {
            if (!move->base_register) return Destination{move->offset, false, 0};
            auto destination = registers[*move->base_register];
            if (destination) destination->offset = move->offset;
            return destination;
        }
    }
    return std::nullopt;
}

}  // namespace mpisample::arch::x86_64
