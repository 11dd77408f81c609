package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// nvidiaControl is the device that CUDA opens first.
const nvidiaControl = "nvidiactl"

// gpuPatterns are the devices for computing: NVIDIA's, with MIG's, AMD's, Intel's and WSL's. Those that drive a display are left out.
var gpuPatterns = []string{
	"/dev/" + nvidiaControl, "/dev/nvidia[0-9]*", "/dev/nvidia-uvm*",
	"/dev/nvidia-caps/nvidia-cap[3-9]", "/dev/nvidia-caps/nvidia-cap[1-9][0-9]*", // 1 and 2 would configure and monitor all of MIG
	"/dev/kfd", "/dev/dri/renderD*", "/dev/dxg",
}

func findGPUs() (devices []string) {
	for _, pattern := range gpuPatterns {
		matches, _ := filepath.Glob(pattern) // the patterns are well formed
		devices = append(devices, matches...)
	}
	return devices
}

// choiceVariables pick among the GPUs. AMD's runtime obeys each of them.
var choiceVariables = []string{"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"}

// GPUChoice is the part of the console's environment that picks among the GPUs.
// Without it, trials on a shared machine would take other people's.
func GPUChoice() (env []string) {
	for _, name := range append([]string{"CUDA_DEVICE_ORDER"}, choiceVariables...) {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// UsableGPUs lists the GPUs that the console's environment picks or else all of
// the machine's, with the variable that gives a trial some of them.
func UsableGPUs() (variable string, ids []string) {
	for _, name := range choiceVariables {
		if value, set := os.LookupEnv(name); set {
			ids = strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })
			if end := slices.IndexFunc(ids, func(id string) bool { return id[0] == '-' || id == "NoDevFiles" }); end >= 0 {
				ids = ids[:end]
			}
			return name, ids
		}
	}
	devices, _ := filepath.Glob("/dev/nvidia[0-9]*")
	if _, err := os.Stat("/dev/kfd"); err == nil && len(devices) == 0 {
		devices, _ = filepath.Glob("/dev/dri/renderD*")
	}
	for _, device := range devices {
		// A container or a job may see devices that it cannot open. CUDA numbers the others from 0.
		if f, err := os.OpenFile(device, os.O_RDWR, 0); err == nil {
			ids = append(ids, strconv.Itoa(len(ids)))
			_ = f.Close()
		}
	}
	return "CUDA_VISIBLE_DEVICES", ids
}
