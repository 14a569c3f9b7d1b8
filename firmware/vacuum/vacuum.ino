// The vacuum valve and its sensor, for an Arduino Uno at 115200 baud.
//   o  vacuum on     c  vacuum off     s  reply with the sensor's mean, 0 to 1023, and CRLF
// Other bytes are ignored. There is no watchdog: a host that dies must not drop the load.

const uint8_t VALVE_PIN = 4;
const uint8_t SENSOR_PIN = A1;
const uint8_t SAMPLES = 20;

static long sensorMean() {
  long sum = 0;
  for (uint8_t i = 0; i < SAMPLES; i++) {
    sum += analogRead(SENSOR_PIN);
    delay(1);
  }
  return sum / SAMPLES;
}

void setup() {
  digitalWrite(VALVE_PIN, LOW);
  pinMode(VALVE_PIN, OUTPUT);
  Serial.begin(115200);
}

void loop() {
  switch (Serial.read()) {
    case 'o':
      digitalWrite(VALVE_PIN, HIGH);
      break;
    case 'c':
      digitalWrite(VALVE_PIN, LOW);
      break;
    case 's':
      Serial.println(sensorMean());
      break;
  }
}
