// Preloaded, it has the processor deny AVX-512, VNNI and AMX to every library in the process.
// ONNX Runtime has no setting for that. Linux makes CPUID fault, and the handler answers for it.
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static const unsigned char kCpuid[] = {0x0F, 0xA2};
enum { kExtendedFeatures = 7 };

static long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

static void answer(int number, siginfo_t* info, void* context) {
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  if (info->si_code != SI_KERNEL || memcmp((void*)registers[REG_RIP], kCpuid, sizeof kCpuid) != 0) {
    signal(number, SIG_DFL);  // A real fault, which now comes again.
    return;
  }
  const unsigned leaf = registers[REG_RAX], part = registers[REG_RCX];
  unsigned a, b, c, d;
  allow_cpuid(1);
  __cpuid_count(leaf, part, a, b, c, d);
  allow_cpuid(0);
  if (leaf == kExtendedFeatures) {
    // All that is newer than AVX2 is in this leaf.
    const unsigned kept = bit_FSGSBASE | bit_BMI | bit_AVX2 | bit_BMI2 | bit_ADX;
    b &= part == 0 ? kept : 0;
    a = c = d = 0;
  }
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += sizeof kCpuid;
}

__attribute__((constructor)) static void start(void) {
  const struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
  sigaction(SIGSEGV, &action, NULL);
  if (allow_cpuid(0) == 0) return;
  perror("this processor cannot hide its features");
  exit(1);
}
