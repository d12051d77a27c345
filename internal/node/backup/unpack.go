package backup

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/internal/human"
	"github.com/gantrymq/gantry/internal/replica"
)

// CheckHolds returns an error unless the backup holds a broker's messages.
func (h Header) CheckHolds(broker string) error {
	if !slices.Contains(h.Brokers, broker) {
		return fmt.Errorf("the backup holds %s, and not %s", human.ListSome(h.Brokers), broker)
	}
	return nil
}

// Unpack fills two new directories with the catalog's replica and a broker's, as they were copied. Of each
// config it uses the file system, the directory and the logger. It returns nil only if the backup is whole.
func (r *Reader) Unpack(broker string, forCatalog, forBroker replica.Config) (err error) {
	if err := r.CheckHolds(broker); err != nil {
		return err
	}
	if r.replicas == nil {
		return r.unpackSnapshots(forCatalog, forBroker)
	}
	targets := map[int]*replica.Unpacker{}
	defer func() {
		for _, target := range targets {
			err = errors.Join(err, target.Close())
		}
	}()
	for number, cfg := range map[int]replica.Config{0: forCatalog, 1 + slices.Index(r.Brokers, broker): forBroker} {
		target, err := replica.NewUnpacker(cfg, r.replicas[number].Layout)
		if err != nil {
			return err
		}
		targets[number] = target
	}
	return r.unpackChunks(targets)
}

func (r *Reader) unpackSnapshots(configs ...replica.Config) error {
	for _, cfg := range configs {
		if err := replica.UnpackSnapshot(cfg, r.next); err != nil {
			return err
		}
	}
	return r.Check()
}

// unpackChunks gives the chunks of some replicas, by number, to their unpackers.
func (r *Reader) unpackChunks(targets map[int]*replica.Unpacker) error {
	u, err := newUnpacker()
	if err != nil {
		return err
	}
	err = r.eachChunk(func(p chunk) error {
		if targets[p.replica] == nil {
			return nil
		}
		t, content, err := r.content(u, p)
		if err != nil {
			return err
		}
		return targets[p.replica].Add(t, content)
	})
	if err != nil {
		return err
	}
	for _, target := range targets {
		if err := target.Finish(); err != nil {
			return err
		}
	}
	return nil
}
