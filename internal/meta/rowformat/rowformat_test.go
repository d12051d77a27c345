package rowformat

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/testkit"
)

type part struct {
	Count int32 `row:"1"`
}

type sample struct {
	ID     uint64            `row:"1"`
	Name   string            `row:"2"`
	On     bool              `row:"3"`
	Age    time.Duration     `row:"4"`
	At     time.Time         `row:"5"`
	Parts  []part            `row:"6,shared"`
	Labels map[string]string `row:"7,shared"`
	Ends   [2]int64          `row:"8"`
	Empty  *part             `row:"9"`
	Rare   []float64         `row:"20,json"`
}

var full = sample{
	ID: 300, Name: "a", On: true, Age: -2, At: time.Unix(3, 4).UTC(), Parts: []part{{5}, {}, {6}},
	Labels: map[string]string{"y": "", "x": "1"}, Ends: [2]int64{0, 7}, Empty: &part{}, Rare: []float64{1.5},
}

func encode(t testing.TB, row any) []byte {
	t.Helper()
	encoded, err := Append(nil, row)
	testkit.Must(t, err)
	return encoded
}

func TestEachKindOfValueKeepsItsBytes(t *testing.T) {
	want := strings.ReplaceAll("01 08ac02 120161 1801 2003 2a0408061008 320a0a02080a0a000a02080c 3a0b0a01781201310a01791200 "+
		"42040800080e 4a00 a201055b312e355d", " ", "")
	for range 20 { // a map is walked in another order each time
		if got := hex.EncodeToString(encode(t, &full)); got != want {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
	}
}

func TestARowReadsTheSameFromBothForms(t *testing.T) {
	for _, row := range []sample{{}, full, {Name: "a\xff\xfeb" + strings.Repeat("c", 20_000), At: time.Unix(-1, 5).UTC()}} {
		text, err := json.Marshal(row)
		testkit.Must(t, err)
		var d Decoder
		var fromJSON, fromBinary sample
		testkit.Must(t, d.Decode(text, &fromJSON))
		testkit.Must(t, d.Decode(encode(t, &row), &fromBinary))
		if !reflect.DeepEqual(fromJSON, fromBinary) {
			t.Errorf("JSON gives %.200v, and binary %.200v", fromJSON, fromBinary)
		}
	}
}

func TestAFieldThatIsNotKnownIsIgnored(t *testing.T) {
	var older struct {
		Name string `row:"2"`
	}
	testkit.Must(t, new(Decoder).Decode(encode(t, &full), &older))
	if older.Name != full.Name {
		t.Errorf("got %+v", older)
	}
}

func TestAStructIsStoredWholeOrNotAtAll(t *testing.T) {
	for want, row := range map[string]any{
		"the field B of": &struct {
			A int `row:"1"`
			B int
		}{},
		"have the same number": &struct {
			A, B int `row:"1"`
		}{},
		`unknown option "sharde"`: &struct {
			A int `row:"1,sharde"`
		}{},
		"cannot hold 1.5": &struct {
			A float64 `row:"1"`
		}{1.5},
	} {
		_, err := Append(nil, row)
		testkit.WantError(t, err, want)
	}
}

func TestAMalformedRowIsRefused(t *testing.T) {
	for what, row := range map[string]string{
		"a string that is cut short": "01120561",
		"a number for a string":      "011001",
		"a string for a number":      "010a0161",
		"a field twice":              "0108010801",
		"a count beyond its type":    "014a06088080808020",
		"too many elements":          "014206080008000800",
		"a key with no value":        "013a030a0178",
	} {
		encoded, err := hex.DecodeString(row)
		testkit.Must(t, err)
		if err := new(Decoder).Decode(encoded, new(sample)); err != errMalformed { //nolint:errorlint // it is not wrapped
			t.Errorf("%s: got %v", what, err)
		}
	}
}

func TestRowsShareABoundedNumberOfValues(t *testing.T) {
	var d Decoder
	var first, second sample
	testkit.Must(t, d.Decode(encode(t, &full), &first))
	testkit.Must(t, d.Decode(encode(t, &full), &second))
	if &first.Parts[0] != &second.Parts[0] || cap(first.Parts) != len(first.Parts) {
		t.Errorf("the parts are at %p and %p, with room for %d", first.Parts, second.Parts, cap(first.Parts))
	}
	for i := range maxShared + 1 {
		row, back := sample{Labels: map[string]string{"n": fmt.Sprint(i)}}, sample{}
		testkit.Must(t, d.Decode(encode(t, &row), &back))
		if !reflect.DeepEqual(row, back) || len(d.shared) > maxShared {
			t.Fatalf("%+v came back as %+v, with %d values remembered", row, back, len(d.shared))
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(f, &full)[1:])
	f.Fuzz(func(t *testing.T, fields []byte) {
		var d Decoder
		var first, second, third sample
		if d.Decode(append([]byte{binaryMark}, fields...), &first) != nil {
			return
		}
		// The first writing may mend a string.
		testkit.Must(t, d.Decode(encode(t, &first), &second))
		testkit.Must(t, d.Decode(encode(t, &second), &third))
		if !bytes.Equal(encode(t, &second), encode(t, &third)) {
			t.Errorf("%+v came back as %+v", second, third)
		}
	})
}
