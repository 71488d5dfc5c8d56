// Replacing a file in one step, for which MATLAB and Octave share no function.
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>

#include "matlab/gateway/commands.hpp"
#include "matlab/gateway/messages.hpp"

namespace raysum::matlab {
namespace {

namespace fs = std::filesystem;

std::error_code write_new(const fs::path& path, const std::string& text) {
  std::FILE* file = std::fopen(path.c_str(), "wx");
  if (file == nullptr) return {errno, std::generic_category()};
  const bool written = std::fputs(text.c_str(), file) >= 0 && std::fflush(file) == 0 && fsync(fileno(file)) == 0;
  const int cause = written ? 0 : errno;
  return {std::fclose(file) == 0 ? cause : errno, std::generic_category()};
}

}  // namespace

// A link is followed, and a file keeps its mode.
Results command::write_file(Arguments& arguments) {
  const Value path = arguments.next("path");
  const std::string text = arguments.next("text").text();
  std::error_code ignored;
  const fs::path target = fs::weakly_canonical(path.text(), ignored);
  const fs::file_status old = fs::status(target, ignored);
  if (!target.has_filename() || (fs::exists(old) && !fs::is_regular_file(old)))
    path.refuse("the name of a regular file, or of a new one");
  const fs::path draft = target.parent_path() / (".raysum-" + std::to_string(std::random_device()()) + ".tmp");
  std::error_code error = write_new(draft, text);
  if (!error && fs::exists(old)) fs::permissions(draft, old.permissions(), error);
  if (!error) fs::rename(draft, target, error);
  if (error) {
    fs::remove(draft, ignored);
    refuse("'" + path.text() + "' cannot be written: " + error.message() + ".");
  }
  return {};
}

}  // namespace raysum::matlab
