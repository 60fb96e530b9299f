"""Builds C programs for this machine and two microcontrollers, and runs them in their simulators.

A program reports floats by calling `report`.
"""

import re
import shutil
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-Os"]
REPORT = """
#include <stdint.h>
#include <string.h>
static void put(char c);
void report(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, 4);
    put('<');
    for (int shift = 28; shift >= 0; shift -= 4) put("0123456789abcdef"[(bits >> shift) & 15]);
    put('>');
    put('\\n');
}
int program(void);
"""
HOST = """
#include <stdio.h>
static void put(char c) { putchar(c); }
int main(void) { return program(); }
"""
ATMEGA = """
#include <avr/interrupt.h>
#include <avr/sleep.h>
static void put(char c) { while (!(UCSR0A & 1 << UDRE0)) {} UDR0 = c; }
int main(void) { UCSR0B = 1 << TXEN0; program(); cli(); sleep_mode(); return 0; }
"""
CORTEX = """
static void ask_debugger(int what, const void *argument)
{
    __asm__ volatile("mov r0, %0; mov r1, %1; bkpt 0xab" :: "r"(what), "r"(argument)
                     : "r0", "r1", "memory");
}
static void put(char c) { ask_debugger(3, &c); }
void start(void)
{
    *(volatile uint32_t *)0xe000ed88 |= 15 << 20; /* the floating-point unit */
    program();
    ask_debugger(0x18, (void *)0x20026);
}
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t stack;
    void (*reset)(void);
} vectors = {0x20010000, start};
"""


@dataclass(frozen=True)
class Target:
    prefix: str
    flags: str
    board: str
    simulator: str = ""

    def build(self, folder, *sources):
        _require(f"{self.prefix}gcc")
        (folder / "board.c").write_text(REPORT + self.board)
        command = [f"{self.prefix}gcc", *STRICT, *self.flags.split(), "board.c", *sources, "-lm"]
        subprocess.run([*command, "-o", "program.elf"], cwd=folder, check=True)
        return folder / "program.elf"

    def size(self, program):
        """Its flash and RAM."""
        words = subprocess.check_output([f"{self.prefix}size", program]).split()
        text, data, bss = map(int, words[6:9])
        return np.array([text + data, data + bss])

    def run(self, program):
        command = [*self.simulator.split(), program]
        _require(command[0])
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=120
        )
        words = re.findall(rb"<([0-9a-f]{8})>", done.stdout + done.stderr)
        return np.array([int(x, 16) for x in words], np.uint32).view(np.float32)


def _require(tool):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")


TARGETS = {
    "host": Target("", "", HOST),
    "atmega2560": Target("avr-", "-mmcu=atmega2560", ATMEGA, "simavr -m atmega2560 -f 16000000"),
    "atmega328p": Target("avr-", "-mmcu=atmega328p", ATMEGA, "simavr -m atmega328p -f 16000000"),
    "cortex-m4": Target(
        "arm-none-eabi-",
        "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -Wdouble-promotion "
        "--specs=nano.specs -nostartfiles -Wl,--entry=start,--section-start=.vectors=0",
        CORTEX,
        "qemu-system-arm -M mps2-an386 -display none -monitor none -semihosting -kernel",
    ),
}
