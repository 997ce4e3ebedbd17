#include "support/digest.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <cerrno>
#include <fstream>
#include <memory>

#include "absl/strings/escaping.h"

namespace assay {

std::string sha256(std::string_view bytes) {
  unsigned char digest[SHA256_DIGEST_LENGTH];
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest);
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest), sizeof(digest)});
}

absl::StatusOr<std::string> sha256_of_file(const std::filesystem::path& path) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!state || EVP_DigestInit(state.get(), EVP_sha256()) != 1) return absl::InternalError("SHA-256 is not available");
  std::ifstream file(path, std::ios::binary);
  std::string piece(1 << 16, '\0');
  while (file.read(piece.data(), std::ssize(piece)).gcount() > 0)
    EVP_DigestUpdate(state.get(), piece.data(), file.gcount());
  if (!file.eof()) return absl::ErrnoToStatus(errno, path.string() + ": cannot read");
  piece.resize(SHA256_DIGEST_LENGTH);
  EVP_DigestFinal(state.get(), reinterpret_cast<unsigned char*>(piece.data()), nullptr);
  return absl::BytesToHexString(piece);
}

}  // namespace assay
