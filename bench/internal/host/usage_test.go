package host

import "testing"

func TestCPUTicksAddsUserAndSystemTime(t *testing.T) {
	const stat = "42 (odd) name 1) S 1 42 42 0 -1 4194304 100 0 3 0 250 17 9000 8000 20 0 5 0 1234\n"
	if got, err := cpuTicks(stat); got != 267 || err != nil {
		t.Errorf("cpuTicks = %d, %v; want 267", got, err)
	}
	if got, err := cpuTicks("42 (short) S 1"); err == nil {
		t.Errorf("cpuTicks of a short line = %d, want an error", got)
	}
}
