# How a request ended.
uint8 OK = 0
uint8 REFUSED = 1   # A safety check failed, and nothing moved.
uint8 FAULT = 2     # A device failed. The message names it.
uint8 BAD_INPUT = 3
uint8 code
string message
