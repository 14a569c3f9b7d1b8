# All that the policy may know.
Heightmap heightmap
string mounted      # Empty with no tool.
Setback[] setbacks
uint32 pushes       # Since the last success.
