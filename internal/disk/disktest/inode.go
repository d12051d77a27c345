package disktest

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

const sectorBytes = 512

// An inode is a file or a directory.
type inode struct {
	parent   *inode // where it last had a name
	name     string
	modified time.Time
	users    int // its names and open handles
	locked   bool

	cached, stored content
	dirty          []span // what the next sync copies from cached to stored

	entries, storedEntries map[string]*inode // entries is nil for a file
}

func newDir() *inode { return &inode{entries: map[string]*inode{}} }

func (n *inode) isDir() bool { return n.entries != nil }

func (n *inode) path() string {
	if n.parent == nil {
		return "/"
	}
	return path.Join(n.parent.path(), n.name)
}

func (n *inode) bytes() int64 {
	sum := n.cached.size
	for _, child := range n.entries {
		sum += child.bytes()
	}
	return sum
}

func (n *inode) listing() string {
	lines := []string{fmt.Sprintln(n.path(), n.cached.size)}
	for _, name := range slices.Sorted(maps.Keys(n.entries)) {
		lines = append(lines, n.entries[name].listing())
	}
	return strings.Join(lines, "")
}

func (n *inode) add(name string, child *inode) {
	n.entries[name] = child
	child.parent, child.name = n, name
	child.users++
}

func (n *inode) write(p []byte, offset int64) {
	if len(p) == 0 {
		return
	}
	n.cached.write(p, offset)
	n.modified = time.Now()
	end := offset + int64(len(p))
	if last := len(n.dirty) - 1; last >= 0 && n.dirty[last].end == offset {
		n.dirty[last].end = end
	} else {
		n.dirty = append(n.dirty, span{offset, end})
	}
}

func (n *inode) sync() {
	n.storedEntries = maps.Clone(n.entries)
	for _, s := range n.dirty {
		n.stored.copyFrom(&n.cached, s)
	}
	n.stored.resize(n.cached.size)
	n.dirty = n.dirty[:0]
}

// afterPowerLoss copies what is on the medium, and the unsynced sectors and entries that keep chooses.
func (n *inode) afterPowerLoss(keep func() bool) *inode {
	if n.isDir() {
		return n.dirAfterPowerLoss(keep)
	}
	left := n.stored.clone()
	kept := map[int64]bool{} // by sector, which several writes may have touched
	for _, s := range n.dirty {
		for sector := s.start / sectorBytes; sector*sectorBytes < s.end; sector++ {
			if _, chosen := kept[sector]; !chosen {
				kept[sector] = keep()
			}
			if kept[sector] {
				left.copyFrom(&n.cached, span{max(s.start, sector*sectorBytes), min(s.end, (sector+1)*sectorBytes)})
			}
		}
	}
	return &inode{modified: n.modified, cached: left.clone(), stored: left}
}

func (n *inode) dirAfterPowerLoss(keep func() bool) *inode {
	entries := map[string]*inode{}
	maps.Copy(entries, n.storedEntries)
	// The names are sorted so that a seed always makes the same choices.
	for _, name := range slices.Sorted(maps.Keys(n.entries)) {
		if entries[name] != n.entries[name] && keep() {
			entries[name] = n.entries[name]
		}
	}
	dir := newDir()
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		dir.add(name, entries[name].afterPowerLoss(keep))
	}
	dir.sync()
	return dir
}

// afterKill copies the page cache and the medium. An inode that both refer to is copied once.
func (n *inode) afterKill(copies map[*inode]*inode) *inode {
	if known := copies[n]; known != nil {
		return known
	}
	c := &inode{modified: n.modified, cached: n.cached.clone(), stored: n.stored.clone(), dirty: slices.Clone(n.dirty)}
	copies[n] = c
	if n.isDir() {
		c.entries, c.storedEntries = map[string]*inode{}, map[string]*inode{}
	}
	for name, child := range n.entries {
		c.add(name, child.afterKill(copies))
	}
	for name, child := range n.storedEntries {
		c.storedEntries[name] = child.afterKill(copies)
	}
	return c
}
