#include "output/folded.hpp"

#include <rapidcheck.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <cstdio>
#include <fstream>

namespace folded_test {

using namespace mpisample;
using namespace mpisample::output;

/// Random bytes alone would seldom end in a space and a number.
rc::Gen<std::string> awkward_names() {
    const auto piece =
        rc::gen::oneOf(rc::gen::container<std::string>(2, rc::gen::arbitrary<char>()),
                       rc::gen::element<std::string>(" ", "7", "1.", ";", "\n", "\r", "\t", std::string(1, '\0'),
                                                     "\xc2\x85", "\xc2\xa0", "\xe2\x80\xa8", "\xd9\xa3", "\xed\xa0\x80",
                                                     "\xc0\xaf", "\xc3\xa9", "f", "#"));
    return rc::gen::map(rc::gen::resize(6, rc::gen::container<std::vector<std::string>>(piece)),
                        [](const auto& pieces) {
                            std::string name;
                            for (const std::string& one : pieces) name += one;
                            return name;
                        });
}

/// How flamegraph.pl splits a line, both as the versions that read bytes do and as those that read UTF-8.
constexpr const char* flamegraph_reading = R"perl(
    use Encode;
    while (my $bytes = <>) {
        chomp $bytes;
        for ($bytes, decode("UTF-8", my $copy = $bytes, Encode::FB_CROAK)) {
            my ($stack, $count) = /^(.*)\s+?(\d+(?:\.\d*)?)$/ or die "no count: $bytes";
            die "two counts: $bytes" if $stack =~ /^(.*)\s+?(\d+(?:\.\d*)?)$/;
            die "misread: $bytes" if $count != 5 or 2 != scalar(my @frames = split ";", $stack);
        }
    })perl";

TEST_CASE("any bytes in a name give a line that flamegraph.pl reads as one stack with one count") {
    const std::string path = "/tmp/mpisample-folded-" + std::to_string(getpid());
    std::ofstream lines(path);
    CHECK(rc::check([&] {
        for (const std::string& bytes : *rc::gen::container<std::vector<std::string>>(50, awkward_names())) {
            const std::string name = folded_name(bytes);
            RC_ASSERT(folded_name(name) == name);
            RC_ASSERT(name.find_first_of("\r\n") == std::string::npos);
            lines << "program;" << name << " 5\n";
        }
    }));
    lines.close();
    CHECK(std::system(("perl -e '" + std::string(flamegraph_reading) + "' " + path).c_str()) == 0);
    std::remove(path.c_str());
}

TEST_CASE("ordinary names stay as they are, and awkward ones stay readable") {
    for (const char* name : {"grid::smooth(double, int) const", "f<3, 4>", "name? (libfoo.so.1+0x1230)", "my größe"}) {
        CHECK(folded_name(name) == name);
    }
    CHECK(folded_name("a;b") == "a:b");
    CHECK(folded_name("step 12 ") == "step_12");
    CHECK(folded_name("a\n\xff") == "a\\x0a\\xff");
    CHECK(folded_name("") == "[unnamed]");
}

TEST_CASE("the mark of an inlined frame comes after its line") {
    model::Frame frame;
    frame.name = "f";
    frame.inlined = true;
    frame.file = "/src/grid.c";
    frame.line = 12;
    CHECK(folded_name(frame) == "f (grid.c:12)_[i]");
}

TEST_CASE("labels are spelled as perf spells them") {
    model::Frame frame;
    frame.name = "py::Mesh.order:mesh.py";
    frame.kind = model::FrameKind::python;
    frame.line = 12;
    CHECK(folded_name(frame) == "py::Mesh.order:mesh.py:12");
    frame.name = "jit";
    frame.kind = model::FrameKind::generated;
    CHECK(folded_name(frame) == "jit_[j]");
}

}  // namespace folded_test
