"""A self-contained MJCF of a body on flat ground."""

from maskmime.body import PHYSICS_HZ, Body


def scene_mjcf(body: Body) -> str:
    # With no warm start, a step depends on qpos, qvel and ctrl alone, so any frame of a take replays exactly.
    return f"""<mujoco model="maskmime">
<option timestep="{1 / PHYSICS_HZ!r}" integrator="Euler" solver="Newton" iterations="20" tolerance="1e-6">
<flag eulerdamp="disable" warmstart="disable" island="disable"/>
</option>
<asset>
<texture name="ground" type="2d" builtin="checker" width="64" height="64" rgb1="0.8 0.82 0.85" rgb2="0.7 0.73 0.77"/>
<material name="ground" texture="ground" texuniform="true"/>
</asset>
<worldbody>
<light pos="0 0 6" dir="0.3 0.2 -1" type="directional"/>
<geom name="ground" type="plane" size="0 0 1" material="ground" contype="0" conaffinity="1"/>{body.links_xml}
</worldbody>
{body.drives_xml}
</mujoco>
"""
