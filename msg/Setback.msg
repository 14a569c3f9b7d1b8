# An earlier miss or push at a spot that still looks the same.
string head         # A tool's name, "push", or "*" for every tool.
int32[2] pixel      # Row and column.
float64 height
