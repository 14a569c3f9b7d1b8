# The bin from above, row by row. Rows run along +y and columns along +x. Lengths are metres.
float64[2] x
float64[2] y
float64[2] z        # From the floor up.
float64 wall_height
float64 resolution
uint8[] color       # Red, green and blue of each cell.
int16[] height      # Tenths of a millimetre above the floor; -32768 where nothing was seen.
uint8[] objects     # 1 where an object stands.
uint8[] free        # The space that was seen to be free, packed as docs/runs.md says. May be empty.
