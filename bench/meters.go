package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gantrymq/gantry/bench/internal/host"
	"github.com/gantrymq/gantry/bench/internal/report"
)

// memoryInterval is the time between samples: the kernel keeps no high-water
// mark of anonymous memory alone.
const memoryInterval = 20 * time.Millisecond

// watchingMemory makes run also record the server's peak anonymous memory.
func watchingMemory(metric report.Metric, run measurement) measurement {
	return func(ctx context.Context, t *trial) error {
		return t.recordPeak(metric, t.server.AnonymousBytes, func() error { return run(ctx, t) })
	}
}

// recordPeak records the largest sample that is taken while work runs.
func (t *trial) recordPeak(metric report.Metric, sample func() (int64, error), work func() error) error {
	var peak int64
	err := sampleWhile(memoryInterval, func() error {
		now, err := sample()
		peak = max(peak, now)
		return err
	}, work)
	if err == nil {
		t.record(metric, float64(peak))
	}
	return err
}

// sampleWhile calls sample at every interval until work is done.
func sampleWhile(interval time.Duration, sample, work func() error) error {
	done := make(chan error)
	go func() { done <- work() }()
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		if err := sample(); err != nil {
			return errors.Join(<-done, err)
		}
		select {
		case <-ticker.C:
		case err := <-done:
			return err
		}
	}
}

// cpuMeter counts the CPU time of some processes between its start and its stop.
type cpuMeter struct {
	pids     host.PIDs
	before   time.Duration
	startErr error
	used     time.Duration // set by stop
}

func startCPUMeter(pids host.PIDs) *cpuMeter {
	before, err := pids.CPU()
	return &cpuMeter{pids: pids, before: before, startErr: err}
}

func (m *cpuMeter) stop() error {
	after, err := m.pids.CPU()
	m.used = after - m.before
	return errors.Join(m.startErr, err)
}

// timed is messages that were sent or read on the clock.
type timed struct {
	messages                      int64
	elapsed, serverCPU, clientCPU time.Duration
}

func (r timed) rate() float64 { return float64(r.messages) / r.elapsed.Seconds() }

// each returns the microseconds of a CPU time that fall to one message.
func (r timed) each(cpu time.Duration) float64 {
	return float64(cpu.Microseconds()) / float64(r.messages)
}

// A workload returns how many messages it got through, and how long the clock ran.
type workload func() (messages int64, _ time.Duration, _ error)

// meter runs work, and counts the CPU time of the server and of this process meanwhile.
func (t *trial) meter(work workload) (timed, error) {
	serverCPU, clientCPU := startCPUMeter(t.server.PIDs()), startCPUMeter(host.PIDs{os.Getpid()})
	messages, elapsed, err := work()
	err = errors.Join(err, serverCPU.stop(), clientCPU.stop())
	return timed{messages, elapsed, serverCPU.used, clientCPU.used}, err
}

// time meters and profiles work, starting with no dirty pages.
func (t *trial) time(ctx context.Context, profile string, work workload) (result timed, _ error) {
	if err := host.FlushDisk(t.server.Dir); err != nil {
		return result, err
	}
	err := t.profiled(ctx, profile, func() (err error) {
		result, err = t.meter(work)
		return err
	})
	return result, err
}

// recordRate records a rate, and the server's CPU time for each message.
func (t *trial) recordRate(metric report.Metric, r timed) {
	t.record(metric, r.rate())
	t.record(metric.CPU(), r.each(r.serverCPU))
}

// profiled runs work, which takes about -duration, and saves Gantry's CPU
// profile of that time if one was asked for. A later round overwrites it.
func (t *trial) profiled(ctx context.Context, name string, work func() error) error {
	if t.opts.profileDir == "" || t.setup.server != gantry && t.setup.server != cluster {
		return work()
	}
	ctx, cancel := context.WithTimeout(ctx, t.opts.duration+time.Minute)
	defer cancel()
	path := filepath.Join(t.opts.profileDir, fmt.Sprintf("%s-%s.pprof", name, t.setup.flush))
	saved := make(chan error)
	go func() { saved <- t.server.CPUProfile(ctx, t.opts.duration, path) }()
	err := work()
	return errors.Join(err, <-saved)
}
