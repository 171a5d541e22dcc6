#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/module.hpp"

namespace mpisample::channel {

struct Label {
    base::ModuleKind kind;
    std::string_view name, file;

    friend bool operator==(const Label&, const Label&) = default;
};

/// The modules that are labels. Their numbers lie above those of files. Valid when zero-filled.
class Labels {
public:
    static constexpr std::uint32_t first_module = 1U << 12;
    static constexpr std::uint32_t capacity = 48U << 10;
    static constexpr std::size_t longest_text = 1024;

    /// The label's module number, which all threads and processes agree on. Nothing if the table is full.
    /// It takes no lock and does not allocate. Of a name or a file, the first `longest_text` bytes count.
    std::optional<std::uint32_t> enter(Label label);

    /// Nothing for a number that enter() has not given, or whose entry was overwritten.
    std::optional<Label> find(std::uint32_t module) const;

private:
    std::uint32_t store(const Label& label);

    std::atomic<std::uint32_t> used_;
    std::array<std::atomic<std::uint32_t>, capacity> places_;  ///< In `text_`, plus one; 0 if free.
    std::array<char, 4 << 20> text_;
};

}  // namespace mpisample::channel
