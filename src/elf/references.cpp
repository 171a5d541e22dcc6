#include "elf/references.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/byte_reader.hpp"
#include "elf/stores.hpp"

namespace mpisample::elf {
namespace {

// `lea DISPLACEMENT(%rip), REGISTER` is REX.W, 8d, a ModRM byte of 00 REGISTER 101, and four bytes.
constexpr std::uint8_t lea_opcode = 0x8d;
constexpr std::size_t lea_size = 7;
constexpr std::uint8_t modrm_of_rdi = 0x3d;
constexpr std::uint8_t jmp_opcode = 0xe9;

/// Compilers load the arguments of `__assert_fail(expression, file, line, function)` back to back.
constexpr std::uint64_t reach = 2 * lea_size;

constexpr std::size_t longest_text = 255;

bool is_identifier(std::string_view text) {
    const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
    const auto is_allowed = [&](char c) { return is_digit(c) || c == '_' || ((c | 32) >= 'a' && (c | 32) <= 'z'); };
    return text.size() >= 3 && !is_digit(text.front()) && std::ranges::all_of(text, is_allowed);
}

bool is_source_file(std::string_view text) {
    return text.ends_with(".c") || text.ends_with(".h") || text.ends_with(".inl");
}

/// GCC aligns a character array to 8, 16 or 32 bytes if it has as many. Short literals follow each other directly.
bool is_laid_out_as_array(std::uint64_t address, std::string_view text, base::Bytes bytes) {
    const std::size_t size = text.size() + 1;
    if (size < 8 || address % std::min<std::size_t>(std::bit_floor(size), 32) != 0) return false;
    const base::Bytes padding = bytes.subspan(size, std::min(-size % 8, bytes.size() - size));
    if (padding.empty() && text.find('_') == std::string_view::npos) return false;  // Likely a word, by chance.
    return std::ranges::all_of(padding, [](std::uint8_t byte) { return byte == 0; });
}

class ReferenceScanner {
public:
    explicit ReferenceScanner(const Image& image)
        : code_(image.section(".text")), constants_(image.section(".rodata")) {}

    std::vector<Reference> scan(const std::function<void()>& after_each_piece) {
        constexpr std::size_t piece = 1 << 20;
        if (code_ == nullptr || code_->bytes.size() < lea_size) return {};
        const std::size_t end = code_->bytes.size() - lea_size + 1;
        for (std::size_t begin = 0; begin < end; begin += piece) {
            const std::size_t size = std::min(piece, end - begin);
            scan_piece(begin, begin + size);
            if (after_each_piece) after_each_piece();
        }
        return std::move(references_);
    }

private:
    void scan_piece(std::size_t begin, std::size_t end) {
        const std::uint8_t* const code = code_->bytes.data();
        for (std::size_t at = begin; at < end; ++at) {
            const void* const opcode = std::memchr(code + at + 1, lea_opcode, end - at);
            if (opcode == nullptr) return;
            at = static_cast<std::size_t>(static_cast<const std::uint8_t*>(opcode) - code) - 1;
            if ((code[at + 2] & 0xc7) != 0x05 || (code[at] & 0xfb) != 0x48) continue;
            std::int32_t displacement = 0;
            std::memcpy(&displacement, code + at + 3, sizeof displacement);
            const std::uint64_t site = code_->header.sh_addr + at;
            const bool first_argument = code[at] == 0x48 && code[at + 2] == modrm_of_rdi;
            add(site, site + lea_size + static_cast<std::uint64_t>(displacement), first_argument);
        }
    }

    void add(std::uint64_t site, std::uint64_t target, bool first_argument) {
        if (target - code_->header.sh_addr < code_->bytes.size()) return add_code(site, target);
        if (constants_ == nullptr || target - constants_->header.sh_addr >= constants_->bytes.size()) return;
        const base::Bytes rest = constants_->bytes.subspan(target - constants_->header.sh_addr);
        const std::string_view text = string_at(rest.first(std::min(rest.size(), longest_text + 1)), 0);
        if (is_source_file(text)) return mark_reported(site);
        if (!is_identifier(text)) return;

        const bool array = is_laid_out_as_array(target, text, rest);
        if (!array && first_argument) return;  // That is where `assert` passes its expression.
        const Referent other = site - last_file_site_ <= reach ? Referent::reported : Referent::literal;
        references_.push_back({site, target, array ? Referent::array : other, text});
    }

