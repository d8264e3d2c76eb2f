#include "runtime/format/program_file.h"

#include <array>
#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "runtime/format/checksum.h"
#include "runtime/format/program_codec.h"
#include "runtime/format/verify_program.h"

namespace heddle::runtime {
namespace {

constexpr std::string_view kMagic = "\x89HEDDLE\n";

// The file is this header, the encoded programs and the constants, each padded to a cache line.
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

  if (header.version > kFormatVersion) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the compiled file has format version ", header.version, ", but this Heddle reads up to ",
        kFormatVersion, ". Compile the model again, or upgrade."));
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

absl::StatusOr<Programs> ReadPrograms(const MappedFile& file) {
  ABSL_ASSIGN_OR_RETURN(const Header header, ReadHeader(file.view()));
  const std::string_view encoded = file.view().substr(sizeof(header), header.program_bytes);
  const int64_t weights = sizeof(header) + header.program_bytes;
  if (Crc32c(encoded) != header.program_checksum) return Damaged("its code fails its checksum");
  uint32_t checksum = 0;
  file.Scan(weights, [&](std::string_view piece) { checksum = Crc32c(piece, checksum); });
  if (checksum != header.weights_checksum) return Damaged("its weights fail their checksum");

  std::optional<DecodedPrograms> decoded = DecodePrograms(encoded, header.version);
  if (!decoded) return Damaged("its program cannot be decoded");
  int64_t offset = 0;
  for (size_t next = 0; Program& program : decoded->programs) {
    for (Constant& constant : program.constants) {
      if (header.version >= 2)
        offset = next < decoded->offsets.size() ? decoded->offsets[next++] : -1;
      if (offset < 0 || offset % kCacheLineBytes != 0 || constant.bytes < 0 ||
          constant.bytes > file.size - weights - offset) {
        return Damaged("a weight lies outside it");
      }
      constant.storage = file.At(weights + offset);
      offset += RoundUpToCacheLine(constant.bytes);
    }
    ABSL_RETURN_IF_ERROR(VerifyProgram(program));
    if (!HaveOneSignature(program, decoded->programs.front())) {
      return Damaged("its programs differ in their inputs or outputs");
    }
  }
  return std::move(decoded->programs);
}

absl::Status WritePrograms(std::span<const Program> programs,
                           absl::FunctionRef<absl::Status(Pieces)> write) {
  Header header = {.version = kFormatVersion};
  kMagic.copy(header.magic.data(), kMagic.size());
  std::vector<std::string_view> pieces = {header.bytes(), "the programs"};
  std::vector<int64_t> offsets;
  std::map<std::pair<const std::byte*, int64_t>, int64_t> written;
  for (const Program& program : programs) {
    for (const Kernel& kernel : program.kernels) {
      if (!kernel.interpreted) continue;
      return absl::FailedPreconditionError(
          "cannot save a program that has interpreted kernels. Compile it for a target that "
          "generates code, such as llvm.");
    }
    ABSL_RETURN_IF_ERROR(VerifyProgram(program));
    for (const auto& [storage, bytes] : program.constants) {
      const auto [place, is_new] =
          written.try_emplace({storage.get(), bytes}, header.weights_bytes);
      offsets.push_back(place->second);
      if (!is_new) continue;
      const std::string_view contents(reinterpret_cast<const char*>(storage.get()), bytes);
      for (std::string_view piece : {contents, PaddingAfter(bytes)}) {
        header.weights_bytes += piece.size();
        header.weights_checksum = Crc32c(piece, header.weights_checksum);
        pieces.push_back(piece);
      }
    }
  }
  std::string encoded = EncodePrograms(programs, offsets);
  encoded += PaddingAfter(std::ssize(encoded));
  pieces[1] = encoded;
  header.program_bytes = encoded.size();
  header.program_checksum = Crc32c(encoded);
  header.header_checksum = header.Checksum();
  return write(pieces);
}

absl::Status SavePrograms(std::span<const Program> programs, const std::string& path) {
  return WritePrograms(programs, [&](Pieces pieces) { return WriteFileAtomically(path, pieces); });
}

absl::StatusOr<Programs> LoadPrograms(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const MappedFile file, ReadFile(path));
  ABSL_ASSIGN_OR_RETURN(Programs programs, ReadPrograms(file), _.SetPrepend() << path << ": ");
  return programs;
}

bool IsProgram(std::string_view contents) {
  return kMagic.starts_with(contents.substr(0, kMagic.size()));
}

}  // namespace heddle::runtime
