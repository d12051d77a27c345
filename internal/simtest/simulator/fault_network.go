package simulator

import (
	"time"

	"github.com/gantrymq/gantry/internal/simtest/simnode"
)

// holdAndHeal ends every fault of the network.
func (f *fault) holdAndHeal() error {
	f.hold()
	f.sim.Net.HealAll()
	return nil
}

// cutOff holds back what a node sends to the others, what they send to it, or both. Clients still reach it.
func cutOff(outward, inward bool) func(*fault) error {
	return func(f *fault) error {
		m := f.victim()
		for _, other := range f.machinesBut(m) {
			if outward {
				f.sim.Net.CutOneWay(m.IP, other.IP)
			}
			if inward {
				f.sim.Net.CutOneWay(other.IP, m.IP)
			}
		}
		return f.holdAndHeal()
	}
}

// cutOneLink parts two nodes that both still reach the others.
func (f *fault) cutOneLink() error {
	m := f.victim()
	f.sim.Net.Cut(m.IP, pick(f.draw, f.machinesBut(m)...).IP)
	return f.holdAndHeal()
}

// split parts two nodes from the others.
func (f *fault) split() error {
	m := f.victim()
	side := []*machine{m, pick(f.draw, f.machinesBut(m)...)}
	for _, outside := range f.machinesBut(side...) {
		for _, inside := range side {
			f.sim.Net.Cut(inside.IP, outside.IP)
		}
	}
	return f.holdAndHeal()
}

// loseAnswers lets a node store what its clients send, and keeps them from hearing of it.
func (f *fault) loseAnswers() error {
	f.sim.Net.CutOneWay(f.victim().IP, simnode.ClientIP)
	return f.holdAndHeal()
}

// delay slows each of a node's links by a time of its own, of up to more than an election's time-out.
func (f *fault) delay() error {
	m, most := f.victim(), pick(f.draw, 200*time.Millisecond, 1500*time.Millisecond)
	others := []string{simnode.ClientIP}
	for _, other := range f.machinesBut(m) {
		others = append(others, other.IP)
	}
	for _, other := range others {
		f.sim.Net.Delay(m.IP, other, between(f.draw, 0, most))
		f.sim.Net.Delay(other, m.IP, between(f.draw, 0, most))
	}
	return f.holdAndHeal()
}

func (f *fault) resetConnections() error {
	f.sim.Net.Host(f.victim().IP).ResetConnections()
	return nil
}

// jumpClock moves one node's wall clock. In the end all clocks agree with the one that is furthest ahead, or
// what a node had scheduled by its clock would outlast the round.
func (f *fault) jumpClock() error {
	m := f.victim()
	jump := pick(f.draw, 700*time.Millisecond, 10*time.Second, time.Hour) * pick[time.Duration](f.draw, -1, 1)
	f.logf("the clock of %v jumps by %v", m, jump)
	ahead := f.clockAhead.Add(int64(max(jump, 0)))
	m.clockOffset.Add(int64(jump))
	f.hold()
	for _, m := range f.machines() {
		m.clockOffset.Store(ahead)
	}
	return nil
}
