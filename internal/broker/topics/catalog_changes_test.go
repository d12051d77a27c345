package topics

import (
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/meta/rowformat"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/store"
	"github.com/gantrymq/gantry/internal/testkit"
)

// A follower is a manager with no broker around it, so it follows the catalog only when it is told to.
type follower struct {
	*Manager
	t             *testing.T
	replica       *replica.Replica // the store's
	catalogConfig catalog.Config
}

func newFollower(t *testing.T) *follower {
	fs, log := disktest.New(), slog.New(slog.DiscardHandler)
	testkit.Must(t, store.Create(fs, "/broker"))
	s, r, err := store.Open(store.Config{FS: fs, Dir: "/broker", NodeID: 1, SegmentBytes: 1 << 20, Logger: log})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, s.Close()) })
	testkit.Must(t, catalog.Create(fs, "/catalog"))
	f := &follower{Manager: New(Config{Store: s, Now: time.Now}), t: t, replica: r}
	f.openCatalog(catalog.Config{FS: fs, Dir: "/catalog", NodeID: 1, ClusterName: "cluster", BrokerName: "broker", Now: time.Now, Logger: log})
	t.Cleanup(func() { testkit.Must(t, f.catalog.Close()) })
	return f
}

func (f *follower) openCatalog(cfg catalog.Config) {
	var err error
	f.catalog, err = catalog.Open(cfg)
	testkit.Must(f.t, err)
	f.catalogConfig = cfg
}

func (f *follower) put(name string, retention time.Duration) {
	_, err := f.catalog.PutTopic(catalog.Request{Loss: catalog.Loss{Retention: retention}}, plan.TopicChange{Name: name, Retention: &retention})
	testkit.Must(f.t, err)
}

func TestCallersThatWaitTogetherShareOneCommand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFollower(t)
		f.put("gone", time.Hour)
		testkit.Must(t, f.FollowCatalog())
		_, err := f.catalog.DeleteTopic(catalog.Request{}, "gone", "")
		testkit.Must(t, err)
		defer f.OnDrop(func(string) { f.put("later", time.Hour) })() // the catalog moves on while the first caller copies
		before := f.replica.Log().Bounds().NextIndex

		var following sync.WaitGroup
		f.changing.Lock()
		for i := range 5 {
			name := fmt.Sprint("orders", i)
			f.put(name, time.Hour)
			following.Go(func() {
				if err := f.FollowCatalog(); err != nil || f.FindTopic(name) == nil {
					t.Errorf("the broker has %v after %v", f.FindTopic(name), err)
				}
			})
			synctest.Wait()
		}
		f.changing.Unlock()
		following.Wait()
		if entries := f.replica.Log().Bounds().NextIndex - before; entries != 1 {
			t.Errorf("they took %d entries", entries)
		}
	})
}

func TestABrokerCatchesUpWithChangesThatTheCatalogNoLongerLists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFollower(t)
		for _, name := range []string{"same", "changed", "gone"} {
			f.put(name, time.Hour)
		}
		testkit.Must(t, f.FollowCatalog())
		same := f.FindTopic("same")
		f.put("changed", 2*time.Hour)
		f.put("new", time.Hour)
		_, err := f.catalog.DeleteTopic(catalog.Request{}, "gone", "")
		testkit.Must(t, err)
		testkit.Must(t, f.catalog.Close())
		f.openCatalog(f.catalogConfig)

		testkit.Must(t, f.FollowCatalog())
		if f.FindTopic("same") != same || f.FindTopic("changed").Retention != 2*time.Hour || f.FindTopic("new") == nil || f.FindTopic("gone") != nil {
			t.Errorf("the broker has %v", f.copiedNames())
		}
	})
}

func TestTheStoreSavesBinaryRowsOnceTheClusterIsAtVersion2(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFollower(t)
		for _, version := range []meta.Version{meta.Version1, meta.Version2} {
			testkit.Must(t, f.catalog.RaiseVersion(version, nil))
			testkit.Must(t, f.FollowCatalog())
			testkit.Must(t, f.replica.Checkpoint())
			rows := 0
			testkit.Must(t, f.replica.State().ScanTable('t', func(_, row []byte) error {
				if rowformat.IsBinary(row) == (version == meta.Version2) {
					rows++
				}
				return nil
			}))
			if want := len(f.catalog.Topics()); rows != want {
				t.Errorf("at version %d, %d of %d rows have the right form", version, rows, want)
			}
		}
	})
}
