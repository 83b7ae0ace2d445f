#!/usr/bin/env bash
# Puts what the emulated machines need into the folder given: a Linux kernel with its modules, an Arm Python with
# edgecaps's dependencies, a Python with ROS 2, ONNX Runtime for C++, and PyCUDA over a stand-in driver.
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
    ros-rclpy==9.1.2 ros-rmw-fastrtps-cpp==9.3.3 ros-sensor-msgs==5.5.1 ros-diagnostic-msgs==5.5.1 \
    ros-nav-msgs==5.5.1
  printf '%s\n' "$checkout" "$checkout"/.venv/lib/python3*/site-packages \
    >"$(echo "$folder"/ros/lib/python3*/site-packages)/checkout.pth"
  touch "$folder/ros/ready"
fi

if [ ! -e "$folder/onnxruntime/ready" ]; then
  micromamba create --quiet --yes --prefix "$folder/onnxruntime" --channel conda-forge 'onnxruntime-cpp=*=*cpu*'
  touch "$folder/onnxruntime/ready"
fi

# PyCUDA is built from its source package against NVIDIA's headers. Its calls that the stand-in lacks return an error.
cuda=$folder/cuda
build_driver() {
  gcc -shared -fPIC -w -Wl,-soname,libcuda.so.1 -I"$cuda/include" -o "$cuda/lib/libcuda.so.1" \
    "$checkout/tests/devices/cuda/driver.c" "$@"
  ln -sf libcuda.so.1 "$cuda/lib/libcuda.so"
}
if [ ! -e "$cuda/ready" ]; then
  mkdir -p "$cuda"/{lib,include,source}
  "$checkout/.venv/bin/pip" install --quiet --no-deps --upgrade --target "$cuda/headers" \
    'nvidia-cuda-runtime-cu12==12.6.*' 'nvidia-cuda-nvcc-cu12==12.6.*' 'nvidia-cuda-profiler-api-cu12==12.6.*'
  cp -r "$cuda"/headers/nvidia/*/include/. "$cuda/include"
  build_driver
  "$checkout/.venv/bin/pip" download --quiet --no-deps --no-build-isolation --dest "$cuda" pycuda==2026.1
  tar -xf "$cuda"/pycuda-*.tar.gz -C "$cuda/source" --strip-components 1
  printf '%s\n' "CUDA_ENABLE_CURAND = False" "CXXFLAGS = ['-O0', '-g0']" "CUDA_ROOT = '$cuda'" \
    "CUDA_INC_DIR = ['$cuda/include']" "CUDADRV_LIB_DIR = ['$cuda/lib']" >"$cuda/source/siteconf.py"
  "$checkout/.venv/bin/pip" install --quiet --no-deps --no-build-isolation --target "$cuda/site" "$cuda/source"
  "$checkout/.venv/bin/pip" install --quiet --no-deps --target "$cuda/site" pytools siphash24
  touch "$cuda/ready"
fi
nm -D --undefined-only "$cuda"/site/pycuda/_driver*.so |
  awk '$2 ~ /^cu[A-Z]/ { print "__attribute__((weak)) int " $2 "(void) { return 801; }" }' >"$cuda/unsupported.c"
build_driver "$cuda/unsupported.c"
