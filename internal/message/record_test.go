package message

import (
	"net/netip"
	"reflect"
	"testing"

	"github.com/gantrymq/gantry/internal/testkit"
)

var full = Record{Topic: 300, Queue: 2, StoredAt: 64, Message: Message{
	Key: []byte{}, Body: []byte("hi"),
	Headers: []Header{{[]byte("TAGS"), []byte("a")}, {[]byte("n"), nil}, {[]byte("TAGS"), []byte("b")}},
	Codec:   Zstd, ProducedAt: -1, Origin: netip.MustParseAddrPort("127.0.0.1:80"), Flag: -2, Attempts: 3,
	Sequence: Sequence{Producer: 9, Epoch: 1, Number: 2},
}}

func TestRecordFormatIsUnchanged(t *testing.T) {
	testkit.WantBytes(t, full.Append(nil), `
		ac02 02 8001 01 03 03 06
		09 02 04
		057f000001 50
		01 03  0554414753 0261  026e 00  0554414753 0262  036869`)
}

func TestTagHashIsUnchanged(t *testing.T) {
	for tag, want := range map[string]uint32{"": 0x811c9dc5, "a": 0xe40c292c, "foobar": 0xbf9cf968} {
		if got := HashTag([]byte(tag)); got != want {
			t.Errorf("HashTag(%q) = %#x, want %#x", tag, got, want)
		}
	}
}

func TestDecodeKeepsNullApartFromEmptyAndNothingOfTheLastRecord(t *testing.T) {
	var got Record
	ipv6 := Record{Message: Message{Headers: []Header{}, Origin: netip.MustParseAddrPort("[::1]:9")}}
	for _, want := range []Record{full, {Message: Message{Headers: []Header{}}}, ipv6} {
		testkit.Must(t, got.Decode(want.Append(nil)))
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestRecordThatIsCutShortIsRefused(t *testing.T) {
	encoded := full.Append(nil)
	for n := range encoded {
		if new(Record).Decode(encoded[:n]) == nil {
			t.Errorf("%d of %d bytes passed for a record", n, len(encoded))
		}
	}
}

func TestLastOfRepeatedHeadersCounts(t *testing.T) {
	if got := full.Tag(); string(got) != "b" {
		t.Errorf("the tag is %q, want b", got)
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(full.Append(nil))
	f.Add(new(Record).Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Record
		if first.Decode(data) != nil {
			return
		}
		if err := second.Decode(first.Append(nil)); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
