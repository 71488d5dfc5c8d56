#include "matlab/gateway/messages.hpp"

#include <algorithm>
#include <charconv>
#include <string_view>
#include <vector>

namespace raysum::matlab {
namespace {

// Calls `rewrite` on each run of `characters` between `before` and `after`, and puts its result in place of all three.
template <class Rewrite>
void rewrite_all(std::string& text, const std::string& before, const char* characters, const std::string& after,
                 Rewrite rewrite) {
  for (std::size_t at = text.find(before); at != std::string::npos; at = text.find(before, at + 1)) {
    const std::size_t first = at + before.size();
    const std::size_t end = std::min(text.find_first_not_of(characters, first), text.size());
    if (end == first || text.compare(end, after.size(), after) != 0) continue;
    text.replace(at, end + after.size() - at, rewrite(text.substr(first, end - first)));
  }
}

std::string unchanged(const std::string& item) { return item; }

std::string from_one(const std::string& index) {
  Index value = 0;
  const bool fits = std::from_chars(index.data(), index.data() + index.size(), value).ec == std::errc{};
  return fits ? std::to_string(static_cast<std::size_t>(value) + 1) : index;
}

// "1, 2, 3" becomes "3 2 1".
std::string reversed(const std::string& list, const char* separator, std::string (*each)(const std::string&)) {
  const std::size_t comma = list.find(", ");
  if (comma == std::string::npos) return each(list);
  return reversed(list.substr(comma + 2), separator, each) + separator + each(list.substr(0, comma));
}

}  // namespace

void refuse(const std::string& message) { throw Refusal(ErrorKind::invalid_argument, message); }

std::string size_text(const Shape& shape) {
  std::string text;
  for (const Index length : shape) text.insert(0, " " + std::to_string(length));
  return "[" + text.substr(text.empty() ? 0 : 1) + "]";
}

std::string translated(std::string message) {
  const char* digits = "0123456789";
  for (const std::string lead : {"shape ", "shape is ", "detector ", "detector is ", "detector, ", "factor is ",
                                 "_size is ", "of the volume, ", "of the projections, "}) {
    rewrite_all(message, lead + "(", "0123456789, .e+-", ")",
                [&](const std::string& list) { return lead + "[" + reversed(list, " ", unchanged) + "]"; });
  }
  for (const std::string first : {"nz, ", "ny, ", "rows, "}) {
    rewrite_all(message, "(" + first, "nxycols, ", ")",
                [&](const std::string& rest) { return "[" + reversed(first + rest, " ", unchanged) + "]"; });
  }
  rewrite_all(message, " at (", "0123456789, ", "), but",
              [](const std::string& list) { return " at (" + reversed(list, ", ", from_one) + "), but"; });
  for (const std::string lead : {"view ", "View "}) {
    rewrite_all(message, lead, digits, "", [&](const std::string& index) { return lead + from_one(index); });
  }
  rewrite_all(message, "scans[", digits, "]",
              [](const std::string& index) { return "scans{" + from_one(index) + "}"; });
  rewrite_all(message, "[", digits, "] is", [](const std::string& index) { return "(" + from_one(index) + ") is"; });
  return message;
}

}  // namespace raysum::matlab
