package host

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// clockTick is the unit of times in /proc: USER_HZ is 100 wherever Go runs.
const clockTick = 10 * time.Millisecond

// PIDs is a set of processes whose usage is added up.
type PIDs []int

// CPU returns the user and system time that all their threads have used.
func (p PIDs) CPU() (time.Duration, error) {
	ticks, err := p.sum(func(dir string) (int64, error) {
		stat, err := os.ReadFile(dir + "/stat")
		if err != nil {
			return 0, err
		}
		return cpuTicks(string(stat))
	})
	return time.Duration(ticks) * clockTick, err
}

// ResidentBytes returns their resident memory, mapped files included.
func (p PIDs) ResidentBytes() (int64, error) {
	return p.sum(func(dir string) (int64, error) { return readKiB(dir+"/status", "VmRSS") })
}

// AnonymousBytes returns their resident memory that is not page cache.
func (p PIDs) AnonymousBytes() (int64, error) {
	return p.sum(func(dir string) (int64, error) { return readKiB(dir+"/status", "RssAnon") })
}

// DiskReads returns how many bytes the disk has read for them.
func (p PIDs) DiskReads() (int64, error) {
	return p.sum(func(dir string) (int64, error) {
		value, err := readField(dir+"/io", "read_bytes")
		if err != nil {
			return 0, err
		}
		return strconv.ParseInt(value, 10, 64)
	})
}

// OpenFiles counts their descriptors, sockets included.
func (p PIDs) OpenFiles() (int64, error) {
	return p.sum(func(dir string) (int64, error) {
		entries, err := os.ReadDir(dir + "/fd")
		return int64(len(entries)), err
	})
}

func (p PIDs) sum(read func(procDir string) (int64, error)) (int64, error) {
	var total int64
	for _, pid := range p {
		n, err := read("/proc/" + strconv.Itoa(pid))
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

// cpuTicks adds utime and stime, fields 14 and 15 of /proc/PID/stat. Field 2 is
// the program's name in parentheses, and may hold spaces and parentheses itself.
func cpuTicks(stat string) (int64, error) {
	const firstField, utimeField = 3, 14
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	times := strings.Join(fields[min(utimeField-firstField, len(fields)):], " ")
	var user, system int64
	if _, err := fmt.Sscan(times, &user, &system); err != nil {
		return 0, fmt.Errorf("no CPU times in %q: %w", stat, err)
	}
	return user + system, nil
}
