package rowformat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// Append appends the binary form of the struct that row points to. Equal rows give equal bytes.
func Append(b []byte, row any) ([]byte, error) {
	e := encoder{b: append(b, binaryMark)}
	e.fields(reflect.ValueOf(row).Elem())
	return e.b, e.err
}

type encoder struct {
	b   []byte
	err error // the first
}

func (e *encoder) fields(v reflect.Value) {
	fields, err := fieldsOf(v.Type())
	e.err = cmp.Or(e.err, err)
	for number, f := range fields {
		switch {
		case f == nil || isEmpty(v.Field(f.index)):
		case f.json:
			text, err := json.Marshal(v.Field(f.index).Interface())
			e.err = cmp.Or(e.err, err)
			e.b = protowire.AppendBytes(protowire.AppendTag(e.b, protowire.Number(number), protowire.BytesType), text)
		default:
			e.value(protowire.Number(number), v.Field(f.index))
		}
	}
}

func isEmpty(v reflect.Value) bool {
	return v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}

func (e *encoder) value(number protowire.Number, v reflect.Value) {
	varint := func(n uint64) {
		e.b = protowire.AppendVarint(protowire.AppendTag(e.b, number, protowire.VarintType), n)
	}
	switch {
	case v.Kind() == reflect.Pointer && !v.IsNil():
		e.value(number, v.Elem())
	case v.Kind() == reflect.Bool:
		varint(protowire.EncodeBool(v.Bool()))
	case v.CanInt():
		varint(protowire.EncodeZigZag(v.Int()))
	case v.CanUint():
		varint(v.Uint())
	default:
		e.b = protowire.AppendTag(e.b, number, protowire.BytesType)
		start := len(e.b)
		e.contents(v)
		var length [10]byte
		e.b = slices.Insert(e.b, start, protowire.AppendVarint(length[:0], uint64(len(e.b)-start))...)
	}
}

// contents appends a value that is preceded by its length.
func (e *encoder) contents(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		text := v.String()
		if !utf8.ValidString(text) {
			text = string([]rune(text)) // as JSON does, so that a row means the same in both forms
		}
		e.b = append(e.b, text...)
	case kind == reflect.Slice || kind == reflect.Array:
		for i := range v.Len() {
			e.value(elementNumber, v.Index(i))
		}
	case kind == reflect.Map:
		for _, key := range slices.SortedFunc(v.Seq(), compareKeys) {
			e.value(elementNumber, key)
			e.value(valueNumber, v.MapIndex(key))
		}
	case v.Type() == timeType:
		at, _ := reflect.TypeAssert[time.Time](v)
		e.fields(reflect.ValueOf(timestamp{at.Unix(), int64(at.Nanosecond())}))
	case kind == reflect.Struct:
		e.fields(v)
	default:
		e.err = cmp.Or(e.err, fmt.Errorf("a row cannot hold %#v", v))
	}
}

func compareKeys(a, b reflect.Value) int {
	switch {
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	}
	return cmp.Compare(a.String(), b.String())
}
