# Builds both sketches for an Uno with Debian's gcc-avr, avr-libc and arduino-core-avr.
# The Arduino IDE opens them as they are.
ARDUINO ?= /usr/share/arduino/hardware/arduino/avr
BUILD ?= build
CORE := $(ARDUINO)/cores/arduino
FLAGS := -mmcu=atmega328p -DF_CPU=16000000L -DARDUINO=10807 -DDECIMAL_DIG=9 -Os \
	-ffunction-sections -fdata-sections -I$(CORE) -I$(ARDUINO)/variants/standard
CXX_FLAGS := $(FLAGS) -std=gnu++11 -fno-exceptions -fno-threadsafe-statics
PARTS := main HardwareSerial HardwareSerial0 Print abi wiring wiring_analog wiring_digital hooks
OBJECTS := $(PARTS:%=$(BUILD)/%.o)

all: $(BUILD)/vacuum.hex $(BUILD)/lamp.hex

$(BUILD)/%.o: $(CORE)/%.c | $(BUILD)
	avr-gcc $(FLAGS) -c $< -o $@
$(BUILD)/%.o: $(CORE)/%.cpp | $(BUILD)
	avr-g++ $(CXX_FLAGS) -c $< -o $@
.SECONDEXPANSION:
$(BUILD)/%.elf: %/$$*.ino $(OBJECTS)
	avr-g++ $(CXX_FLAGS) -Wall -Werror -Wl,--gc-sections -x c++ -include Arduino.h $< -x none $(OBJECTS) -o $@
$(BUILD)/%.hex: $(BUILD)/%.elf
	avr-objcopy -O ihex -R .eeprom $< $@
$(BUILD):
	mkdir -p $@
.SECONDARY:
