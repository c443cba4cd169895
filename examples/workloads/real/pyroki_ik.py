"""Inverse kinematics of a six-joint arm by Levenberg-Marquardt (pyroki, on jaxls)."""

import io

import jax.numpy as jnp
import jax_dataclasses as jdc
import jaxlie
import jaxls
import numpy as np
import pyroki as pk
import yourdfpy

AXES = ["0 0 1", "0 1 0", "0 1 0", "0 0 1", "0 1 0", "0 0 1"]
JOINT = """<link name="l{child}"/><joint name="j{child}" type="revolute">
<parent link="l{parent}"/><child link="l{child}"/><origin xyz="0 0 0.2" rpy="0 0 0"/>
<axis xyz="{axis}"/><limit lower="-2.5" upper="2.8" effort="10" velocity="2"/></joint>"""
JOINTS = "".join(JOINT.format(parent=i, child=i + 1, axis=axis) for i, axis in enumerate(AXES))
URDF = f'<robot name="arm"><link name="l0"/>{JOINTS}</robot>'


@jdc.jit
def fn(robot: pk.Robot, link, wxyz, position):
    joints = robot.joint_var_cls(0)
    goal = jaxlie.SE3.from_rotation_and_translation(jaxlie.SO3(wxyz), position)
    costs = [
        pk.costs.pose_cost_analytic_jac(
            robot, joints, goal, link, pos_weight=50.0, ori_weight=10.0
        ),
        pk.costs.limit_cost(robot, joints, weight=100.0),
    ]
    problem = jaxls.LeastSquaresProblem(costs, [joints]).analyze()
    region = jaxls.TrustRegionConfig(lambda_initial=1.0)
    return problem.solve(verbose=False, linear_solver="dense_cholesky", trust_region=region)[joints]


def example_args():
    robot = pk.Robot.from_urdf(yourdfpy.URDF.load(io.StringIO(URDF), load_meshes=False))
    return robot, jnp.array(6), np.float32([0.7071, 0, 0.7071, 0]), np.float32([0.5, 0.1, 0.6])
