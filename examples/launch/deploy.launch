<!-- ROS 1. Start the robot's driver, then:
     roslaunch examples/launch/deploy.launch sim2real:=$PWD/.venv/bin/sim2real robot:=bebop -->
<launch>
  <arg name="sim2real" doc="the full path of the command, in its venv"/>
  <arg name="robot"/>
  <arg name="policy" default="line"/>
  <arg name="options" default="--speed-limit 0.2 --max-distance 3"/>

  <!-- roslaunch only starts programs in packages. The prefix runs ours, and drops that program. -->
  <node name="sim2real" pkg="rosout" type="rosout" output="screen" required="true"
        launch-prefix="bash -c 'exec $(arg sim2real) &quot;$@&quot;'"
        args="deploy $(arg policy) --robot $(arg robot) $(arg options)"/>
</launch>
