package replica

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
	"github.com/gantrymq/gantry/internal/replica/statedb"
)

// healthFile has a replica's [Health] as JSON, so that a restart forgets no damage. It is only a record:
// a replica that cannot read it starts without, and its scrub finds the damage again.
const healthFile = "damage.json"

// maxEvents is how many of the latest events are remembered.
const maxEvents = 20

// Health is what a replica knows about damage to its own files.
type Health struct {
	Damage []Damage `json:"damage,omitempty"` // that is not repaired yet
	// Waiting, if set, says why the replica takes no part in its group for now.
	Waiting string `json:"-"`

	// The counts cover the life of the replica's directory.
	Repairs uint64  `json:"repairs,omitempty"`
	Losses  uint64  `json:"losses,omitempty"` // events that lost something, or may have
	Events  []Event `json:"events,omitempty"` // the latest, oldest first

	// Reindexed is the last entry at which a repair has made a state that a replay of the log would not give.
	Reindexed uint64 `json:"reindexed,omitempty"`

	ScrubbedTo command.Position `json:"scrubbedTo,omitempty"` // in the current pass over the log
	ScrubbedAt time.Time        `json:"scrubbedAt,omitzero"`  // when the last whole pass ended
}

// Damage is the first fault that was found in one segment of the log, or in the state.
type Damage struct {
	InState  bool             `json:"inState,omitempty"`
	Path     string           `json:"path"`
	Position command.Position `json:"position,omitempty"` // in the log
	Error    string           `json:"error"`
	FoundAt  time.Time        `json:"foundAt"`
	// Obstacle says why it has not been repaired. It is empty until the first attempt has failed.
	Obstacle string `json:"obstacle,omitempty"`

	attempted chan struct{} // closed once the first attempt has ended
}

// An Event is a repair or a loss.
type Event struct {
	At   time.Time `json:"at"`
	Lost bool      `json:"lost,omitempty"`
	Text string    `json:"text"`
}

// ReadHealth returns what the replica in a directory last recorded.
func ReadHealth(fsys disk.FS, dir string) Health {
	h, _ := readHealth(fsys, dir)
	return h
}

func readHealth(fsys disk.FS, dir string) (h Health, _ error) {
	data, err := disk.ReadFile(fsys, filepath.Join(dir, healthFile))
	if errors.Is(err, fs.ErrNotExist) {
		return h, nil
	} else if err != nil {
		return h, err
	}
	if err := json.Unmarshal(data, &h); err != nil {
		return Health{}, err
	}
	return h, nil
}

// WriteHealth replaces the record of a replica that is not open.
func WriteHealth(fsys disk.FS, dir string, h Health) error {
	data, err := json.MarshalIndent(h, "", "  ")
	if err != nil {
		return err
	}
	return disk.WriteFile(fsys, filepath.Join(dir, healthFile), append(data, '\n'))
}

// Trouble says why the replica is out of its group, or what its first damage is. It is empty if all is well.
func (h *Health) Trouble() string {
	switch {
	case h.Waiting != "":
		return "recovering: " + h.Waiting
	case len(h.Damage) == 0:
		return ""
	case h.Damage[0].Obstacle == "":
		return h.Damage[0].Error
	}
	return h.Damage[0].Error + "; not repaired yet: " + h.Damage[0].Obstacle
}

// AddEvent counts and remembers an event.
func (h *Health) AddEvent(e Event) {
	if e.Lost {
		h.Losses++
	} else {
		h.Repairs++
	}
	h.Events = append(h.Events[max(0, len(h.Events)+1-maxEvents):], e)
}

// A healthRecord is a replica's health, which any goroutine may read and change.
type healthRecord struct {
	mu sync.Mutex
	Health
	unsaved bool
}

func (h *healthRecord) change(edit func(*Health)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	edit(&h.Health)
	h.unsaved = true
}

// Health returns a copy of the replica's health.
func (r *Replica) Health() Health {
	r.health.mu.Lock()
	defer r.health.mu.Unlock()
	h := r.health.Health
	h.Damage, h.Events = slices.Clone(h.Damage), slices.Clone(h.Events)
	return h
}

// Corruption returns the first damage that is not repaired yet, or nil.
func (r *Replica) Corruption() error {
	r.health.mu.Lock()
	defer r.health.mu.Unlock()
	if len(r.health.Damage) == 0 {
		return nil
	}
	return errors.New(r.health.Damage[0].Error)
}

// unfit reports whether the replica has damage that an attempt has failed to repair. It then leads only
// if no other replica will.
func (r *Replica) unfit() bool {
	r.health.mu.Lock()
	defer r.health.mu.Unlock()
	return slices.ContainsFunc(r.health.Damage, func(d Damage) bool { return d.Obstacle != "" })
}

