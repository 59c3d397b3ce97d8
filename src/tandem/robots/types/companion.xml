<mujoco model="companion">
  <default>
    <geom type="cylinder" rgba="0.85 0.85 0.87 1"/>
    <default class="dark"><geom rgba="0.08 0.08 0.09 1"/></default>
  </default>
  <worldbody>
    <geom name="base" size="0.22 0.095" pos="0 0 0.125"/>
    <geom class="dark" size="0.08 0.015" pos="0 0.19 0.08" euler="90 0 0"/>
    <geom class="dark" size="0.08 0.015" pos="0 -0.19 0.08" euler="90 0 0"/>
    <geom name="lidar" class="dark" size="0.04 0.025" pos="0 0 0.245"/>
    <geom name="mast" size="0.015 0.45" pos="-0.07 0 0.67"/>
    <geom name="camera" class="dark" type="box" size="0.045 0.07 0.04" pos="-0.045 0 1.11"/>
  </worldbody>
</mujoco>
