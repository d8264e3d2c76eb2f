#include "runtime/program_file.h"

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "runtime/checksum.h"
#include "runtime/file.h"
#include "runtime/program_codec.h"
#include "runtime/verify_program.h"

namespace heddle::runtime {
namespace {

constexpr std::string_view kMagic = "\x89HEDDLE\n";
constexpr uint32_t kVersion = 1;  // The one that is written. All from 1 to this are read.

// The file is this header, the encoded program and the constants, each padded to a cache line.
// Every version starts with the magic and the version.
struct Header {
  std::array<char, kMagic.size()> magic;
  uint32_t version;
  uint32_t program_checksum;
  uint64_t program_bytes;
  uint64_t weights_bytes;
  uint32_t weights_checksum;
  std::array<char, 24> reserved;  // Zeros.
  uint32_t header_checksum;       // Of the fields above.

  std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof(*this)}; }
  uint32_t Checksum() const { return Crc32c(bytes().substr(0, offsetof(Header, header_checksum))); }
};
static_assert(sizeof(Header) == kCacheLineBytes);

std::string_view PaddingAfter(int64_t bytes) {
  static constexpr std::array<char, kCacheLineBytes> kZeros = {};
  return {kZeros.data(), static_cast<size_t>(RoundUpToCacheLine(bytes) - bytes)};
}

absl::Status Damaged(std::string_view cause) {
  return absl::DataLossError(absl::StrCat("the compiled file is damaged: ", cause,
                                          ". Copy it again, or compile the model again."));
}

absl::Status Truncated(uint64_t needed, uint64_t found) {
  return absl::DataLossError(absl::StrCat("the compiled file is truncated: it has ", found,
                                          " bytes but needs ", needed,
                                          ". Copy it again, or compile the model again."));
}

// Returns a header whose sections exactly fill `contents`.
absl::StatusOr<Header> ReadHeader(std::string_view contents) {
  if (!IsProgram(contents)) {
    return absl::InvalidArgumentError("not a compiled Heddle file. Make one with heddle compile.");
  }
  Header header;
  if (contents.size() < sizeof(header)) return Truncated(sizeof(header), contents.size());
  std::memcpy(&header, contents.data(), sizeof(header));

  if (header.version > kVersion) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the compiled file has format version ", header.version, ", but this Heddle reads up to ",
        kVersion, ". Compile the model again, or upgrade."));
  }
  if (header.header_checksum != header.Checksum()) return Damaged("its header fails its checksum");
  if (header.version == 0) return Damaged("its header gives no version");

  uint64_t needed = sizeof(header);
  if (header.program_bytes % kCacheLineBytes != 0 ||
      __builtin_add_overflow(needed, header.program_bytes, &needed) ||
      __builtin_add_overflow(needed, header.weights_bytes, &needed)) {
    return Damaged("its header gives impossible sizes");
  }
  if (contents.size() < needed) return Truncated(needed, contents.size());
  if (contents.size() > needed) return Damaged("it has extra bytes at its end");
  return header;
}

}  // namespace

absl::StatusOr<Program> ReadProgram(const MappedFile& file) {
  ABSL_ASSIGN_OR_RETURN(const Header header, ReadHeader(file.view()));
  const std::string_view encoded = file.view().substr(sizeof(header), header.program_bytes);
  int64_t offset = sizeof(header) + header.program_bytes;
  if (Crc32c(encoded) != header.program_checksum) return Damaged("its code fails its checksum");
  uint32_t checksum = 0;
  file.Scan(offset, [&](std::string_view piece) { checksum = Crc32c(piece, checksum); });
  if (checksum != header.weights_checksum) return Damaged("its weights fail their checksum");

  std::optional<Program> program = DecodeProgram(encoded);
  if (!program) return Damaged("its program cannot be decoded");
  for (Constant& constant : program->constants) {
    if (constant.bytes < 0 || constant.bytes > file.size - offset) {
      return Damaged("a weight lies outside it");
    }
    constant.storage = file.At(offset);
    offset += RoundUpToCacheLine(constant.bytes);
  }
  ABSL_RETURN_IF_ERROR(VerifyProgram(*program));
  return *std::move(program);
}

absl::Status WriteProgram(const Program& program, absl::FunctionRef<absl::Status(Pieces)> write) {
  for (const Kernel& kernel : program.kernels) {
    if (!kernel.interpreted) continue;
    return absl::FailedPreconditionError(
        "cannot save a program that has interpreted kernels. Compile it for a target that "
        "generates code, such as llvm.");
  }
  ABSL_RETURN_IF_ERROR(VerifyProgram(program));

  std::string encoded = EncodeProgram(program);
  encoded += PaddingAfter(std::ssize(encoded));
  Header header = {
      .version = kVersion, .program_checksum = Crc32c(encoded), .program_bytes = encoded.size()};
  kMagic.copy(header.magic.data(), kMagic.size());

  std::vector<std::string_view> pieces = {header.bytes(), encoded};
  for (const auto& [storage, bytes] : program.constants) {
    const std::string_view contents(reinterpret_cast<const char*>(storage.get()), bytes);
    for (std::string_view piece : {contents, PaddingAfter(bytes)}) {
      header.weights_bytes += piece.size();
      header.weights_checksum = Crc32c(piece, header.weights_checksum);
      pieces.push_back(piece);
    }
  }
  header.header_checksum = header.Checksum();
  return write(pieces);
}

absl::Status SaveProgram(const Program& program, const std::string& path) {
  return WriteProgram(program, [&](Pieces pieces) { return WriteFileAtomically(path, pieces); });
}

absl::StatusOr<Program> LoadProgram(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const MappedFile file, MapFile(path));
  ABSL_ASSIGN_OR_RETURN(Program program, ReadProgram(file), _.SetPrepend() << path << ": ");
  return program;
}

bool IsProgram(std::string_view contents) {
  return kMagic.starts_with(contents.substr(0, kMagic.size()));
}

}  // namespace heddle::runtime
