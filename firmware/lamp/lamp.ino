// The alarm lamp, for an Arduino Uno at 115200 baud. It never replies.
// A signal is letters, a space and milliseconds, as in "gb 1000": g green, o orange, r red,
// b buzzer. It has no terminator, so it ends at a pause or at the first byte that is no digit.

const char LETTERS[] = "gorb";
const uint8_t PINS[] = {5, 6, 7, 8};
const uint8_t OUTPUTS = sizeof PINS;
const unsigned long PAUSE_MS = 20;
const unsigned long LONGEST_MS = 60000;

static uint8_t wanted = 0;  // A bit for each letter read so far.
static unsigned long duration = 0;
static bool inNumber = false;
static unsigned long lastByteAt = 0;
static unsigned long litAt[OUTPUTS], litFor[OUTPUTS];

static void finishSignal() {
  for (uint8_t i = 0; i < OUTPUTS && inNumber; i++) {
    if (wanted & (1 << i)) {
      litAt[i] = millis();
      litFor[i] = duration;
    }
  }
  wanted = 0;
  duration = 0;
  inNumber = false;
}

static void take(char c) {
  if (isDigit(c)) {
    inNumber = true;
    duration = min(duration * 10 + (c - '0'), LONGEST_MS);
    return;
  }
  if (inNumber) finishSignal();
  for (uint8_t i = 0; i < OUTPUTS; i++) {
    if (c == LETTERS[i]) wanted |= 1 << i;
  }
}

void setup() {
  for (uint8_t i = 0; i < OUTPUTS; i++) pinMode(PINS[i], OUTPUT);
  Serial.begin(115200);
}

void loop() {
  if (Serial.available()) {
    take(Serial.read());
    lastByteAt = millis();
  } else if (millis() - lastByteAt > PAUSE_MS) {
    finishSignal();
  }
  for (uint8_t i = 0; i < OUTPUTS; i++) {
    if (millis() - litAt[i] >= litFor[i]) litFor[i] = 0;
    digitalWrite(PINS[i], litFor[i] > 0);
  }
}
