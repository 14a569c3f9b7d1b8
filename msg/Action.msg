# One pick or push, in metres and radians in the arm's base frame.
string tool
string primitive    # "suck", "grasp" or "push".
int32[2] pixel      # Row and column of the heightmap.
float64[3] position # On the object's surface.
float64[3] target   # Where the tool's tip goes.
float64 yaw         # Of the gripper's closing direction.
float64[3] axis     # From the tip up the tool.
float64[2] stroke   # A push's travel.
float64 probability
float64 value
bool explored
bool demonstrated
string weights      # The fingerprint of those that chose it. Empty if a person did.
