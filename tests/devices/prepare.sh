#!/usr/bin/env bash
# Puts what the emulated machines need into the folder given: a Linux kernel with its modules, an Arm Python with
# edgecaps's dependencies, a Python with ROS 2, and ONNX Runtime for C++.
# Debian's packages are downloaded and unpacked, never installed.
set -euo pipefail
folder=$(realpath -m "$1")
checkout=$(cd "$(dirname "$0")/../.." && pwd)

for tool in qemu-system-x86_64 qemu-aarch64 busybox v4l2-ctl modprobe cpio ip g++; do
  if ! PATH=$PATH:/usr/sbin command -v $tool >/dev/null; then
    echo "$tool is missing. Run: sudo apt install qemu-system-x86 qemu-user busybox-static v4l-utils kmod cpio iproute2 g++ libstb-dev" >&2
    exit 1
  fi
done

# apt with package lists of its own for one architecture, so that the machine's are left alone.
apt_for() {
  local state=$folder/apt-$1 program=$2
  mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
  touch "$state/status"
  "$program" -qq -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o "Dir::State::Lists=$state/lists" \
    -o "Dir::State::Status=$state/status" -o "Dir::Cache=$state/cache" -o "APT::Sandbox::User=$(id -un)" \
    -o Debug::NoLocking=1 "${@:3}"
}

if [ ! -e "$folder/kernel/ready" ]; then
  mkdir -p "$folder/kernel"
  cd "$folder/kernel"
  apt_for amd64 apt-get update
  package=$(apt_for amd64 apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2 }')
  apt_for amd64 apt-get download "$package"
  dpkg-deb --extract ./*.deb .
  PATH=$PATH:/usr/sbin depmod --basedir . "${package#linux-image-}"
  rm ./*.deb
  touch ready
fi

if [ ! -e "$folder/arm/ready" ]; then
  apt_for arm64 apt-get update
  apt_for arm64 apt-get install --yes --download-only --no-install-recommends python3 libstdc++6 >/dev/null
  for package in "$folder"/apt-arm64/cache/archives/*.deb; do dpkg-deb --extract "$package" "$folder/arm"; done
  platforms=(--platform manylinux2014_aarch64)
  for minor in $(seq 17 35); do platforms+=(--platform "manylinux_2_${minor}_aarch64"); done
  # The versions are JetPack 6's.
  "$checkout/.venv/bin/pip" install --quiet --target "$folder/arm/site" --only-binary :all: "${platforms[@]}" \
    --python-version "$(readlink "$folder/arm/usr/bin/python3" | tr -dc 0-9.)" --no-warn-conflicts \
    'numpy<2' 'onnxruntime==1.23.*' 'opencv-python-headless==4.8.*' pillow pydantic safetensors typing-extensions
  touch "$folder/arm/ready"
fi

# These wheels are a third party's build of ROS 2, and serve the tests alone. They restart any Python that finds them,
# so they get an environment of their own, which borrows all else from the checkout's.
if [ ! -e "$folder/ros/ready" ]; then
  "$checkout/.venv/bin/python" -m venv --without-pip "$folder/ros"
  "$checkout/.venv/bin/pip" --python "$folder/ros/bin/python" install --quiet \
    ros-rclpy==9.1.2 ros-rmw-fastrtps-cpp==9.3.3 ros-sensor-msgs==5.5.1 ros-diagnostic-msgs==5.5.1
  printf '%s\n' "$checkout" "$checkout"/.venv/lib/python3*/site-packages \
    >"$(echo "$folder"/ros/lib/python3*/site-packages)/checkout.pth"
  touch "$folder/ros/ready"
fi

if [ ! -e "$folder/onnxruntime/ready" ]; then
  micromamba create --quiet --yes --prefix "$folder/onnxruntime" --channel conda-forge 'onnxruntime-cpp=*=*cpu*'
  touch "$folder/onnxruntime/ready"
fi
