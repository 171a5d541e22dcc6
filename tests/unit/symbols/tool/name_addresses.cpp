// Usage: name_addresses FILE [--lines] [--no-inline] [--keep RUN] [--debug-dir DIR] < HEX-ADDRESSES
// Prints one line for each address, with the name, file and line of each of its frames between tabs.
// With --keep it names from what the recorder would keep in RUN, as if FILE were gone.

#include <iostream>

#include "base/text.hpp"
#include "elf/file.hpp"
#include "elf/identity.hpp"
#include "elf/keep.hpp"
#include "symbols/symbolizer.hpp"

using namespace mpisample;

int main(int argc, char** argv) {
    const std::vector<std::string> words(argv + 1, argv + argc);
    const auto file = words.empty() ? std::nullopt : elf::File::open(words[0]);
    const auto identity = file ? elf::identify(file->image.file()) : std::nullopt;
    if (!identity) return 2;
    base::Module module{base::ModuleKind::file, words[0], identity->build_id, identity->content_id};

    symbols::Options options;
    for (std::size_t i = 1; i < words.size(); ++i) {
        if (words[i] == "--lines") options.lines = true;
        if (words[i] == "--no-inline") options.inlines = false;
        if (words[i - 1] == "--debug-dir") options.debug_dirs.push_back(words[i]);
        if (words[i - 1] == "--keep") options.run_folders.push_back(words[i]);
    }

    std::ios::sync_with_stdio(false);
    std::vector<std::uint64_t> addresses;
    for (std::uint64_t address = 0; std::cin >> std::hex >> address;) addresses.push_back(address);
    for (const std::string& run : options.run_folders) {
        elf::Keeper keeper(run, 1, elf::default_keep_limit);
        keeper.keep_binary(module, file->image.file());
        const std::size_t half = addresses.size() / 2;
        keeper.keep_addresses(module, std::span(addresses).first(half));
        keeper.keep_addresses(module, std::span(addresses).subspan(half));
        module.path = run + "/gone/" + std::string(base::base_name(module.path));
    }
    const symbols::Resolution resolution = symbols::resolve(options, module, addresses);
    for (const std::string& warning : resolution.warnings) std::cerr << warning << '\n';
    for (const symbols::Chain& chain : resolution.chains)
        for (const symbols::Frame& frame : chain)
            std::cout << frame.name << '\t' << frame.file << '\t' << frame.line
                      << (&frame == &chain.back() ? '\n' : '\t');
}
