package load

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// reply is a response, still in its connection's buffer.
type reply struct {
	code         int
	header, body []byte
}

// number returns the unsigned integer that directly follows prefix in the
// header. A prefix such as `"code":` cannot match inside a JSON string, where
// quotes are escaped.
func (r reply) number(prefix string) (n int64, ok bool) {
	// Searching from the opening quote would stop at every other quote.
	name := []byte(prefix[1:])
	for rest := r.header; ; {
		at := bytes.Index(rest, name)
		if at < 0 {
			return 0, false
		}
		wholeName := at > 0 && rest[at-1] == '"'
		rest = rest[at+len(name):]
		if wholeName {
			for ; len(rest) > 0 && '0' <= rest[0] && rest[0] <= '9'; rest = rest[1:] {
				n, ok = n*10+int64(rest[0]-'0'), true
			}
			return n, ok
		}
	}
}

// refusal describes a reply that is not a success.
func (r reply) refusal() string {
	var header struct{ Remark string }
	if err := json.Unmarshal(r.header, &header); err != nil {
		header.Remark = string(r.header)
	}
	return "code " + strconv.Itoa(r.code) + ": " + header.Remark
}
