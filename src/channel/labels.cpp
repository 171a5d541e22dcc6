#include "channel/labels.hpp"

#include <algorithm>
#include <cstring>

#include "base/hash.hpp"

namespace mpisample::channel {
namespace {

/// The start of an entry in `text_`. The bytes of the name and of the file follow it.
struct LabelHeader {
    std::uint16_t name_size, file_size;
    base::ModuleKind kind;
};

}  // namespace

std::optional<std::uint32_t> Labels::enter(Label label) {
    constexpr std::uint32_t most_probes = 256;
    label.name = {label.name.data(), std::min(label.name.size(), longest_text)};
    label.file = {label.file.data(), std::min(label.file.size(), longest_text)};
    const std::uint64_t hash = base::stable_hash(label.name.data(), label.name.size(),
                                                 base::stable_hash(label.file.data(), label.file.size()));
    std::uint32_t stored = 0;
    for (std::uint64_t probe = 0; probe < most_probes; ++probe) {
        const auto index = static_cast<std::uint32_t>((hash + probe * probe) % capacity);
        if (std::uint32_t place = places_[index]; place == 0) {
            if (stored == 0) stored = store(label);
            if (stored == 0) break;
            if (places_[index].compare_exchange_strong(place, stored)) return first_module + index;
        }
        if (find(first_module + index) == label) return first_module + index;
    }
    return std::nullopt;
}

/// Appends the entry to `text_`. Returns its offset + 1, or 0 if there is no room.
std::uint32_t Labels::store(const Label& label) {
    const LabelHeader header{static_cast<std::uint16_t>(label.name.size()),
                             static_cast<std::uint16_t>(label.file.size()), label.kind};
    const auto size = static_cast<std::uint32_t>(sizeof header + label.name.size() + label.file.size());
    std::uint32_t place = used_;
    do {
        if (place > text_.size() - size) return 0;
    } while (!used_.compare_exchange_weak(place, place + size));
    std::memcpy(&text_[place], &header, sizeof header);
    std::ranges::copy(label.file, std::ranges::copy(label.name, text_.data() + place + sizeof header).out);
    return place + 1;
}

std::optional<Label> Labels::find(std::uint32_t module) const {
    if (module - first_module >= capacity) return std::nullopt;
    const std::size_t place = places_[module - first_module];
    LabelHeader header{};
    if (place == 0 || place - 1 + sizeof header > text_.size()) return std::nullopt;
    std::memcpy(&header, &text_[place - 1], sizeof header);
    const std::size_t start = place - 1 + sizeof header;
    const bool is_sound = start + header.name_size + header.file_size <= text_.size() && base::is_label(header.kind) &&
                          header.kind <= base::ModuleKind::state;
    if (!is_sound) return std::nullopt;
    const char* name = text_.data() + start;
    return Label{header.kind, {name, header.name_size}, {name + header.name_size, header.file_size}};
}

}  // namespace mpisample::channel
