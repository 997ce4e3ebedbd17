#include "support/digest.h"

// OpenSSL's newer interface starts its providers, which takes longer than a run of a small model.
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>

#include <cerrno>
#include <fstream>

#include "absl/strings/escaping.h"

namespace assay {

namespace {

std::string finish(SHA256_CTX& state) {
  unsigned char digest[SHA256_DIGEST_LENGTH];
  SHA256_Final(digest, &state);
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest), sizeof(digest)});
}

}  // namespace

std::string sha256(std::string_view bytes) {
  SHA256_CTX state;
  SHA256_Init(&state);
  SHA256_Update(&state, bytes.data(), bytes.size());
  return finish(state);
}

absl::StatusOr<std::string> sha256_of_file(const std::filesystem::path& path) {
  SHA256_CTX state;
  SHA256_Init(&state);
  std::ifstream file(path, std::ios::binary);
  std::string piece(1 << 16, '\0');
  while (file.read(piece.data(), std::ssize(piece)).gcount() > 0) SHA256_Update(&state, piece.data(), file.gcount());
  if (!file.eof()) return absl::ErrnoToStatus(errno, path.string() + ": cannot read");
  return finish(state);
}

}  // namespace assay
