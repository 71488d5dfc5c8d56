#include "src/support/scratch.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "src/support/message.hpp"

namespace raysum::detail {
namespace {

// Returns a descriptor, which the caller must close.
int nameless_file(const std::string& folder) {
  std::string path = folder + "/raysum-XXXXXX";
  const int file = mkostemp(path.data(), O_CLOEXEC);
  if (file < 0) {
    const std::string reason = std::generic_category().message(errno);
    refuse_argument("scratch", "is \"", folder, "\", but must be a folder in which files can be made: ", reason, ".");
  }
  unlink(path.c_str());
  return file;
}

}  // namespace

void check_scratch(const std::string& folder) { close(nameless_file(folder)); }

ScratchArray::ScratchArray(const std::string& folder, Index count) : memory_(nullptr, {count * sizeof(float)}) {
  const std::size_t bytes = memory_.get_deleter().bytes;
  const int file = nameless_file(folder);
  int failure = posix_fallocate(file, 0, static_cast<off_t>(bytes));
  if (failure == 0) {
    void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED) failure = errno;
    if (memory != MAP_FAILED) memory_.reset(static_cast<float*>(memory));
  }
  close(file);
  if (failure == 0) return;
  throw Error(ErrorKind::out_of_memory, text("scratch, \"", folder, "\", cannot take another work array of ", bytes,
                                             " bytes: ", std::generic_category().message(failure), "."));
}

void ScratchArray::Unmap::operator()(float* memory) const { munmap(memory, bytes); }

}  // namespace raysum::detail
