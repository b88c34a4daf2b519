"""Runs beside Unity's own `mlagents_envs`: `reference.py JOB OUT.npz ARGUMENT...`."""

import sys
from pathlib import Path

import numpy as np
from drives import SEED, actions_at, crashes, transcript
from google.protobuf.internal.decoder import _DecodeVarint32
from mlagents_envs import rpc_utils
from mlagents_envs.base_env import ActionTuple
from mlagents_envs.communicator_objects.agent_info_action_pair_pb2 import AgentInfoActionPairProto
from mlagents_envs.communicator_objects.brain_parameters_pb2 import BrainParametersProto
from mlagents_envs.communicator_objects.demonstration_meta_pb2 import DemonstrationMetaProto
from mlagents_envs.side_channel.engine_configuration_channel import EngineConfigurationChannel
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from mlagents_envs.side_channel.side_channel_manager import SideChannelManager

from sim2real_benchmarks.common.unity_client import unity_environment
from sim2real_bridges import UnityVectorBridge


def raw(build, steps):
    """With none of our code on this side."""
    env, kept = unity_environment(build, seed=SEED), {}
    env.reset()
    (name,) = env.behavior_specs
    for step in range(int(steps)):
        deciding, ended = env.get_steps(name)
        kept |= {f"{step} pictures": deciding.obs[0], f"{step} rewards": deciding.reward}
        kept |= {f"{step} last pictures": ended.obs[0], f"{step} last rewards": ended.reward}
        kept |= {f"{step} ended": ended.agent_id, f"{step} interrupted": ended.interrupted}
        env.set_actions(name, ActionTuple(actions_at(step, len(deciding))))
        env.step()
    env.close()
    return kept


def bridged(build, steps):
    return transcript(UnityVectorBridge(unity_environment(build, seed=SEED)), int(steps))


def evaluated(build):
    return {"returns": crashes(unity_environment(build, seed=SEED))}


def side_channels():
    engine, parameters = EngineConfigurationChannel(), EnvironmentParametersChannel()
    engine.set_configuration_parameters(84, 48, 2, 12.5, -1, 30)
    parameters.set_float_parameter("randomize", 0.25)
    parameters.set_uniform_sampler_parameters("mass", 1, 2, 3)
    sent = SideChannelManager([engine, parameters]).generate_side_channel_messages()
    return {"bytes": np.frombuffer(sent, np.uint8)}


def group_reward():
    pair = AgentInfoActionPairProto(agent_info={"reward": 0.5, "group_id": 1, "group_reward": 2})
    return {"bytes": np.frombuffer(pair.SerializeToString(), np.uint8)}


def demos(folder):
    kept = {}
    for path in Path(folder).glob("*.demo"):
        data = path.read_bytes()

        def read(kind, at, data=data):
            size, start = _DecodeVarint32(data, at)
            return kind.FromString(data[start : start + size]), start + size

        (brain, at), rows = read(BrainParametersProto, 33), []
        for _ in range(read(DemonstrationMetaProto, 0)[0].number_steps):
            pair, at = read(AgentInfoActionPairProto, at)
            agent, action = pair.agent_info, pair.action_info
            actions = [*action.continuous_actions, *action.discrete_actions]
            row = [
                agent.reward,
                agent.done,
                *np.resize(actions or action.vector_actions_deprecated[:], 4),
            ]
            rows.append([row, *map(_decoded, agent.observations)])
        spec = rpc_utils.behavior_spec_from_proto(brain, agent).action_spec
        kept[f"{path.name} actions"] = [spec.continuous_size, *spec.discrete_branches]
        kept |= {f"{path.name} {i}": column for i, column in enumerate(zip(*rows, strict=True))}
    return kept


def _decoded(observation):
    if observation.compressed_data and observation.shape[2] == 3:  # 1.1.0 knows only the new layout
        return np.moveaxis(rpc_utils.process_pixels(observation.compressed_data, 3), 0, -1)
    return rpc_utils._observation_to_np_array(observation)


if __name__ == "__main__":
    np.savez(sys.argv[2], **globals()[sys.argv[1]](*sys.argv[3:]))
