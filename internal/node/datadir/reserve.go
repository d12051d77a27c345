package datadir

import (
	"errors"
	"io/fs"
	"runtime"

	"github.com/gantrymq/gantry/internal/disk"
)

// Sends stop well before the disk is full, but another program may fill it. Starting takes a few writes, and
// freeing space takes a command and a checkpoint. The reserve file holds the room for those.
const (
	reserveFile  = "reserve"
	reserveBytes = 16 << 20
	// The disk counts as full below this. It is more than a replica needs to resume writing.
	fullBytes = 2 << 20
	// A running node leaves startsBytes in the file, since whatever filled the disk may take the rest too.
	// A start that finds less than oneStartBytes free takes that much.
	startsBytes, oneStartBytes = 2 << 20, 256 << 10
)

// KeepReserve gives most of the reserve file's space back if the disk is full, and takes it again once that
// leaves as much free.
func (d Dir) KeepReserve() error {
	free := disk.UsageOf(d.FS, d.Path).FreeBytes
	held, err := d.reserved()
	switch {
	case err != nil:
		return err
	case free < fullBytes && held > startsBytes:
		d.Logger.Warn("the disk is full, so the node is giving up its reserve file; free some space", "file", d.join(reserveFile))
		return d.shrinkReserve(startsBytes)
	case held < reserveBytes && free >= 2*reserveBytes:
		return d.makeReserve()
	}
	return nil
}

// MakeRoomToStart is [Dir.KeepReserve] for a node that is about to open its replicas.
func (d Dir) MakeRoomToStart() error {
	if err := d.KeepReserve(); err != nil || disk.UsageOf(d.FS, d.Path).FreeBytes >= oneStartBytes {
		return err
	}
	held, err := d.reserved()
	if held == 0 {
		return err
	}
	return d.shrinkReserve(max(0, held-oneStartBytes))
}

func (d Dir) reserved() (bytes int64, _ error) {
	info, err := d.FS.Stat(d.join(reserveFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (d Dir) shrinkReserve(bytes int64) error {
	err := d.FS.Truncate(d.join(reserveFile), bytes)
	if disk.IsNoSpace(err) { // a copy-on-write file system may be too full to shorten a file
		return d.FS.Remove(d.join(reserveFile))
	}
	return err
}

func (d Dir) makeReserve() error {
	path := d.join(reserveFile)
	file, err := disk.Create(d.FS, path)
	if err != nil {
		return err
	}
	// Only on Linux does Preallocate do anything. It spares the writing, but leaves the file's size alone.
	if runtime.GOOS == "linux" && file.Preallocate(0, reserveBytes) == nil {
		err = d.FS.Truncate(path, reserveBytes)
	} else {
		_, err = file.Write(make([]byte, reserveBytes))
	}
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close(), disk.SyncDir(d.FS, d.Path))
}
