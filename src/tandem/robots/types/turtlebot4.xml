<mujoco model="turtlebot4">
  <default>
    <geom type="cylinder" rgba="0.1 0.1 0.11 1"/>
    <default class="post"><geom size="0.0065 0.075" rgba="0.08 0.08 0.08 1"/></default>
    <default class="wheel"><geom size="0.036 0.008" euler="90 0 0" rgba="0.05 0.05 0.05 1"/></default>
  </default>
  <worldbody>
    <geom name="underside" size="0.155 0.006" pos="0 0 0.016"/>
    <geom name="base" size="0.1695 0.024" pos="0 0 0.046" rgba="0.13 0.13 0.14 1"/>
    <geom name="bevel" size="0.165 0.007" pos="0 0 0.077" rgba="0.17 0.17 0.18 1"/>
    <geom name="face plate" size="0.153 0.004" pos="0 0 0.088" rgba="0.26 0.25 0.26 1"/>
    <geom name="buttons" size="0.018 0.001" pos="0.095 0 0.092" rgba="0.6 0.6 0.6 1"/>
    <geom name="dock sensor" size="0.009 0.008" pos="0.153 0 0.095"/>
    <geom class="wheel" pos="0 0.1165 0.036"/>
    <geom class="wheel" pos="0 -0.1165 0.036"/>
    <!-- The shell is open at the front, round the base's buttons. -->
    <geom name="shell" size="0.105 0.027" pos="-0.04 0 0.119"/>
    <geom size="0.06 0.027" pos="0.025 0.078 0.119"/>
    <geom size="0.06 0.027" pos="0.025 -0.078 0.119"/>
    <geom name="display" type="box" size="0.011 0.018 0.001" pos="0.04 0 0.147" rgba="0.3 0.5 0.7 1"/>
    <geom name="lamps" type="box" size="0.002 0.03 0.002" pos="0.018 0 0.147" rgba="0.2 0.8 0.3 1"/>
    <geom name="lidar feet" type="box" size="0.022 0.02 0.011" pos="-0.042 0 0.157" rgba="0.2 0.2 0.2 1"/>
    <geom name="lidar base" type="box" size="0.047 0.035 0.003" pos="-0.05 0 0.17"/>
    <geom name="lidar" size="0.035 0.012" pos="-0.04 0 0.186"/>
    <geom name="camera bracket" type="box" size="0.003 0.012 0.052" pos="-0.116 0 0.197"/>
    <geom name="camera arm" type="box" size="0.022 0.02 0.003" pos="-0.098 0 0.25"/>
    <geom name="camera" type="box" size="0.011 0.048 0.015" pos="-0.071 0 0.244" rgba="0.17 0.17 0.18 1"/>
    <geom class="post" size="0.0055 0.102" pos="0.031 0.114 0.245"/>
    <geom class="post" size="0.0055 0.102" pos="0.031 -0.114 0.245"/>
    <geom class="post" size="0.0055 0.102" pos="-0.076 0.091 0.245"/>
    <geom class="post" size="0.0055 0.102" pos="-0.076 -0.091 0.245"/>
    <geom name="top plate" size="0.137 0.002" pos="0 0 0.349"/>
  </worldbody>
</mujoco>
