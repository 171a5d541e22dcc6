#include "derive/frame_state.hpp"

#include <algorithm>
#include <utility>

namespace mpisample::derive {
namespace {

constexpr std::size_t most_words = 32;

/// Without a link register, the stack pointer at the entry points at the return address.
constexpr Term return_slot = Term::at_entry(arch::sp_register);
constexpr Term return_address = Term::at_entry(arch::return_column);

}  // namespace

Term Term::plus(std::int64_t distance) const {
    if (distance == 0) return *this;
    const std::int64_t sum = offset + distance;
    return is_stack_address() && std::in_range<std::int32_t>(sum) ? Term{origin, static_cast<std::int32_t>(sum)}
                                                                  : Term();
}

FrameState FrameState::at_entry() {
    FrameState state;
    for (unsigned number = 0; number < arch::register_count; ++number) {
        if (number != arch::pc_register) state.registers[number] = Term::at_entry(number);
    }
    if (!arch::has_link_register) state.words.push_back({return_slot, return_address});
    return state;
}

Term FrameState::load(Term place) const {
    const auto word = std::ranges::find(words, place, &Word::place);
    return word != words.end() ? word->value : Term();
}

void FrameState::store(Term place, std::int64_t size, Term value) {
    if (!place.is_stack_address()) return;
    std::erase_if(words, [&](const Word& word) {
        const std::int64_t distance = std::int64_t{word.place.offset} - place.offset;
        return word.place.origin == place.origin && distance > -8 && distance < size;
    });
    if (value.is_known() && words.size() < most_words) words.push_back({place, value});
}

void FrameState::drop_below(Term limit) {
    std::erase_if(
        words, [&](const Word& word) { return word.place.origin == limit.origin && word.place.offset < limit.offset; });
}

void FrameState::set(unsigned number, Term value, std::uint32_t origin) {
    if (number >= arch::register_count) return;
    if (number == arch::sp_register && !value.is_stack_address()) {
        // In a loop this instruction runs again, so values that were relative to its previous result become unknown.
        for (Term& other : registers) other = other.origin == origin ? Term() : other;
        std::erase_if(words,
                      [&](const Word& word) { return word.place.origin == origin || word.value.origin == origin; });
        value = {origin, 0};
    }
    if (number == arch::sp_register && (value.origin != sp().origin || value.offset > sp().offset)) drop_below(value);
    registers[number] = value;
}

void FrameState::apply(const arch::Effects& effects, std::uint32_t origin) {
    using Kind = arch::Move::Kind;
    for (const arch::Move& move : std::span(effects.moves).first(effects.move_count)) {
        const Term from = value_of(move.from);
        switch (move.kind) {
            case Kind::copy: set(move.to, from.plus(move.offset), origin); break;
            case Kind::load: set(move.to, load(from.plus(move.offset)), origin); break;
            case Kind::store: store(value_of(move.to).plus(move.offset), move.size, from); break;
        }
    }
    for (unsigned number = 0; effects.spoiled >> number != 0; ++number) {
        if ((effects.spoiled >> number & 1U) != 0) set(number, {}, origin);
    }
}

void FrameState::return_from_call(std::uint64_t kept_registers, std::uint32_t origin) {
    drop_below(sp());
    kept_registers &= ~arch::register_bit(arch::return_column);
    for (unsigned number = 0; number < arch::register_count; ++number) {
        if (number != arch::sp_register && (kept_registers >> number & 1U) == 0) set(number, {}, origin);
    }
}

bool FrameState::meet(const FrameState& other) {
    bool has_changed = false;
    for (unsigned number = 0; number < arch::register_count; ++number) {
        if (!registers[number].is_known() || registers[number] == other.registers[number]) continue;
        registers[number] = {};
        has_changed = true;
    }
    return std::erase_if(words, [&](const Word& word) { return other.load(word.place) != word.value; }) != 0 ||
           has_changed;
}

bool FrameState::has_return_address() const {
    if (!arch::has_link_register) return load(return_slot) == return_address;
    return std::ranges::count(registers, return_address) + std::ranges::count(words, return_address, &Word::value) > 0;
}

bool FrameState::is_balanced() const {
    return sp() == Term::at_entry(arch::sp_register) &&
           (arch::has_link_register ? registers[arch::return_column] : load(return_slot)) == return_address;
}

std::uint64_t FrameState::kept() const {
    std::uint64_t mask = 0;
    for (unsigned number = 0; number < arch::register_count; ++number)
        mask |= registers[number] == Term::at_entry(number) ? arch::register_bit(number) : 0;
    return mask;
}

}  // namespace mpisample::derive
