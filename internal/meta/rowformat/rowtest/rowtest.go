// Package rowtest checks that the binary form of a row holds every field of its type.
package rowtest

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/meta/rowformat"
)

// Fields fails the test unless a row with a value in every exported field is read back as it was written.
// For a golden file, it returns a line such as "table(t).5.2 is read" for each field, which pins its number.
func Fields(t *testing.T, path string, of reflect.Type) []string {
	t.Helper()
	var f filler
	row, back := reflect.New(of), reflect.New(of)
	f.fill(path, row.Elem())
	encoded, err := rowformat.Append(nil, row.Interface())
	if err == nil {
		err = new(rowformat.Decoder).Decode(encoded, back.Interface())
	}
	if err != nil || !reflect.DeepEqual(row.Interface(), back.Interface()) {
		t.Errorf("%s: %+v came back as %+v, %v", path, row.Elem(), back.Elem(), err)
	}
	return f.lines
}

// A filler gives each part of a value another number.
type filler struct {
	next  int64
	lines []string
}

// fill adds no lines for the path "".
func (f *filler) fill(path string, v reflect.Value) {
	f.next = f.next%100 + 1
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(-f.next)
	case v.CanUint():
		v.SetUint(uint64(f.next))
	case v.CanFloat():
		v.SetFloat(float64(f.next))
	case kind == reflect.String:
		v.SetString(fmt.Sprint("text ", f.next))
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(path, v.Elem())
	case kind == reflect.Slice || kind == reflect.Array:
		if kind == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		}
		for i := range v.Len() {
			f.fill(path, v.Index(i))
			path = ""
		}
	case kind == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		f.fill("", key)
		f.fill(path, value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(f.next, f.next).UTC()))
	case kind == reflect.Struct:
		f.fillFields(path, v)
	default:
		panic(fmt.Sprintf("%s: a row cannot hold a %s", path, v.Type()))
	}
}

func (f *filler) fillFields(path string, v reflect.Value) {
	for field, value := range v.Fields() {
		if !field.IsExported() {
			continue
		}
		number, option, _ := strings.Cut(field.Tag.Get("row"), ",")
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			name = "embedded"
		}
		inner := ""
		switch {
		case path == "":
		case option == "json":
			f.lines = append(f.lines, fmt.Sprintf("%s.%s is %s as JSON", path, number, name))
		default:
			inner = path + "." + number
			f.lines = append(f.lines, fmt.Sprintf("%s is %s%s", inner, name, signOf(field.Type)))
		}
		f.fill(inner, value)
	}
}

// signOf tells the two kinds of integer apart, which are stored differently and are alike in JSON.
func signOf(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map:
		return signOf(t.Elem())
	case reflect.Zero(t).CanUint():
		return ", unsigned"
	}
	return ""
}
