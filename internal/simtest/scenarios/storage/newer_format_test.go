package storage

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
	"github.com/gantrymq/gantry/internal/replica/statedb"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

func editFile(path string, edit func([]byte) []byte) error {
	data, err := os.ReadFile(path)
	return errors.Join(err, os.WriteFile(path, edit(data), 0o600))
}

// appendEntry adds to a group's log what a newer Gantry wrote just before it was killed.
func appendEntry(group string, kind commitlog.Kind, payload []byte) error {
	l, err := commitlog.Open(commitlog.Options{FS: disk.OS, Dir: filepath.Join(group, "log"), SegmentBytes: 1 << 20, Applied: 1, Logger: slog.Default()})
	if err != nil {
		return err
	}
	_, err = l.Append(commitlog.Entry{Term: 2, Index: l.Bounds().NextIndex, Kind: kind, Payload: payload})
	return errors.Join(err, l.Close())
}

func TestNewerFormatInAnyLayerIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNodeOnDisk(t)
		s.Send("orders", 0, "kept")
		s.Stop()
		original := s.Config.DataDir
		refuses := func(layer string, advance func(dir string) error) {
			t.Log(layer)
			s.Config.DataDir = t.TempDir()
			Must(t, os.CopyFS(s.Config.DataDir, os.DirFS(original)))
			Must(t, advance(s.Config.DataDir))
			before := Fingerprint(t, disk.OS, s.Config.DataDir)
			WantError(t, s.Boot(), s.Config.DataDir, "use a newer Gantry")
			_, said := RunGantry(t, 1, nil, "verify", "--data", s.Config.DataDir)
			WantText(t, said, "use a newer Gantry")
			Want(t, "the folder", Fingerprint(t, disk.OS, s.Config.DataDir), before)
		}
		refuses("folder", func(dir string) error {
			return errors.Join(os.Remove(filepath.Join(dir, "LOCK")), editFile(filepath.Join(dir, "node.json"), func(data []byte) []byte {
				return []byte(strings.Replace(string(data), `"format": `, `"format": 9`, 1))
			}))
		})
		refuses("catalog table", func(dir string) error {
			return appendEntry(filepath.Join(dir, "catalog"), 0, command.Append(nil, command.Type{Kind: 1, Version: 1}, []byte{0, '?', 0, 0}))
		})
		for layer, advance := range map[string]func(group string) error{
			"segment": func(group string) error {
				return editFile(filepath.Join(group, "log", "00000000000000000000.log"), func(data []byte) []byte {
					data[8]++
					binary.LittleEndian.PutUint32(data[32:], crc32.Checksum(data[:32], crc32.MakeTable(crc32.Castagnoli)))
					return data
				})
			},
			"vote": func(group string) error {
				return editFile(filepath.Join(group, "vote"), func(data []byte) []byte { data[9]++; command.End(data); return data })
			},
			"rows": func(group string) error {
				db, err := statedb.Open(disk.OS, filepath.Join(group, "state"), 1<<20, slog.Default())
				Must(t, err)
				return errors.Join(db.Save(func(b statedb.Batch) error { b.Set([]byte("\x00format"), []byte("2")); return nil }), db.Close())
			},
			"Pebble": func(group string) error {
				return os.WriteFile(filepath.Join(group, "state", "marker.format-version.000099.099"), nil, 0o600)
			},
			"command": func(group string) error {
				return appendEntry(group, 0, command.Append(nil, command.Type{Kind: 1, Version: 99}, nil))
			},
			"entry": func(group string) error { return appendEntry(group, 2, nil) },
		} {
			for _, group := range []string{"catalog", "broker"} {
				refuses(group+" "+layer, func(dir string) error { return advance(filepath.Join(dir, group)) })
			}
		}
	})
}
