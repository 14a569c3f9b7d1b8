# An earlier miss or push on an object that is still in the bin.
string head         # A tool's name, "push", or "*" for every tool.
int32[2] pixel      # Row and column.
float64 height
bool moved          # The object has shifted since, and pixel has followed it.
