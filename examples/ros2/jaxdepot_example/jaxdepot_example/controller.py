"""A ROS 2 node that runs the iLQR example on each state, in jax or as a native build.

The registry, the token and the trusted keys come from /etc/jaxdepot/config.toml.

    ros2 run jaxdepot_example controller --ros-args -p program:=ilqr@stable
"""

from contextlib import suppress

import numpy as np
import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from std_msgs.msg import Float32MultiArray

import jaxdepot


class Controller(Node):
    def __init__(self) -> None:
        super().__init__("ilqr")

        # Load before subscribing: this also warms the program, so the first callback is on time.
        self.solve = jaxdepot.Client().load(self.declare_parameter("program", "ilqr@stable").value)
        (_, self.controls, self.goal), _ = self.solve.example_args()
        report = self.solve.report
        self.get_logger().info(f"version {report.version}, source {report.source}. {report.reason}")

        self.publisher = self.create_publisher(Float32MultiArray, "control", 1)
        self.create_subscription(Float32MultiArray, "state", self.on_state, 1)

    def on_state(self, message: Float32MultiArray) -> None:
        try:
            plan = self.solve(np.asarray(message.data, np.float32), self.controls, self.goal)
        except jaxdepot.SignatureError as error:
            self.get_logger().error(str(error), throttle_duration_sec=1.0)
            return
        self.publisher.publish(Float32MultiArray(data=np.asarray(plan.controls)[0].tolist()))


def main() -> None:
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Controller())
    rclpy.try_shutdown()


if __name__ == "__main__":
    main()
