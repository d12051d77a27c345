package load

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"net"
	"strconv"
	"sync"
	"testing"
)

// request is a frame as a general JSON decoder sees it.
type request struct {
	Code, Opaque int
	ExtFields    map[string]string
	body         []byte
}

func (r request) number(field string) int64 {
	n, err := strconv.ParseInt(r.ExtFields[field], 10, 64)
	if err != nil {
		return -1
	}
	return n
}

func readRequest(in io.Reader) (request, error) {
	var prefix struct{ RestBytes, HeaderBytes uint32 }
	if err := binary.Read(in, binary.BigEndian, &prefix); err != nil {
		return request{}, err
	}
	rest := make([]byte, prefix.RestBytes-4)
	if _, err := io.ReadFull(in, rest); err != nil {
		return request{}, err
	}
	r := request{body: rest[prefix.HeaderBytes:]}
	err := json.Unmarshal(rest[:prefix.HeaderBytes], &r)
	return r, err
}

type response struct {
	Remark    string            `json:"remark,omitempty"`
	Code      int               `json:"code"`
	Flag      int               `json:"flag"`
	Opaque    int               `json:"opaque"`
	ExtFields map[string]string `json:"extFields,omitempty"`
	body      []byte
}

func (r response) writeTo(out io.Writer) error {
	header, err := json.Marshal(r)
	if err != nil {
		return err
	}
	frame := binary.BigEndian.AppendUint32(nil, uint32(4+len(header)+len(r.body)))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(header)))
	_, err = out.Write(append(append(frame, header...), r.body...))
	return err
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return ln
}

// startBroker serves requests with handle, and returns its address. Before each
// response it sends a one-way request of its own, as a broker may.
func startBroker(t *testing.T, handle func(request) response) string {
	t.Helper()
	ln := listen(t)
	var running sync.WaitGroup
	t.Cleanup(func() {
		_ = ln.Close()
		running.Wait()
	})
	running.Go(func() {
		for c, err := ln.Accept(); err == nil; c, err = ln.Accept() {
			running.Go(func() {
				defer func() { _ = c.Close() }()
				for r, err := readRequest(c); err == nil; r, err = readRequest(c) {
					answer := handle(r)
					answer.Flag, answer.Opaque = flagResponse, r.Opaque
					membersChanged := response{Code: 40, Flag: 2}
					if membersChanged.writeTo(c) != nil || answer.writeTo(c) != nil {
						return
					}
				}
			})
		}
	})
	return ln.Addr().String()
}
