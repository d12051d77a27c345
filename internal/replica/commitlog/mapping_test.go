package commitlog

import (
	"bytes"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
)

// These tests are on real files, since those in memory cannot be mapped.

const recordBytes = 5000

func recordAt(at command.Position) []byte {
	return bytes.Repeat([]byte{byte(at / recordBytes)}, recordBytes)
}

func openOnDisk(t *testing.T) *Log {
	l, err := Open(Options{FS: disk.OS, Dir: t.TempDir(), SegmentBytes: 256 << 10, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(l.closeFiles)
	return l
}

func appendRecords(t *testing.T, l *Log, count int) {
	for range count {
		b := l.Bounds()
		_, err := l.Append(Entry{Term: 1, Index: b.NextIndex, Payload: recordAt(b.End)})
		must(t, err)
	}
}

func TestNeighbouringReadsAreRightAsTheLogGrowsAndShedsPages(t *testing.T) {
	l := openOnDisk(t)
	for range 12 {
		appendRecords(t, l, 17)
		r := l.NewReader()
		for at := command.Position(0); at < l.Bounds().End; at += 3 * recordBytes {
			got, err := r.Read(at, recordBytes, 0)
			must(t, err)
			if !bytes.Equal(got, recordAt(at)) {
				t.Fatalf("position %d has other bytes than were written", at)
			}
			if at%(31*recordBytes) == 0 {
				l.ShedIdleMappings(0)
			}
		}
		r.Close()
	}
}

func TestAFileCutUnderAReaderIsAnErrorAndNoCrash(t *testing.T) {
	l := openOnDisk(t)
	appendRecords(t, l, 20)
	r := l.NewReader()
	defer r.Close()
	for i := range command.Position(readsBeforeMapping) {
		_, err := r.Read(i%3*recordBytes, recordBytes, 0)
		must(t, err)
	}
	if runtime.GOOS == "linux" && r.view.file.mapping.Load().blocks[0].residentTo.Load() == 0 {
		t.Fatal("the file is not read through its mapping")
	}
	path := l.path(0)
	must(t, os.Truncate(path, 3*recordBytes))
	if _, err := r.Read(10*recordBytes, recordBytes, 0); err == nil || !strings.Contains(err.Error(), path) {
		t.Fatalf("got %v, want an error that names the file", err)
	}
}
