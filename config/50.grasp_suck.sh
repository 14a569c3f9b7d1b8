# ROS 1 has no authentication and listens on every interface unless it is told its address.
# With a local master and no address chosen, keep it on loopback.
case "${ROS_MASTER_URI:-http://localhost:}" in
  http://localhost:* | http://127.*)
    [ -n "${ROS_IP:-}${ROS_HOSTNAME:-}" ] || export ROS_IP=127.0.0.1 ;;
esac
