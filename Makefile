PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo quick test lint docs ros2-test-venv unity-test-venv oldest-test-venv

demo: .venv/.train  ## Train a line follower, fly it and save a video under runs/
	$(BIN)/sim2real train line

PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal
ROS := tests/bridges/ros
QUICK := $(addprefix tests/, envs wrappers/test_wrappers.py agents/evaluation \
	agents/policies/test_policies.py agents/policies/test_segmenters.py \
	bridges/robot bridges/recordings bridges/unity/test_rewards.py bridges/unity/test_slots.py \
	benchmarks cli test_examples.py test_help.py test_renamed_tasks.py test_stored.py)

quick: .venv/.all  ## Some tests of every package, in under a minute once the kernels are compiled
	$(PYTEST) -m 'not slow and not timed' $(QUICK)

# Tests that run in real time go apart from those that load the cores. Most of them mostly wait,
# and go three at a time.
test: .venv/.all
	$(PYTEST) -m 'not timed' --ignore $(ROS)
	$(PYTEST) -n 3 -m timed --ignore $(ROS)
	$(PYTEST) -n 3 $(ROS) -k 'not teleop'
	$(BIN)/pytest $(ROS) -k teleop

lint: .venv/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.train  ## Put docs/results into the page of figures
	$(BIN)/python -m sim2real_benchmarks.common.manual docs/benchmarks.md

# Community wheels of rclpy, for the tests alone. The venv also sees all that .venv holds.
ros2-test-venv: .venv/.all
	$(BIN)/python -m venv .venv-ros2
	.venv-ros2/bin/pip install 'ros-rclpy[fastrtps]' ros-sensor-msgs ros-geometry-msgs ros-nav-msgs ros-std-srvs
	$(BIN)/python -c "import site; print(f'import site; site.addsitedir({site.getsitepackages()[0]!r})')" \
		> "$$(.venv-ros2/bin/python -c 'import site; print(site.getsitepackages()[0])')/project.pth"

# Unity's own Python package, for the tests alone. It needs this very Python, and old pins.
unity-test-venv:
	micromamba create --yes --quiet --prefix ./.venv-unity --channel conda-forge python=3.10.12 pip
	.venv-unity/bin/pip install mlagents-envs==1.1.0 -e .

# The oldest Python, and the oldest release of each requirement that setup.cfg allows. PyTorch is
# conda-forge's, which has no CUDA; -P takes what came with it back to its bound. The unity extra
# goes apart, since it needs a newer NumPy.
UV := .venv-oldest/bin/uv
oldest-test-venv:
	micromamba create --yes --quiet --prefix ./.venv-oldest --channel conda-forge \
		python=3.10.12 pip 'pytorch=2.9.*=cpu*' torchvision=0.24
	.venv-oldest/bin/pip install --quiet uv
	$(UV) pip install --python .venv-oldest --resolution lowest-direct \
		-P filelock -P numpy -P pillow -e ".[train,teleop,pybullet,ros,ray,dev]"
	$(UV) venv --clear --python .venv-oldest/bin/python .venv-oldest-unity
	$(UV) pip install --python .venv-oldest-unity --resolution lowest-direct -e ".[unity]"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.train: setup.cfg | $(BIN)/python
	$(BIN)/pip install -e ".[train]"
	touch $@

.venv/.all: setup.cfg | $(BIN)/python
	$(BIN)/pip install -e ".[train,teleop,pybullet,ros,unity,ray,dev]"
	touch $@ .venv/.train
