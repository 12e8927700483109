// Probes write into a mapped file, so what they saw outlasts a worker's death.
#include "opkit/probes.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace {
unsigned char* probe_bytes = nullptr;
}

bool opkit::MarkProbe(int number, ProbeBit bit) {
  // Several workers map the file, so a byte is changed atomically.
  if (probe_bytes && !(probe_bytes[number] & bit)) {
    __atomic_fetch_or(probe_bytes + number, bit, __ATOMIC_RELAXED);
  }
  return true;
}

// To be called before the op's library is loaded. Gives whether it succeeded.
extern "C" bool opkit_map_probes(const char* path) {
  const int file = open(path, O_RDWR);
  const off_t size = lseek(file, 0, SEEK_END);
  void* bytes =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (bytes != MAP_FAILED) probe_bytes = static_cast<unsigned char*>(bytes);
  return probe_bytes;
}
