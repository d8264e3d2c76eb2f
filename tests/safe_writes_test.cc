// The command loses nothing of the user's when it writes, and shows it to nobody new.

#include "tests/cli_fixture.h"

namespace heddle {
namespace {

using ::testing::UnorderedElementsAre;

class SafeWritesTest : public CliTest {
 protected:
  std::vector<std::string> List(std::string_view folder) const {
    std::vector<std::string> names;
    for (const fs::path& file : fs::directory_iterator(Path(folder)))
      names.push_back(file.filename());
    return names;
  }
};

TEST_F(SafeWritesTest, NoOutputReplacesAFileThatWasRead) {
  const std::string model = Read("digits/model.onnx");
  fs::create_symlink("digits/model.onnx", Path("link"));
  for (const char* command :
       {"compile digits -o digits/model.onnx", "compile digits -o link",
        "compile link -o digits/../digits/model.onnx", "explain digits --html digits/model.onnx"}) {
    ExpectFailure(command, {"would replace the model"});
  }
  EXPECT_EQ(Read("digits/model.onnx"), model);

  Save("run/output_0.npy", Floats({1, 2}, {2, 3}));
  ExpectFailure("run squares.hir --input x=run/output_0.npy --output-dir run",
                {"output_0.npy", "an input"});
  EXPECT_TRUE(Load("run/output_0.npy") == Floats({1, 2}, {2, 3}));
}

TEST_F(SafeWritesTest, APrivateFileStaysPrivate) {
  constexpr fs::perms kPrivate = fs::perms::owner_read | fs::perms::owner_write;
  const std::pair<const char*, const char*> cases[] = {
      {"a.heddle", "compile squares.hir -o a.heddle"},
      {"a.html", "explain squares.hir --html a.html"},
      {"run/output_1.npy", "run squares.hir --input x=x.npy --output-dir run"},
  };
  for (const auto& [file, command] : cases) {
    Write(file, "old");
    fs::permissions(Path(file), kPrivate);
    Succeed(command, "umask 022;");
    EXPECT_NE(Read(file), "old") << command;
    EXPECT_EQ(fs::status(Path(file)).permissions(), kPrivate) << command;
  }
}

TEST_F(SafeWritesTest, AFolderHoldsTheOutputsOfOneRun) {
  for (const char* file : {"output_1.pb", "output_2.npy", "output_02.npy", "notes.txt"}) {
    Write(absl::StrCat("run/", file), "old");
  }
  Succeed("run squares.hir --input x=x.npy --output-dir run");
  EXPECT_THAT(List("run"),
              UnorderedElementsAre("output_0.npy", "output_1.npy", "output_02.npy", "notes.txt"));
}

TEST_F(SafeWritesTest, ExpectedOutputsAreNotTakenForStaleOnes) {
  const std::vector<std::string> before = List("digits/test_data_set_0");
  ExpectFailure("run digits --input image=digits/seven.npy --output-dir digits/test_data_set_0",
                {"expected output"});
  EXPECT_THAT(List("digits/test_data_set_0"), testing::UnorderedElementsAreArray(before));
}

}  // namespace
}  // namespace heddle