    void add_code(std::uint64_t site, std::uint64_t target) {
        const auto destination = destination_of(*code_, site - code_->header.sh_addr);
        references_.push_back(
            {site, target, destination ? Referent::stored : Referent::code, {}, destination.value_or(Destination{})});
    }

    void mark_reported(std::uint64_t file_site) {
        last_file_site_ = file_site;
        if (references_.empty()) return;
        Reference& last = references_.back();
        if (last.referent == Referent::literal && file_site - last.site <= reach) last.referent = Referent::reported;
    }

    const Section* code_;
    const Section* constants_;
    std::uint64_t last_file_site_ = 0;
    std::vector<Reference> references_;
};

void add_jumps_of_exports(const Image& image, std::vector<Reference>& references) {
    constexpr std::uint64_t jump_size = 5;
    constexpr std::uint32_t endbr64 = 0xfa1e0ff3;
    for (const Symbol& symbol : image.symbols(SHT_DYNSYM)) {
        if (symbol.type != STT_FUNC || (symbol.size != jump_size && symbol.size != sizeof endbr64 + jump_size))
            continue;
        base::ByteReader code(image.bytes_at(symbol.address));
        if (symbol.size > jump_size && code.read<std::uint32_t>() != endbr64) continue;
        if (code.read<std::uint8_t>() != jmp_opcode) continue;
        const auto displacement = static_cast<std::uint64_t>(code.read<std::int32_t>());
        references.push_back({symbol.address, symbol.address + symbol.size + displacement, Referent::jump, {}});
    }
}

template <typename Value>
void append_value(std::vector<std::uint8_t>& bytes, Value value) {
    const auto* const first = reinterpret_cast<const std::uint8_t*>(&value);
    bytes.insert(bytes.end(), first, first + sizeof value);
}

}  // namespace

std::vector<Reference> scan_references(const Image& image, const std::function<void()>& after_each_piece) {
    std::vector<Reference> references = ReferenceScanner(image).scan(after_each_piece);
    add_jumps_of_exports(image, references);
    std::ranges::sort(references, {}, &Reference::site);
    return references;
}

std::vector<std::uint8_t> encode_references(const std::vector<Reference>& references) {
    std::vector<std::uint8_t> bytes;
    for (const Reference& reference : references) {
        append_value(bytes, reference.site);
        append_value(bytes, reference.target);
        append_value(bytes, reference.referent);
        append_value(bytes, static_cast<std::uint8_t>(reference.identifier.size()));
        bytes.insert(bytes.end(), reference.identifier.begin(), reference.identifier.end());
        if (reference.referent != Referent::stored) continue;
        append_value(bytes, reference.destination.address);
        append_value(bytes, reference.destination.through_slot);
        append_value(bytes, reference.destination.offset);
    }
    return bytes;
}

std::vector<Reference> decode_references(base::Bytes bytes) {
    std::vector<Reference> references;
    for (base::ByteReader reader(bytes); reader.remaining() > 0;) {
        Reference reference{reader.read<std::uint64_t>(), reader.read<std::uint64_t>(), reader.read<Referent>(), {}};
        const base::Bytes text = reader.take(reader.read<std::uint8_t>());
        reference.identifier = {reinterpret_cast<const char*>(text.data()), text.size()};
        if (reference.referent == Referent::stored)
            reference.destination = {reader.read<std::uint64_t>(), reader.read<std::uint8_t>() != 0,
                                     reader.read<std::uint64_t>()};
        if (reader.ok()) references.push_back(reference);
    }
    return references;
}

}  // namespace mpisample::elf
