package store

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gantrymq/gantry/internal/task"
)

// A meterFixture is a meter whose nth measurement finds a size of n, after a set virtual time.
type meterFixture struct {
	sizeMeter
	t       *testing.T
	started atomic.Int64
}

const unknownSize = -1

func runMeter(t *testing.T, test func(*meterFixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &meterFixture{t: t}
		f.tasks, f.log = task.NewGroup(context.Background()), slog.New(slog.DiscardHandler)
		defer f.stop()
		test(f)
	})
}

// want asks for the sizes. If that starts a measurement, it takes so long and ends with failure.
func (f *meterFixture) want(what string, takes time.Duration, failure error, size int64, waited time.Duration) {
	f.t.Helper()
	began := time.Now()
	found := f.latest(func(ctx context.Context) (TopicSizes, error) {
		n := f.started.Add(1)
		select {
		case <-time.After(takes):
		case <-ctx.Done():
		}
		if err := errors.Join(failure, ctx.Err()); err != nil {
			return nil, err
		}
		return TopicSizes{orders.ID: n}, nil
	}).Of(orders.ID)
	got := int64(unknownSize)
	if found != nil {
		got = *found
	}
	if got != size || time.Since(began) != waited {
		f.t.Fatalf("%s: got the size %d after %v, want %d after %v", what, got, time.Since(began), size, waited)
	}
}

func TestOnlyACostlyMeasurementOfSizesIsReused(t *testing.T) {
	runMeter(t, func(f *meterFixture) {
		const costly = 100 * time.Millisecond
		f.want("a cheap one", cheapSizes, nil, 1, cheapSizes)
		f.want("right after a cheap one", costly, nil, 2, costly)
		time.Sleep(sizesRest*costly - time.Millisecond)
		f.want("before the rest is over", 0, nil, 2, 0)
		time.Sleep(time.Millisecond)
		f.want("after the rest", 0, nil, 3, 0)
	})
}

func TestACallerDoesNotWaitOutASlowMeasurementOfSizes(t *testing.T) {
	runMeter(t, func(f *meterFixture) {
		const slow = time.Minute
		f.want("with no earlier one", slow, nil, unknownSize, sizesWait)
		f.want("while it is under way", 0, nil, unknownSize, sizesWait)
		time.Sleep(slow)
		f.want("once it has ended", 0, nil, 1, 0)

		time.Sleep(maxSizesAge) // which cuts the rest short
		f.want("when the rest is over", 0, nil, 2, 0)
		f.want("with a recent one", time.Hour, nil, 2, sizesWait)
		time.Sleep(maxSizesAge)
		f.want("with one that is too old", 0, nil, unknownSize, sizesWait)

		f.stop()
		f.want("after stopping", 0, nil, unknownSize, 0)
		if got := f.started.Load(); got != 3 {
			f.t.Errorf("%d measurements were started, want 3", got)
		}
	})
}

func TestSizesAreUnknownAfterAFailedMeasurementUntilTheNext(t *testing.T) {
	runMeter(t, func(f *meterFixture) {
		f.want("at first", 0, nil, 1, 0)
		f.want("after a failure", 0, errors.New("the disk failed"), unknownSize, 0)
		f.want("after that", 0, nil, 3, 0)
	})
}
