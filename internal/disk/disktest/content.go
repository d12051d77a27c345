package disktest

import (
	"bytes"
	"slices"
)

const pageBytes = 4096

var zeroPage [pageBytes]byte

// A content is a file's bytes, in pages that copies share until one of them writes. So a sync costs no more
// than what was written, and a copy of the disk copies no data.
type content struct {
	pages []page
	size  int64
}

type page struct {
	bytes  *[pageBytes]byte // nil if all are zero
	shared bool
}

func (p page) readable() []byte {
	if p.bytes == nil {
		return zeroPage[:]
	}
	return p.bytes[:]
}

func (p *page) writable() []byte {
	if p.bytes == nil || p.shared {
		*p = page{bytes: (*[pageBytes]byte)(bytes.Clone(p.readable()))}
	}
	return p.bytes[:]
}

func (c *content) clone() content {
	for i := range c.pages {
		c.pages[i].shared = true
	}
	return content{slices.Clone(c.pages), c.size}
}

// resize cuts the content short, or extends it with zeros.
func (c *content) resize(size int64) {
	if size < c.size && size%pageBytes != 0 {
		clear(c.pages[size/pageBytes].writable()[size%pageBytes:])
	}
	count := int((size + pageBytes - 1) / pageBytes)
	c.pages = c.pages[:min(count, len(c.pages))]
	c.pages = append(c.pages, make([]page, count-len(c.pages))...)
	c.size = size
}

func (c *content) read(p []byte, offset int64) (n int) {
	p = p[:max(0, min(int64(len(p)), c.size-offset))]
	for n < len(p) {
		at := offset + int64(n)
		n += copy(p[n:], c.pages[at/pageBytes].readable()[at%pageBytes:])
	}
	return n
}

func (c *content) write(p []byte, offset int64) {
	c.resize(max(c.size, offset+int64(len(p))))
	for len(p) > 0 {
		n := pageBytes
		if offset%pageBytes == 0 && bytes.HasPrefix(p, zeroPage[:]) {
			c.pages[offset/pageBytes] = page{}
		} else {
			n = copy(c.pages[offset/pageBytes].writable()[offset%pageBytes:], p)
		}
		p, offset = p[n:], offset+int64(n)
	}
}

// copyFrom takes a span of another content's bytes, as far as it has them.
func (c *content) copyFrom(source *content, s span) {
	s.end = min(s.end, source.size)
	if s.start >= s.end {
		return
	}
	c.resize(max(c.size, s.end))
	for at := s.start; at < s.end; {
		i, within := at/pageBytes, at%pageBytes
		n := min(pageBytes-within, s.end-at)
		if n == pageBytes {
			source.pages[i].shared = true
			c.pages[i] = source.pages[i]
		} else {
			copy(c.pages[i].writable()[within:within+n], source.pages[i].readable()[within:])
		}
		at += n
	}
}

func (c *content) flip(offset int64) {
	if offset < c.size {
		c.pages[offset/pageBytes].writable()[offset%pageBytes] ^= 0xFF
	}
}

// A span is the bytes from start up to end.
type span struct{ start, end int64 }
