package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Evict asks the kernel to drop the files under dir from the page cache, and no others. It returns
// how many of their bytes are still cached. mappers are the processes that may have mapped them.
func Evict(dir string, mappers PIDs) (cached int64, _ error) {
	dir, err := filepath.EvalSymlinks(dir) // as /proc spells it
	if err != nil {
		return 0, err
	}
	if err := FlushDisk(dir); err != nil { // dirty pages would stay
		return 0, err
	}
	for _, pid := range mappers {
		if err := pageOut(pid, dir); err != nil {
			return 0, err
		}
	}
	return sumFiles(dir, evictFile)
}

// pageOut drops the pages of files under dir that a process has mapped, which fadvise passes over.
// It fails with [fs.ErrPermission] if there are some and this process lacks CAP_SYS_NICE.
func pageOut(pid int, dir string) error {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil {
		return err
	}
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return os.NewSyscallError("pidfd_open", err)
	}
	defer func() { _ = unix.Close(process) }()
	for line := range strings.Lines(string(maps)) {
		if !strings.Contains(line, " "+dir+"/") {
			continue
		}
		var start, end uintptr
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err != nil {
			return fmt.Errorf("no addresses in %q: %w", line, err)
		}
		iovec := [2]uintptr{start, end - start}
		_, _, errno := unix.Syscall6(unix.SYS_PROCESS_MADVISE, uintptr(process), uintptr(unsafe.Pointer(&iovec)), 1, unix.MADV_PAGEOUT, 0, 0)
		if errno != 0 && errno != unix.ENOMEM { // which says that it has been unmapped since
			return os.NewSyscallError("process_madvise", errno)
		}
	}
	return nil
}

// evictFile returns how much of the file stayed in the page cache.
func evictFile(path string, info fs.FileInfo) (cached int64, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }() // it is only read
	if err := unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED); err != nil || info.Size() == 0 {
		return 0, os.NewSyscallError("fadvise", err)
	}
	mapped, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return 0, os.NewSyscallError("mmap", err)
	}
	pages := make([]byte, (len(mapped)-1)/os.Getpagesize()+1)
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapped[0])), uintptr(len(mapped)), uintptr(unsafe.Pointer(&pages[0])))
	if errno != 0 {
		err = os.NewSyscallError("mincore", errno)
	}
	for _, page := range pages {
		cached += int64(page&1) * int64(os.Getpagesize())
	}
	// The zeros that were read ahead from a hole spare no disk read.
	return min(cached, allocatedBytes(info)), errors.Join(err, unix.Munmap(mapped))
}

// allocatedBytes counts a file's blocks: what was set aside past its end, and none of its holes.
func allocatedBytes(info fs.FileInfo) int64 { return 512 * info.Sys().(*syscall.Stat_t).Blocks }
