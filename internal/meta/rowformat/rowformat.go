// Package rowformat is the binary form of the rows that a node may have a million of. It belongs to
// cluster version 2; before that, those rows are JSON.
//
// A binary row is the byte 1, with which no JSON starts, and then a struct in the wire format of Protocol Buffers:
//
//	bool, unsigned integer   a varint
//	signed integer           a zigzag varint
//	string                   its bytes
//	struct                   its fields that are not zero
//	time                     Unix seconds as field 1 and nanoseconds as field 2; it is read as UTC
//	slice, array             each element as field 1
//	map                      each key as field 1 and then its value as field 2, in the order of the keys
//	pointer                  what it points to
//
// Every exported field has its number in a tag such as `row:"7"`, or the struct cannot be stored. A number is never
// used again. As with JSON, a reader ignores a field that it does not know. A tag may have one option:
//
//	shared   rows that have the same value get one copy of it in memory, so nobody may change that
//	json     the field is stored as its JSON, which suits a rare one whose types have no numbers
package rowformat

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	binaryMark = 1
	// maxNumber bounds the table in which a field is looked up.
	maxNumber = 1023

	elementNumber, valueNumber = 1, 2
)

var timeType = reflect.TypeFor[time.Time]()

// A timestamp is a time as it is stored.
type timestamp struct {
	Seconds     int64 `row:"1"`
	Nanoseconds int64 `row:"2"`
}

// IsBinary reports whether a stored row is binary, and not JSON.
func IsBinary(row []byte) bool { return len(row) > 0 && row[0] == binaryMark }

// HasNumbers reports whether a type, or what it points to, is a struct that is meant to be stored in binary.
func HasNumbers(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		if t.Field(i).Tag.Get("row") != "" {
			return true
		}
	}
	return false
}

type field struct {
	index        int // in the struct
	shared, json bool
}

// layouts has the result of fieldsOf for each type.
var layouts sync.Map

// fieldsOf returns a struct's fields by their numbers, with nil for a number that has none.
func fieldsOf(t reflect.Type) ([]*field, error) {
	if known, found := layouts.Load(t); found {
		return known.([]*field), nil
	}
	var fields []*field
	for i := range t.NumField() {
		f := t.Field(i)
		if !f.IsExported() {
			continue
		}
		text, option, _ := strings.Cut(f.Tag.Get("row"), ",")
		number, err := strconv.Atoi(text)
		switch {
		case err != nil || number < 1 || number > maxNumber:
			return nil, fmt.Errorf("the field %s of %s needs a number from 1 to %d in its row tag", f.Name, t, maxNumber)
		case number < len(fields) && fields[number] != nil:
			return nil, fmt.Errorf("the fields %s and %s of %s have the same number", t.Field(fields[number].index).Name, f.Name, t)
		case option != "" && option != "shared" && option != "json":
			return nil, fmt.Errorf("the field %s of %s has the unknown option %q in its row tag", f.Name, t, option)
		}
		fields = append(fields, make([]*field, max(number+1-len(fields), 0))...)
		fields[number] = &field{index: i, shared: option == "shared", json: option == "json"}
	}
	layouts.Store(t, fields)
	return fields, nil
}
