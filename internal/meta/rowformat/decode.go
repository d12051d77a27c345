package rowformat

import (
	"encoding/json"
	"errors"
	"reflect"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// A Decoder remembers at most maxShared values to share, and none of more than maxSharedBytes.
const maxShared, maxSharedBytes = 4096, 1024

var errMalformed = errors.New("the row does not match its format")

// A Decoder reads rows. The zero value is ready. It is not safe for concurrent use.
type Decoder struct {
	shared map[sharedKey]reflect.Value
}

type sharedKey struct {
	field   *field
	encoded string
}

// Decode reads a row, binary or JSON, into the zero value that into points to. The value keeps no part of row.
func (d *Decoder) Decode(row []byte, into any) error {
	if !IsBinary(row) {
		return json.Unmarshal(row, into)
	}
	return d.value(&wireField{kind: protowire.BytesType, bytes: row[1:]}, reflect.ValueOf(into).Elem())
}

func (d *Decoder) value(w *wireField, v reflect.Value) error {
	kind, signed := v.Kind(), protowire.DecodeZigZag(w.varint)
	switch isVarint := w.kind == protowire.VarintType; {
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.value(w, v.Elem())
	case isVarint && kind == reflect.Bool:
		v.SetBool(w.varint != 0)
	case isVarint && v.CanInt() && !v.OverflowInt(signed):
		v.SetInt(signed)
	case isVarint && v.CanUint() && !v.OverflowUint(w.varint):
		v.SetUint(w.varint)
	case isVarint:
		return errMalformed
	case kind == reflect.String:
		v.SetString(string(w.bytes))
	case kind == reflect.Slice || kind == reflect.Array:
		return d.elements(w.bytes, v)
	case kind == reflect.Map:
		return d.entries(w.bytes, v)
	case v.Type() == timeType:
		var at timestamp
		err := d.fields(w.bytes, reflect.ValueOf(&at).Elem())
		*v.Addr().Interface().(*time.Time) = time.Unix(at.Seconds, at.Nanoseconds).UTC()
		return err
	case kind == reflect.Struct:
		return d.fields(w.bytes, v)
	default:
		return errMalformed
	}
	return nil
}

func (d *Decoder) fields(b []byte, v reflect.Value) error {
	fields, err := fieldsOf(v.Type())
	var w wireField
	for last := protowire.Number(0); err == nil && len(b) > 0; last = w.number {
		// A repeated field would be added to a value that may be shared.
		if b, err = w.cut(b); err != nil || w.number <= last {
			return errMalformed
		}
		if int(w.number) >= len(fields) || fields[w.number] == nil {
			continue
		}
		switch f := fields[w.number]; {
		case f.json:
			err = json.Unmarshal(w.bytes, v.Field(f.index).Addr().Interface())
		case f.shared && w.kind == protowire.BytesType && len(w.bytes) <= maxSharedBytes:
			err = d.sharedValue(f, &w, v.Field(f.index))
		default:
			err = d.value(&w, v.Field(f.index))
		}
	}
	return err
}

func (d *Decoder) sharedValue(f *field, w *wireField, v reflect.Value) error {
	known, found := d.shared[sharedKey{f, string(w.bytes)}]
	if !found {
		known = reflect.New(v.Type()).Elem()
		if err := d.value(w, known); err != nil {
			return err
		}
		if d.shared == nil || len(d.shared) >= maxShared {
			d.shared = map[sharedKey]reflect.Value{}
		}
		d.shared[sharedKey{f, string(w.bytes)}] = known
	}
	v.Set(known)
	return nil
}

func (d *Decoder) elements(b []byte, v reflect.Value) (err error) {
	var w wireField
	for i := 0; len(b) > 0; i++ {
		if v.Kind() == reflect.Slice {
			v.Grow(1)
			v.SetLen(i + 1)
		}
		if b, err = w.cut(b); err != nil || w.number != elementNumber || i >= v.Len() {
			return errMalformed
		}
		if err := d.value(&w, v.Index(i)); err != nil {
			return err
		}
	}
	if v.Kind() == reflect.Slice {
		v.SetCap(v.Len()) // so that appending to a shared slice copies it
	}
	return nil
}

func (d *Decoder) entries(b []byte, v reflect.Value) (err error) {
	var w wireField
	for len(b) > 0 {
		entry := [...]reflect.Value{reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()}
		for i, number := range [...]protowire.Number{elementNumber, valueNumber} {
			if b, err = w.cut(b); err != nil || w.number != number {
				return errMalformed
			}
			if err := d.value(&w, entry[i]); err != nil {
				return err
			}
		}
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		v.SetMapIndex(entry[0], entry[1])
	}
	return nil
}

// A wireField is one field of an encoded value.
type wireField struct {
	number protowire.Number
	kind   protowire.Type
	varint uint64
	bytes  []byte
}

// cut reads the first field of b, and returns the rest.
func (w *wireField) cut(b []byte) ([]byte, error) {
	var size int
	*w = wireField{}
	if w.number, w.kind, size = protowire.ConsumeTag(b); size < 0 {
		return nil, errMalformed
	}
	switch b = b[size:]; w.kind {
	case protowire.VarintType:
		w.varint, size = protowire.ConsumeVarint(b)
	case protowire.BytesType:
		w.bytes, size = protowire.ConsumeBytes(b)
	default:
		return nil, errMalformed
	}
	if size < 0 {
		return nil, errMalformed
	}
	return b[size:], nil
}
