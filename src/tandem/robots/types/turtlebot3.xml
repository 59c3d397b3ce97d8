<mujoco model="turtlebot3">
  <default>
    <geom type="box" rgba="0.13 0.13 0.14 1"/>
    <default class="post"><geom type="cylinder" size="0.003 0.064" rgba="0.55 0.55 0.56 1"/></default>
    <default class="wheel"><geom type="cylinder" size="0.033 0.009" euler="90 0 0" rgba="0.07 0.07 0.07 1"/></default>
    <default class="hub"><geom type="cylinder" size="0.022 0.0093" euler="90 0 0" rgba="0.16 0.16 0.17 1"/></default>
  </default>
  <worldbody>
    <frame pos="-0.032 0 0">
      <!-- Four plates, each a square with its corners stepped in. -->
      <frame pos="0 0 0.0165">
        <geom size="0.069 0.038 0.0045"/>
        <geom size="0.038 0.069 0.0045"/>
        <geom size="0.054 0.054 0.0045"/>
      </frame>
      <frame pos="0 0 0.0565">
        <geom size="0.069 0.038 0.0045"/>
        <geom size="0.038 0.069 0.0045"/>
        <geom size="0.054 0.054 0.0045"/>
      </frame>
      <frame pos="0 0 0.1025">
        <geom size="0.069 0.038 0.0045"/>
        <geom size="0.038 0.069 0.0045"/>
        <geom size="0.054 0.054 0.0045"/>
      </frame>
      <frame pos="0 0 0.1485">
        <geom size="0.069 0.038 0.0045"/>
        <geom size="0.038 0.069 0.0045"/>
        <geom size="0.054 0.054 0.0045"/>
      </frame>
      <replicate count="4" euler="0 0 90">
        <geom class="post" size="0.003 0.0205" pos="0.064 0.033 0.0795"/>
        <geom class="post" size="0.003 0.0205" pos="0.033 0.064 0.1255"/>
      </replicate>
      <geom class="post" size="0.003 0.018" pos="-0.064 0.033 0.0365"/>
      <geom class="post" size="0.003 0.018" pos="-0.064 -0.033 0.0365"/>
      <geom class="post" size="0.003 0.0205" pos="-0.064 -0.033 0.1255"/>
      <geom name="motors" size="0.023 0.067 0.0145" pos="0.021 0 0.0365"/>
      <geom name="battery" size="0.044 0.018 0.013" pos="-0.02 0 0.034" rgba="0.1 0.1 0.14 1"/>
      <geom name="controller" size="0.0375 0.0525 0.001" pos="0 0 0.072" rgba="0.1 0.45 0.7 1"/>
      <geom name="its sockets" size="0.034 0.048 0.005" pos="0 0 0.078" rgba="0.2 0.2 0.21 1"/>
      <geom name="its plugs" size="0.036 0.014 0.004" pos="0 0.02 0.078" rgba="0.7 0.7 0.66 1"/>
      <geom name="its capacitors" size="0.02 0.0495 0.004" pos="-0.006 0 0.079" rgba="0.45 0.45 0.46 1"/>
      <geom name="computer" size="0.0425 0.028 0.001" pos="0.01 0 0.119" rgba="0.1 0.45 0.2 1"/>
      <geom name="its ports" size="0.01 0.026 0.0075" pos="0.043 0 0.1275" rgba="0.7 0.7 0.66 1"/>
      <geom name="lidar's adapter" size="0.012 0.014 0.003" pos="-0.045 0.02 0.112" rgba="0.1 0.2 0.6 1"/>
      <geom name="lidar base" type="cylinder" size="0.036 0.004" pos="0 0 0.167"/>
      <geom name="lidar feet" size="0.028 0.025 0.005" pos="-0.005 0 0.158"/>
      <geom name="lidar motor" type="cylinder" size="0.016 0.008" pos="-0.043 0 0.163"/>
      <geom name="lidar" type="cylinder" size="0.031 0.0105" pos="0 0 0.1815"/>
    </frame>
    <geom name="caster" type="sphere" size="0.006" pos="-0.081 0 0.006" rgba="0.7 0.7 0.66 1"/>
    <geom class="wheel" pos="0 0.08 0.033"/>
    <geom class="wheel" pos="0 -0.08 0.033"/>
    <geom class="hub" pos="0 0.08 0.033"/>
    <geom class="hub" pos="0 -0.08 0.033"/>
  </worldbody>
</mujoco>
