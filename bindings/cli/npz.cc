// An archive is its members, each after a header of its own; a directory of them; and a record that
// says where the directory is. PKWARE's APPNOTE.TXT gives the offsets of their fields.

#include "bindings/cli/npz.h"

#include <zlib.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/invalid.h"
#include "base/npy.h"

namespace heddle::cli {
namespace {

constexpr std::string_view kEntry = "PK\1\2";
constexpr std::string_view kEnd = "PK\5\6";
constexpr std::string_view kWideEndLocator = "PK\6\7";
constexpr size_t kEntrySize = 46;
constexpr size_t kHeaderSize = 30;
constexpr size_t kLocatorSize = 20;

// A field of 32 bits that has this value stands for one of 64, in the extra field with this tag.
constexpr uint64_t kWide = UINT32_MAX;
constexpr uint16_t kWideTag = 1;

constexpr uint16_t kStored = 0;

struct Member {
  std::string name;
  uint16_t method = kStored;
  uint32_t checksum = 0;
  uint64_t size = 0;
  std::string_view packed;
};

absl::Status Damaged() {
  return absl::DataLossError("the file is damaged, or is no archive from numpy.savez");
}

// What lies past the end is empty, or zero. A checksum catches whatever that leads to.
std::string_view From(std::string_view bytes, uint64_t offset) {
  return bytes.substr(std::min(offset, bytes.size()));
}

template <typename T>
T Field(std::string_view bytes, uint64_t offset) {
  T value = 0;
  From(bytes, offset).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

Member ReadEntry(std::string_view archive, std::string_view entry) {
  const std::string_view name = From(entry, kEntrySize).substr(0, Field<uint16_t>(entry, 28));
  std::string_view extra =
      From(entry, kEntrySize + name.size()).substr(0, Field<uint16_t>(entry, 30));
  while (!extra.empty() && Field<uint16_t>(extra, 0) != kWideTag)
    extra = From(extra, 4 + Field<uint16_t>(extra, 2));
  auto widen = [&, next = 4](uint64_t value) mutable {
    return value == kWide ? Field<uint64_t>(extra, std::exchange(next, next + 8)) : value;
  };
  const uint64_t size = widen(Field<uint32_t>(entry, 24));
  const uint64_t packed_size = widen(Field<uint32_t>(entry, 20));
  const std::string_view header = From(archive, widen(Field<uint32_t>(entry, 42)));
  const size_t start = kHeaderSize + Field<uint16_t>(header, 26) + Field<uint16_t>(header, 28);
  return {.name = std::string(absl::StripSuffix(name, ".npy")),
          .method = Field<uint16_t>(entry, 10),
          .checksum = Field<uint32_t>(entry, 16),
          .size = size,
          .packed = From(header, start).substr(0, packed_size)};
}

absl::StatusOr<std::vector<Member>> ReadDirectory(std::string_view archive) {
  const size_t end = archive.rfind(kEnd);
  if (end == std::string_view::npos) return Damaged();
  uint64_t count = Field<uint16_t>(archive, end + 10);
  uint64_t start = Field<uint32_t>(archive, end + 16);
  if (const std::string_view locator = From(archive, end - kLocatorSize);
      locator.starts_with(kWideEndLocator)) {
    const std::string_view wide_end = From(archive, Field<uint64_t>(locator, 8));
    count = Field<uint64_t>(wide_end, 32);
    start = Field<uint64_t>(wide_end, 48);
  }
  std::vector<Member> members;
  for (std::string_view entry = From(archive, start); members.size() < count;) {
    if (!entry.starts_with(kEntry)) return Damaged();
    members.push_back(ReadEntry(archive, entry));
    entry = From(entry, kEntrySize + Field<uint16_t>(entry, 28) + Field<uint16_t>(entry, 30) +
                            Field<uint16_t>(entry, 32));
  }
  return members;
}

// It grows the result as it goes, since a damaged archive may claim any size.
std::string Inflate(std::string_view packed) {
  z_stream stream = {};
  std::string contents;
  for (int state = inflateInit2(&stream, -MAX_WBITS); state == Z_OK;) {
    Bytef chunk[1 << 16];
    const std::string_view rest = packed.substr(stream.total_in, UINT_MAX);
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(rest.data()));
    stream.avail_in = rest.size();
    stream.next_out = chunk;
    stream.avail_out = sizeof chunk;
    state = inflate(&stream, Z_NO_FLUSH);
    contents.append(chunk, stream.next_out);
  }
  inflateEnd(&stream);
  return contents;
}

absl::StatusOr<HostValue> Unpack(const Member& member) {
  const std::string inflated = member.method == Z_DEFLATED ? Inflate(member.packed) : "";
  const std::string_view contents = member.method == kStored ? member.packed : inflated;
  const auto* const bytes = reinterpret_cast<const Bytef*>(contents.data());
  if (contents.size() != member.size || crc32_z(0, bytes, contents.size()) != member.checksum)
    return Damaged();
  HostValue value;
  ABSL_ASSIGN_OR_RETURN(value.tensors.emplace_back(), ParseNpy(contents, &value.strings));
  return value;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ListNpz(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const MappedFile file, MapFile(path));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Member> members, ReadDirectory(file.view()),
                        _.SetPrepend() << path << ": ");
  std::vector<std::string> names;
  for (const Member& member : members) names.push_back(member.name);
  return names;
}

absl::StatusOr<HostValue> ReadNpz(const std::string& path, std::string_view array) {
  ABSL_ASSIGN_OR_RETURN(const MappedFile file, MapFile(path));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Member> members, ReadDirectory(file.view()),
                        _.SetPrepend() << path << ": ");
  const auto member = std::ranges::find(members, array, &Member::name);
  if (member == members.end()) {
    const auto name = [](std::string* out, const Member& m) { out->append(m.name); };
    return Invalid(path, ": there is no array \"", array,
                   "\". The arrays are: ", absl::StrJoin(members, ", ", name));
  }
  ABSL_ASSIGN_OR_RETURN(HostValue value, Unpack(*member),
                        _.SetPrepend() << path << ": array \"" << array << "\": ");
  return value;
}

}  // namespace heddle::cli
