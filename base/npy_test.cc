#include "base/npy.h"

#include <string>
#include <string_view>

#include "base/limits.h"
#include "base/test_files.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace heddle {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using namespace std::string_literals;

std::string Header(const std::string& descr, const std::string& shape,
                   const std::string& fortran_order = "False") {
  return "{'descr': " + descr + ", 'fortran_order': " + fortran_order + ", 'shape': " + shape +
         ", }";
}

std::string File(const std::string& header, const std::string& elements, char version = 1) {
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + header + elements;
}

absl::StatusOr<Tensor> Read(std::string_view contents) {
  return ReadNpy(WriteTestFile("array.npy", contents));
}

std::string Error(std::string_view contents) {
  return std::string(Read(contents).status().message());
}

TEST(NpyTest, WritesWhatNumPyWrites) {
  const std::string path = TestPath("out.npy");
  ASSERT_TRUE(WriteNpy(Tensor::FromInts(DType::kI16, {2}, {{1, -2}}), path).ok());
  std::string header = Header("'<i2'", "(2,)");
  header.resize(117, ' ');
  EXPECT_EQ(ReadTestFile(path), File(header + "\n", "\1\0\xfe\xff"s));
}

TEST(NpyTest, EveryTypeRoundTrips) {
  const std::string path = TestPath("out.npy");
  for (int number = 0; const std::optional<DType> dtype = DTypeFromNumber(number); ++number) {
    if (dtype == DType::kString) continue;
    for (const auto& [shape, values] :
         std::vector<std::pair<std::vector<int64_t>, std::vector<int64_t>>>{
             {{}, {7}}, {{2, 0}, {}}, {{1, 3}, {0, 1, -100}}}) {
      const Tensor tensor = Tensor::FromInts(*dtype, shape, values);
      std::vector<double> held(values.size());
      for (int64_t i = 0; i < tensor.size(); ++i) held[i] = tensor.FloatAt(i);
      const DType saved = NpyType(*dtype);
      ASSERT_TRUE(WriteNpy(tensor, path).ok());
      EXPECT_TRUE(ReadNpy(path).value() ==
                  (saved == dtype ? tensor : Tensor::FromFloats(saved, shape, held)))
          << Name(*dtype);
    }
  }
}

std::vector<std::string> ReadTexts(std::string_view contents) {
  StringTable strings;
  const Tensor tensor = ReadNpy(WriteTestFile("texts.npy", contents), &strings).value();
  std::vector<std::string> texts;
  for (int64_t i = 0; i < tensor.size(); ++i) texts.emplace_back(*strings.Find(tensor.IntAt(i)));
  return texts;
}

TEST(NpyTest, ReadsTextsAndBytes) {
  EXPECT_THAT(ReadTexts(File(Header("'>U2'", "(2,)"), "\0\0\0\xe9\0\1\xf6\0\0\0\0z\0\0\0\0"s)),
              ElementsAre("é😀", "z"));
  EXPECT_THAT(ReadTexts(File(Header("'|S2'", "(2, 2)", "True"), "a\0\0\0\0b\xffz"s)),
              ElementsAre("a", "\0b"s, "", "\xffz"));
  StringTable strings;
  const std::string beyond_unicode = File(Header("'<U1'", "()"), "\0\0\x11\0"s);
  EXPECT_THAT(ReadNpy(WriteTestFile("texts.npy", beyond_unicode), &strings).status().message(),
              HasSubstr("element 0 is not Unicode"));
}

TEST(NpyTest, TextsRoundTrip) {
  const std::string path = TestPath("out.npy");
  StringTable strings;
  const auto write = [&](std::string_view a, std::string_view b) {
    return WriteNpy(Tensor::FromInts(DType::kString, {2}, {{strings.Add(a), strings.Add(b)}}), path,
                    &strings);
  };
  ASSERT_TRUE(write("", "naïve 😀").ok());
  EXPECT_THAT(ReadTestFile(path), HasSubstr("'<U7'"));
  EXPECT_THAT(ReadTexts(ReadTestFile(path)), ElementsAre("", "naïve 😀"));
  EXPECT_THAT(write("a", "\xc3").message(), HasSubstr("element 1 is not UTF-8"));
}

TEST(NpyTest, ReadsEveryVersionInBigEndianOrder) {
  for (char version : {1, 2, 3}) {
    EXPECT_TRUE(Read(File(Header("'>f4'", "(1L,)"), "\x3f\xc0\0\0"s, version)).value() ==
                Tensor::FromFloats(DType::kF32, {1}, {{1.5}}));
  }
}

TEST(NpyTest, ReadsFortranOrder) {
  const std::string file =
      File(Header("'|u1'", "(2, 3, 2)", "True"), "\0\6\2\10\4\12\1\7\3\11\5\13"s);
  EXPECT_TRUE(Read(file).value() ==
              Tensor::FromInts(DType::kU8, {2, 3, 2}, {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}}));
}

TEST(NpyTest, AnyNonzeroBoolIsOne) {
  EXPECT_EQ(Read(File(Header("'|b1'", "()"), "\xff"))->IntAt(0), 1);
}

TEST(NpyTest, ReportsTruncationAnywhere) {
  const std::string file = File(Header("'<i2'", "(2,)"), "abcd");
  for (size_t length = 1; length < file.size(); ++length) {
    EXPECT_THAT(Error(file.substr(0, length)), HasSubstr("array.npy: the file is truncated"));
  }
}

TEST(NpyTest, NamesWhatItCannotRead) {
  EXPECT_THAT(Error("1,2,3\n"), HasSubstr("not a .npy file"));
  EXPECT_THAT(Error("PK\3\4"), HasSubstr(".npz archive"));
  EXPECT_THAT(Error(File(Header("'|O'", "()"), "")), HasSubstr("Python objects"));
  EXPECT_THAT(Error(File(Header("'<U3'", "()"), "")), HasSubstr("strings"));
  EXPECT_THAT(Error(File(Header("[('a', '<f4')]", "()"), "")), HasSubstr("records"));
  EXPECT_THAT(Error(File(Header("'<f4'", "(x,)"), "")), HasSubstr("no valid 'shape'"));
  EXPECT_THAT(Error(File(Header("'<f4'", "(-1,)"), "")), HasSubstr("negative dimension"));
  EXPECT_THAT(Error(File("{}", "")), HasSubstr("no valid 'descr'"));
  EXPECT_THAT(Error(File("{}", "", 4)), HasSubstr("version 4"));
}

TEST(NpyTest, RefusesAShapeThatCostsTheFileNothing) {
  EXPECT_THAT(Error(File(Header("'<U0'", "(1000000000,)"), "")), HasSubstr("no valid 'descr'"));
  std::string ones;
  for (int i = 0; i < kMaxRank; ++i) ones += "1,";
  EXPECT_EQ(Error(File(Header("'|u1'", "(" + ones + ")"), "x")), "");
  EXPECT_THAT(Error(File(Header("'|u1'", "(" + ones + "1)"), "x")),
              HasSubstr("than 64 dimensions"));
}

}  // namespace
}  // namespace heddle
