#include "base/unicode.hpp"

#include <catch2/catch.hpp>

using namespace mpisample::base;
using namespace std::string_literals;

TEST_CASE("text is measured in columns and cut between characters") {
    CHECK(column_width("ab") == 2);
    CHECK(column_width("\u6d77\u6d0b") == 4);
    CHECK(column_width("e\u0301") == 1);
    CHECK(first_bytes("a\u6d77b", 3) == "a");
    CHECK(first_bytes("a\u6d77b", 4) == "a\u6d77");
    for (const char* wrong : {"", "\x80", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe6\xb5"}) {
        CHECK(first_character(wrong).size == 0);
    }
}

TEST_CASE("a byte-order mark tells a file's encoding") {
    for (const std::string& bytes : {"x"s, "\ufeffx"s, "\xff\xfex\0"s, "\xfe\xff\0x"s}) {
        CHECK(decode_text_file(bytes).value_or("") == "x");
    }
    CHECK_FALSE(decode_text_file("\xff\xfex").has_value());
}