// maySnapshot reports whether the replica's files are fit to replace another's, and whether they have
// damage all the same. A damaged log is passed on only once no replica has anything better.
func (r *Replica) maySnapshot() (may, damaged bool) {
	r.health.mu.Lock()
	defer r.health.mu.Unlock()
	damage := r.health.Damage
	return !slices.ContainsFunc(damage, func(d Damage) bool { return d.Obstacle != errNoSoundCopy.Error() }), len(damage) > 0
}

// IsCorruption reports whether an error is about damage to a log or a state.
func IsCorruption(err error) bool {
	return errors.As(err, new(*commitlog.CorruptionError)) || errors.As(err, new(*statedb.CorruptionError))
}

func damageOf(err error) (_ Damage, isDamage bool) {
	d := Damage{FoundAt: time.Now().UTC(), attempted: make(chan struct{})}
	if c, ok := errors.AsType[*commitlog.CorruptionError](err); ok {
		d.Path, d.Position, d.Error = c.Path, c.Position, c.Error()
	} else if c, ok := errors.AsType[*statedb.CorruptionError](err); ok {
		d.InState, d.Path, d.Error = true, c.Path, c.Error()
	}
	return d, d.Error != ""
}

func (d *Damage) sameFile(other Damage) bool {
	return d.InState == other.InState && (d.InState || d.Path == other.Path)
}

// ReportCorruption has the replica check and repair the file that an error is about, if it is about
// damage. It does not block.
func (r *Replica) ReportCorruption(err error) { r.report(err) }

// AwaitRepair is [Replica.ReportCorruption] for a reader. It waits briefly for the first attempt at a
// repair, and reports whether the read is worth repeating.
func (r *Replica) AwaitRepair(err error) bool {
	d, isDamage := r.report(err)
	if !isDamage || d.attempted == nil {
		return false
	}
	select {
	case <-d.attempted:
	case <-time.After(repairWait):
	case <-r.loopDone:
	}
	return !slices.ContainsFunc(r.Health().Damage, d.sameFile)
}

func (r *Replica) report(err error) (_ Damage, isDamage bool) {
	d, isDamage := damageOf(err)
	if !isDamage {
		return d, false
	}
	h := &r.health
	h.mu.Lock()
	defer h.mu.Unlock()
	if i := slices.IndexFunc(h.Damage, d.sameFile); i >= 0 {
		return h.Damage[i], true
	}
	r.cfg.Logger.Error("found damage", "error", d.Error)
	h.Damage, h.unsaved = append(h.Damage, d), true
	signal(r.repairNow)
	return d, true
}

// describeDamage replaces what a reader has reported of a segment with what a check of it has found.
func (r *Replica) describeDamage(found *commitlog.CorruptionError) {
	r.health.change(func(h *Health) {
		if i := slices.IndexFunc(h.Damage, func(d Damage) bool { return d.Path == found.Path }); i >= 0 {
			h.Damage[i].Error = found.Error()
		}
	})
}

// endAttempt records how an attempt at a repair ended: with nil, the damage is gone.
func (r *Replica) endAttempt(d Damage, obstacle error) {
	h := &r.health
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.Damage, d.sameFile)
	if i < 0 {
		return
	}
	known := &h.Damage[i]
	if known.attempted != nil {
		close(known.attempted)
		known.attempted = nil
	}
	switch {
	case obstacle == nil:
		h.Damage, h.unsaved = slices.Delete(h.Damage, i, i+1), true
	case known.Obstacle != obstacle.Error():
		known.Obstacle, h.unsaved = obstacle.Error(), true
		r.cfg.Logger.Error("cannot repair damage yet", "file", d.Path, "reason", obstacle)
	}
}

func (r *Replica) recordRepair(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	r.cfg.Logger.Warn(text)
	r.health.change(func(h *Health) { h.AddEvent(Event{At: time.Now().UTC(), Text: text}) })
}

func (r *Replica) recordLoss(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	r.cfg.Logger.Error(text)
	r.health.change(func(h *Health) { h.AddEvent(Event{At: time.Now().UTC(), Lost: true, Text: text}) })
}

func (r *Replica) setWaiting(reason string) {
	r.health.mu.Lock()
	defer r.health.mu.Unlock()
	if reason != "" && reason != r.health.Waiting {
		r.cfg.Logger.Warn("this replica takes no part in its group for now", "reason", reason)
	}
	r.health.Waiting = reason
}

// saveHealth stores any change. Only the goroutine that repairs calls it, and after a failure it calls again.
func (r *Replica) saveHealth() error {
	h := &r.health
	h.mu.Lock()
	unsaved := h.unsaved
	h.unsaved = false
	h.mu.Unlock()
	if !unsaved {
		return nil
	}
	err := WriteHealth(r.cfg.FS, r.cfg.Dir, r.Health())
	if err != nil {
		h.change(func(*Health) {})
	}
	return err
}
