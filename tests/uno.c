/* Runs an Uno's firmware in simavr, no faster than real time, with its UART on a pseudo-terminal.
 * Prints the terminal's path, then "PIN LEVEL" for each change of pins 4 to 8.
 * A number on standard input sets A1, in millivolts. It exits when standard input closes. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pty.h>
#include <simavr/avr_adc.h>
#include <simavr/avr_ioport.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int terminal, levels[9];

static void on_pin(avr_irq_t *irq, uint32_t level, void *pin) {
  if (levels[(long)pin] != (int)(level & 1)) printf("pin %ld %d\n", (long)pin, level & 1);
  levels[(long)pin] = level & 1;
}

static void on_byte(avr_irq_t *irq, uint32_t value, void *unused) {
  char byte = value;
  if (write(terminal, &byte, 1) != 1) exit(1);
}

int main(int argc, char **argv) {
  static elf_firmware_t firmware;
  struct termios raw = {0};
  int slave;
  cfmakeraw(&raw);
  if (argc != 2 || elf_read_firmware(argv[1], &firmware) || openpty(&terminal, &slave, NULL, &raw, NULL)) return 1;
  avr_t *avr = avr_make_mcu_by_name("atmega328p");
  avr_init(avr);
  avr_load_firmware(avr, &firmware);
  avr->frequency = 16000000;
  avr->vcc = avr->avcc = avr->aref = 5000;
  uint32_t flags = 0;
  avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
  avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT), on_byte, NULL);
  for (long pin = 4; pin <= 8; pin++)
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ(pin < 8 ? 'D' : 'B'), pin % 8), on_pin, (void *)pin);
  fcntl(terminal, F_SETFL, O_NONBLOCK);
  fcntl(0, F_SETFL, O_NONBLOCK);
  setlinebuf(stdout);
  printf("port %s\n", ttyname(slave));

  for (;;) {
    for (avr_cycle_count_t until = avr->cycle + 16000; avr->cycle < until;)
      if (avr_run(avr) == cpu_Crashed) return 1;
    char text[16] = {0};
    ssize_t count = read(0, text, sizeof text - 1);
    if (count == 0) return 0;
    if (count > 0) avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_ADC1), atoi(text));
    if (read(terminal, text, 1) == 1)
      avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_INPUT), (uint8_t)text[0]);
    usleep(500);
  }
}
