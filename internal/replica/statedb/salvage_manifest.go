package statedb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/gantrymq/gantry/internal/disk"
)

// A tableFile is a table, and as much as is known of what it holds.
type tableFile struct {
	path  string
	holds unreadRange
}

func presentTables(fsys disk.FS, dir string) (tables []tableFile, _ error) {
	names, err := fsys.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, name := range names {
		if filepath.Ext(name) == tableSuffix {
			tables = append(tables, tableFile{path: filepath.Join(dir, name), holds: unreadRange{newest: anySeqNum}})
		}
	}
	return tables, nil
}

func readOnlyOptions(fsys disk.FS, dir string) *pebble.Options {
	options := newDB(disk.ReadOnly(fsys), dir, slog.New(slog.DiscardHandler)).options(1 << 20)
	options.ReadOnly, options.DisableConsistencyCheck = true, true
	return options
}

// unknownTable matches what Pebble says of a table that is absent.
var unknownTable = regexp.MustCompile(`file (\d+) .*unknown to the objstorage provider`)

// listedTables returns the tables that the manifest lists. Only Pebble can read a manifest, and only if each table
// has a file. So it is given a directory in memory, with the corrected manifest and with empty tables.
func listedTables(fsys disk.FS, dir string) ([]tableFile, error) {
	names, err := fsys.List(dir)
	if err != nil {
		return nil, err
	}
	memory := memoryFS{vfs.NewMem()}
	if err := memory.MkdirAll("/state", 0o700); err != nil {
		return nil, err
	}
	for _, name := range names {
		var data []byte
		if strings.HasPrefix(name, manifestPrefix) {
			data, _ = disk.ReadFile(fsys, filepath.Join(dir, name)) // if it is the current one, it is found to be cut short
			correctManifest(data)
		}
		if err := disk.WriteFile(memory, "/state/"+name, data); err != nil {
			return nil, err
		}
	}
	for absent := ""; ; {
		tables, err := readTableList(memory, dir)
		if err == nil {
			return tables, nil
		}
		match := unknownTable.FindStringSubmatch(err.Error())
		if match == nil || match[1] == absent {
			return nil, err
		}
		absent = match[1]
		if err := disk.WriteFile(memory, "/state/"+absent+tableSuffix, nil); err != nil {
			return nil, err
		}
	}
}

type memoryFS struct{ vfs.FS }

func (memoryFS) Truncate(string, int64) error { return errors.ErrUnsupported }

func readTableList(memory memoryFS, dir string) (tables []tableFile, err error) {
	defer recoverPebble(&err)
	if _, err := readManifest(memory, "/state"); err != nil {
		return nil, err
	}
	db, err := pebble.Open("/state", readOnlyOptions(memory, "/state"))
	if err != nil {
		return nil, err
	}
	levels, err := db.SSTables()
	for _, t := range slices.Concat(levels...) {
		tables = append(tables, tableFile{
			path:  filepath.Join(dir, t.BackingSSTNum.String()+tableSuffix),
			holds: unreadRange{first: bytes.Clone(t.Smallest.UserKey), last: bytes.Clone(t.Largest.UserKey), newest: t.LargestSeqNum},
		})
	}
	return tables, errors.Join(err, db.Close())
}

// correctManifest corrects one wrong byte in each chunk of a manifest, unless that is in its length. A chunk does not
// cross the end of a block:
//
//	u32 checksum of the type and the payload | u16 length of the payload | u8 type | payload
func correctManifest(data []byte) {
	const blockBytes, typeAt = 32 << 10, checksumBytes + 2
	for block := range slices.Chunk(data, blockBytes) {
		for len(block) > typeAt {
			end := typeAt + 1 + int(binary.LittleEndian.Uint16(block[checksumBytes:]))
			if end > len(block) {
				break
			}
			checked := slices.Concat(block[:checksumBytes], block[typeAt:end])
			correct(checked, 0)
			copy(block, checked[:checksumBytes])
			copy(block[typeAt:end], checked[checksumBytes:])
			block = block[end:]
		}
	}
}
