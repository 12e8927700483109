#include "guarded_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <mutex>
#include <new>

namespace opkit {
namespace {

struct Buffer {
  char* mapping;
  size_t mapping_size;
  size_t size;
  bool is_hidden;
};

std::mutex mutex;
// Never destroyed: tensors in other static objects may be freed after it.
auto& buffers = *new std::map<const char*, Buffer>;

}  // namespace

void* AllocateGuarded(size_t size, Flush flush, uint8_t fill) {
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t usable = (size + page - 1) / page * page;
  const size_t total = usable + 2 * kGuardSize;
  if (total < size) throw std::bad_alloc();
  char* mapping = static_cast<char*>(
      mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  char* start = mapping + kGuardSize;
  if (mprotect(start, usable, PROT_READ | PROT_WRITE) != 0) {
    munmap(mapping, total);
    throw std::bad_alloc();
  }
  std::memset(start, fill, usable);
  char* data = flush == Flush::kEnd ? start + usable - size : start;
  const std::lock_guard<std::mutex> lock(mutex);
  buffers[data] = {mapping, total, size, false};
  return data;
}

void FreeGuarded(void* data) {
  const std::lock_guard<std::mutex> lock(mutex);
  const auto found = buffers.find(static_cast<char*>(data));
  munmap(found->second.mapping, found->second.mapping_size);
  buffers.erase(found);
}

void HideGuarded(void* data, bool is_hidden) {
  const std::lock_guard<std::mutex> lock(mutex);
  Buffer& buffer = buffers.at(static_cast<char*>(data));
  buffer.is_hidden = is_hidden;
  mprotect(buffer.mapping + kGuardSize,
           buffer.mapping_size - 2 * kGuardSize,
           is_hidden ? PROT_NONE : PROT_READ | PROT_WRITE);
}

GuardedBuffer BufferBeside(const void* address) {
  const char* at = static_cast<const char*>(address);
  for (const auto& [data, buffer] : buffers) {
    if (at >= buffer.mapping && at < buffer.mapping + buffer.mapping_size) {
      return {data, buffer.size, buffer.is_hidden};
    }
  }
  return {nullptr, 0, false};
}

}  // namespace opkit
