// Package host reads what the kernel knows of this machine and its processes.
// It builds anywhere but works only on Linux.
package host

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
)

// Machine describes the hardware and the kernel.
type Machine struct {
	CPU         string
	Cores       int
	MemoryBytes int64
	Kernel      string
	OpenFiles   int // the most that one process may have
}

// Describe describes this machine.
func Describe() (Machine, error) {
	if runtime.GOOS != "linux" {
		return Machine{}, errNotLinux
	}
	memory, err := readKiB("/proc/meminfo", "MemTotal")
	if err != nil {
		return Machine{}, err
	}
	kernel, err := os.ReadFile("/proc/sys/kernel/osrelease")
	if err != nil {
		return Machine{}, err
	}
	openFiles, err := openFileLimit()
	if err != nil {
		return Machine{}, err
	}
	cpu, err := readField("/proc/cpuinfo", "model name")
	if err != nil {
		cpu = runtime.GOARCH // ARM kernels give no model name
	}
	return Machine{
		CPU: cpu, Cores: runtime.NumCPU(), MemoryBytes: memory,
		Kernel: strings.TrimSpace(string(kernel)), OpenFiles: openFiles,
	}, nil
}

var errNotLinux = fmt.Errorf("measuring needs Linux's /proc, and this is %s", runtime.GOOS)

// readField returns the first value for name in a file of "name: value" lines.
func readField(path, name string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", path, name)
}

// readKiB returns a field of the form "name: 123 kB", in bytes.
func readKiB(path, name string) (int64, error) {
	value, err := readField(path, name)
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseInt(strings.TrimSuffix(value, " kB"), 10, 64)
	return kib << 10, err
}
