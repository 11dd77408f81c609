package sandbox

import (
	"os"
	"path/filepath"
)

// nvidiaControl is the device that CUDA opens first.
const nvidiaControl = "nvidiactl"

// gpuPatterns are the devices for computing: NVIDIA's, AMD's, Intel's and WSL's. Those that drive a display are left out.
var gpuPatterns = []string{"/dev/" + nvidiaControl, "/dev/nvidia[0-9]*", "/dev/nvidia-uvm*", "/dev/kfd", "/dev/dri/renderD*", "/dev/dxg"}

func findGPUs() (devices []string) {
	for _, pattern := range gpuPatterns {
		matches, _ := filepath.Glob(pattern) // the patterns are well formed
		devices = append(devices, matches...)
	}
	return devices
}

// GPUChoice is the part of the console's environment that picks among the GPUs.
// Without it, trials on a shared machine would take other people's.
func GPUChoice() (env []string) {
	for _, name := range []string{"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"} {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return env
}
