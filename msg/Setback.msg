# An earlier miss or push at a spot that still looks the same.
string head         # A tool's name, or "push".
int32[2] pixel      # Row and column.
float64 height
