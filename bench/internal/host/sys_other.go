//go:build !linux

package host

import (
	"io/fs"
	"syscall"
	"time"
)

// CheckDisk works only on Linux.
func CheckDisk(string, int64) error { return errNotLinux }

// FlushDisk works only on Linux.
func FlushDisk(string) error { return errNotLinux }

// Evict works only on Linux.
func Evict(string, PIDs) (int64, error) { return 0, errNotLinux }

func allocatedBytes(info fs.FileInfo) int64 { return info.Size() }

func openFileLimit() (int, error) { return 0, errNotLinux }

// ChildAttr asks for nothing special outside Linux.
func ChildAttr() *syscall.SysProcAttr { return nil }

// SleepUntil is as exact as Go's timers.
func SleepUntil(t time.Time) { time.Sleep(time.Until(t)) }
