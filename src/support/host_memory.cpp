#include "src/support/host_memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <locale>

namespace raysum::detail {

Index host_memory_bytes(const std::string& groups) {
  Index bytes = Index{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  for (const char* name : {"/memory.max", "/memory/memory.limit_in_bytes"}) {  // of versions 2 and 1
    std::ifstream file(groups + name);
    file.imbue(std::locale::classic());
    if (Index limit = 0; file >> limit && limit > 0) bytes = std::min(bytes, limit);
  }
  return bytes;
}

}  // namespace raysum::detail
