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

/// A lock-free table of labels: pseudo-modules for functions that have a name but no address (see base/module.hpp).
/// Their module numbers lie above those of files. Valid when zero-filled.
class Labels {
public:
    static constexpr std::uint32_t first_module = 1U << 12;
    static constexpr std::uint32_t capacity = 48U << 10;
    static constexpr std::size_t longest_text = 1024;

    /// Interns a label and returns its module number, which is the same in all threads and processes. Returns nothing
    /// if the table is full. It takes no lock and does not allocate. The name and the file are cut to `longest_text`.
    std::optional<std::uint32_t> enter(Label label);

    /// Nothing for a number that enter() has not given, or whose entry was overwritten.
    std::optional<Label> find(std::uint32_t module) const;

private:
    std::uint32_t store(const Label& label);

    std::atomic<std::uint32_t> used_;
    std::array<std::atomic<std::uint32_t>, capacity> places_;  ///< Offset in `text_` + 1, or 0 if free.
    std::array<char, 4 << 20> text_;
};

}  // namespace mpisample::channel
