#include <catch2/catch.hpp>

#include "base/byte_reader.hpp"
#include "base/error.hpp"
#include "base/rank_list.hpp"
#include "base/text.hpp"

using namespace mpisample::base;

TEST_CASE("a rank list holds single ranks, ranges and strides") {
    const auto list = RankList::parse("9, 4-7,64-1023:64");
    for (const unsigned rank : {4, 7, 9, 64, 960}) CHECK(list.contains(rank));
    for (const unsigned rank : {0, 8, 65, 1023, 1024}) CHECK_FALSE(list.contains(rank));
    CHECK(list.lowest() == 4);
    CHECK(RankList().contains(123456));
}

TEST_CASE("a wrong rank list is refused") {
    for (const char* text : {"", "a", "1,", "3-1", "-1", "1-2-3", "0-8:0", "4:2", "99999999999"}) {
        CHECK_THROWS_AS(RankList::parse(text), UsageError);
    }
}

TEST_CASE("times and sizes take units") {
    CHECK(parse_duration("1.5", "-x") == 1'500'000'000);
    CHECK(parse_duration("20 ms", "-x") == 20'000'000);
    CHECK(parse_size("1.5MiB", "-x") == 1536 * 1024);
    CHECK(parse_size("64k", "-x") == 65536);
    for (const char* text : {"", "-1", "nan", "inf", "1,5", "1e30", "3 apples"}) {
        CHECK_THROWS_AS(parse_duration(text, "-x"), UsageError);
        CHECK_THROWS_AS(parse_size(text, "-x"), UsageError);
    }
}

TEST_CASE("the byte reader decodes LEB128 and stops at the end") {
    const std::vector<std::uint8_t> bytes{0xb9, 0x64, 0x80, 0x7f, 0x80};
    ByteReader reader(bytes);
    CHECK(reader.uleb128() == 12857);
    CHECK(reader.sleb128() == -128);
    CHECK(reader.ok());
    CHECK(reader.uleb128() == 0);
    CHECK_FALSE(reader.ok());
}
