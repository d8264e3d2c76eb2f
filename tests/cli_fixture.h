// Runs the real `heddle` binary as a user would.

#pragma once

#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/npy.h"
#include "base/tensor.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace heddle {

namespace fs = std::filesystem;

// Has a symbolic dimension, and two outputs of different types.
inline constexpr std::string_view kSquares = R"(
func @main(%x: f32[n,2]) {
  %y = mul(%x, %x)
  %i = cast(%y, to = i64)
  return %y as "squares", %i
})";

struct Outcome {
  int status = 0;  // Of the shell, which adds 128 to the signal that ends a command.
  std::string out;
  std::string err;
};

inline Tensor Floats(std::vector<int64_t> shape, const std::vector<double>& values) {
  return Tensor::FromFloats(DType::kF32, std::move(shape), values);
}

inline Tensor Ints(std::vector<int64_t> shape, const std::vector<int64_t>& values) {
  return Tensor::FromInts(DType::kI64, std::move(shape), values);
}

// Gives each test a working directory and an installation of its own, to damage as it likes.
class CliTest : public testing::Test {
 protected:
  void SetUp() override {
    fs::remove_all(root_);
    fs::create_directories(root_ / "install/heddle_plugins");
    // They find their neighbours by their own real paths, so these must be copies.
    fs::copy("heddle_linked", root_ / "install/heddle");
    for (const char* file :
         {"libheddle_compiler.so", "libheddle_core.so", "libheddle_runtime.so"}) {
      fs::copy(file, root_ / "install");
    }
    for (const fs::path& plugin : fs::directory_iterator("heddle_plugins")) {
      fs::create_symlink(fs::absolute(plugin), root_ / "install" / plugin);
    }
    fs::copy("examples/digits", root_ / "digits", fs::copy_options::recursive);
    Write("squares.hir", kSquares);
    Save("x.npy", Floats({1, 2}, {1.5, -3}));
  }

  fs::path Path(std::string_view name) const { return root_ / name; }

  std::string Read(std::string_view name) const {
    return (std::ostringstream() << std::ifstream(Path(name)).rdbuf()).str();
  }

  void Write(std::string_view name, std::string_view contents) const {
    fs::create_directories(Path(name).parent_path());
    std::ofstream(Path(name)) << contents;
  }

  void Save(std::string_view name, const Tensor& tensor) const {
    fs::create_directories(Path(name).parent_path());
    ASSERT_EQ(WriteNpy(tensor, Path(name)), absl::OkStatus());
  }

  Tensor Load(std::string_view name) const { return ReadNpy(Path(name)).value(); }

  // `prefix` is for the shell: variables, or commands that end in a semicolon.
  Outcome Heddle(std::string_view args, std::string_view prefix = "") const {
    const std::string command = absl::StrCat("cd '", root_.string(), "' && ", prefix,
                                             " install/heddle ", args, " >.out 2>.err; exit $?");
    const int status = std::system(command.c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, Read(".out"), Read(".err")};
  }

  // Returns the standard output of a command that must succeed without a message.
  std::string Succeed(std::string_view args, std::string_view prefix = "") const {
    const Outcome outcome = Heddle(args, prefix);
    EXPECT_EQ(outcome.status, 0) << args;
    EXPECT_THAT(outcome.err, testing::IsEmpty()) << args;
    return outcome.out;
  }

  // Expects a message that has all of `causes`, exit status 1, and no trace of "out".
  void ExpectFailure(std::string_view args, std::initializer_list<const char*> causes,
                     std::string_view prefix = "") const {
    SCOPED_TRACE(args);
    const Outcome outcome = Heddle(args, prefix);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.out, testing::IsEmpty());
    for (const char* cause : causes) EXPECT_THAT(outcome.err, testing::HasSubstr(cause));
    for (const fs::path& entry : fs::directory_iterator(root_)) {
      EXPECT_THAT(entry.filename().string(), testing::Not(testing::StartsWith("out")));
    }
  }

  const fs::path root_ = fs::path(testing::TempDir()) / "cli";
};

}  // namespace heddle
