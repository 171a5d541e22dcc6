#include "elf/references.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "base/byte_reader.hpp"

namespace mpisample::elf {
namespace {

constexpr std::size_t longest_text = 255;

bool is_identifier(std::string_view text) {
    const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
    const auto is_allowed = [&](char c) { return is_digit(c) || c == '_' || ((c | 32) >= 'a' && (c | 32) <= 'z'); };
    return text.size() >= 3 && !is_digit(text.front()) && std::ranges::all_of(text, is_allowed);
}

bool is_source_file(std::string_view text) {
    return text.ends_with(".c") || text.ends_with(".h") || text.ends_with(".inl");
}

/// Extracts a file name from gfortran's strings. An I/O statement passes the path alone, and a run-time check passes
/// "At line 7 of file PATH" or "In file 'PATH', around line 7".
std::string_view fortran_file_in(std::string_view text) {
    if (text.starts_with("In file '")) text = text.substr(0, text.rfind('\''));
    const std::string_view name = text.substr(text.find_last_of(" /'") + 1),
                           suffix = name.substr(std::min(name.size(), name.rfind('.')));
    const bool is_fortran = suffix.size() < name.size() &&
                            (suffix == ".f" || suffix == ".F" ||
                             (suffix.size() == 4 && (suffix[1] | 32) == 'f' && (suffix[2] == '9' || suffix[2] == '0')));
    return is_fortran ? name : std::string_view();
}

/// Whether a string is laid out like `__func__`. GCC aligns a character array to 8, 16 or 32 bytes if it is at least
/// that long, while short literals are packed without padding.
bool is_laid_out_as_array(std::uint64_t address, std::string_view text, base::Bytes bytes) {
    const std::size_t size = text.size() + 1;
    if (size < 8 || address % std::min<std::size_t>(std::bit_floor(size), 32) != 0) return false;
    const base::Bytes padding = bytes.subspan(size, std::min(-size % 8, bytes.size() - size));
    if (padding.empty() && text.find('_') == std::string_view::npos) return false;  // Probably aligned by chance.
    return std::ranges::all_of(padding, [](std::uint8_t byte) { return byte == 0; });
}

class ReferenceScanner {
public:
    explicit ReferenceScanner(const Image& image)
        : machine_(image.machine()), code_(image.section(".text")), constants_(image.section(".rodata")) {}

    std::vector<Reference> scan(const std::function<void()>& after_each_piece) {
        constexpr std::size_t piece = 1 << 20;
        if (code_ == nullptr) return {};
        for (std::size_t begin = 0; begin < code_->bytes.size(); begin += piece) {
            for (const arch::TakenAddress& taken : machine_.taken_addresses(code(), begin, begin + piece)) {
                add(taken.site, taken.target, taken.is_first_argument);
            }
            if (after_each_piece) after_each_piece();
        }
        return std::move(references_);
    }

private:
    arch::Code code() const { return {code_->header.sh_addr, code_->bytes}; }

    /// Compilers load the arguments of `__assert_fail(expression, file, line, function)` back to back.
    bool are_close(std::uint64_t first, std::uint64_t second) const {
        return second - first <= machine_.argument_distance();
    }

    void add(std::uint64_t site, std::uint64_t target, bool first_argument) {
        if (target - code_->header.sh_addr < code_->bytes.size()) return add_code(site, target);
        if (constants_ == nullptr || target - constants_->header.sh_addr >= constants_->bytes.size()) return;
        const base::Bytes rest = constants_->bytes.subspan(target - constants_->header.sh_addr);
        const std::string_view text = string_at(rest.first(std::min(rest.size(), longest_text + 1)), 0);
        if (is_source_file(text)) return mark_reported(site);
        if (const std::string_view file = fortran_file_in(text); !file.empty())
            return references_.push_back({site, target, Referent::fortran_file, file});
        if (!is_identifier(text)) return;

        const bool array = is_laid_out_as_array(target, text, rest);
        if (!array && first_argument) return;  // `assert` passes its expression first, not a function's name.
        const Referent other = are_close(last_file_site_, site) ? Referent::reported : Referent::literal;
        references_.push_back({site, target, array ? Referent::array : other, text});
    }

    void add_code(std::uint64_t site, std::uint64_t target) {
        const auto destination = machine_.destination_of(code(), site);
        references_.push_back(
            {site, target, destination ? Referent::stored : Referent::code, {}, destination.value_or(Destination{})});
    }

    void mark_reported(std::uint64_t file_site) {
        last_file_site_ = file_site;
        if (references_.empty()) return;
        Reference& last = references_.back();
        if (last.referent == Referent::literal && are_close(last.site, file_site)) last.referent = Referent::reported;
    }

    const arch::Machine& machine_;
    const Section* code_;
    const Section* constants_;
    std::uint64_t last_file_site_ = 0;
    std::vector<Reference> references_;
};

/// Fortran's other constants have no NUL, so one that lies right before a file's name seems to be a longer name. Of the
/// names that end at one place, only the shortest is true.
void drop_run_on_files(std::vector<Reference>& references) {
    const auto end_of = [](const Reference& one) { return one.identifier.data() + one.identifier.size(); };
    std::map<const char*, std::size_t> shortest;
    for (const Reference& one : references) {
        if (one.referent != Referent::fortran_file) continue;
        std::size_t& size = shortest.try_emplace(end_of(one), SIZE_MAX).first->second;
        size = std::min(size, one.identifier.size());
    }
    std::erase_if(references, [&](const Reference& one) {
        return one.referent == Referent::fortran_file && one.identifier.size() != shortest.at(end_of(one));
    });
}

void add_jumps_of_exports(const Image& image, std::vector<Reference>& references) {
    for (const Symbol& symbol : image.symbols(SHT_DYNSYM)) {
        if (symbol.type != STT_FUNC) continue;
        const auto target = image.machine().only_jump({symbol.address, image.bytes_at(symbol.address)}, symbol.size);
        if (target) references.push_back({symbol.address, *target, Referent::jump, {}});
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
    drop_run_on_files(references);
    add_jumps_of_exports(image, references);
    const std::uint64_t entry = image.header().e_entry;
    if (const auto main = entry != 0 ? image.machine().main_of({entry, image.bytes_at(entry)}) : std::nullopt)
        references.push_back({entry, *main, Referent::main, {}});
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
