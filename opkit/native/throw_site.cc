// By the time that a handler runs, the frames of the throw are gone. But the
// C++ runtime looks for a handler before it unwinds anything, and asks the
// type_info of each `catch` whether it takes the exception. So one `catch` here
// has a type_info of our own, which keeps the stack and answers no.
#include "throw_site.h"

#include <typeinfo>

namespace opkit {

// It is never thrown. Its virtual function is left undefined, so that the
// compiler makes no type_info for it and refers to the one below.
struct ThrowProbe {
  virtual void Undefined();
};

namespace {

thread_local Frames throw_site;

}  // namespace

struct ThrowProbeInfo : std::type_info {
  ThrowProbeInfo() : std::type_info("N5opkit10ThrowProbeE") {}

  bool __do_catch(const std::type_info*, void**, unsigned) const override {
    throw_site = Backtrace();
    return false;
  }
};

ThrowProbeInfo throw_probe_info asm("opkit_throw_probe_info");
// This is the mangled name of ThrowProbe's type_info.
asm(".globl _ZTIN5opkit10ThrowProbeE\n"
    ".set _ZTIN5opkit10ThrowProbeE, opkit_throw_probe_info");

void NotingThrowSite(const std::function<void()>& action) {
  throw_site.clear();
  try {
    action();
  } catch (const ThrowProbe&) {
  } catch (...) {
    // With no handler here, the runtime would ask again while it unwinds.
    throw;
  }
}

const Frames& LastThrowSite() { return throw_site; }

}  // namespace opkit
