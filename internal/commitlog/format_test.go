package commitlog

import (
	"encoding/binary"
	"errors"
	"testing"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/testkit"
)

func TestSegmentFormatIsUnchanged(t *testing.T) {
	f := newFixture(t, 100)
	must(t, f.Close())
	must(t, disk.WriteFile(f.fs, f.path(0), segmentHeader{salt: 0x11223344, firstIndex: 1}.encode()))
	must(t, f.open())
	must(t, f.tryAppend([]byte("hello")))
	must(t, errors.Join(f.Sync(), f.Note()))
	f.add(1)

	testkit.WantBytes(t, f.content("/log/00000000000000000000.log"), `
		474e5452594c4f47 01000000 44332211 0000000000000000 0100000000000000 3ea48ee2

		e18a1b5a 4cbb719a 05000000 00000000 0100000000000000 0100000000000000 0000000000000000 24000000
		68656c6c6f

		d2017a44 00000000 00000000 10000000 0000000000000000 0200000000000000 0500000000000000 55000000

		af75bf55 991e88e1 10000000 11000000 0000000000000000 0200000000000000 0500000000000000 55000000
		00000000 00000000 24000000 81000000`)
	if want := "/log/00000000000000000005.log"; f.last().path != want {
		t.Errorf("the next segment is %s, want %s", f.last().path, want)
	}
}

func TestNewerSegmentFormatIsRefused(t *testing.T) {
	header := segmentHeader{}.encode()
	header[8] = formatVersion + 1
	binary.LittleEndian.PutUint32(header[32:], checksum(header[:32]))
	_, err := decodeSegmentHeader(header)
	testkit.WantError(t, err, "has format 2", "reads format 1")
}
