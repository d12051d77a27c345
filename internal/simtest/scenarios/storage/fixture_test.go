package storage

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

// testdata/format-N has a data directory and a backup that a build of that format wrote. Once a format is
// released they never change, and wantFixture must go on passing with them.
var makeFixture = flag.Bool("make-fixture", false, "write testdata/format-N for this build's format")

// The fixtures are made and opened on a clock that stands here, so nothing in them expires.
var fixtureTime = time.Date(2020, time.February, 2, 12, 0, 0, 0, time.UTC)

// A fixture has all things twice: in its checkpoints, and in the log after them.
var fixtureRounds = []string{"saved", "replayed"}

func fixtureNode(t *testing.T) *Node {
	t.Helper()
	s := NewNode(t, disktest.New())
	now := func() time.Time { return fixtureTime.Add(time.Duration(s.ClockOffset.Load())) }
	s.Config, s.SmallVolume = node.Config{DataDir: "/data", Now: now, Logger: s.Logger()}, true
	return s
}

func TestEveryFormatOpensWhole(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		current := fixtureNode(t)
		current.Restart()
		var identity struct{ Format int }
		data, err := disk.ReadFile(current.Disk, "/data/node.json")
		Must(t, errors.Join(err, json.Unmarshal(data, &identity)))
		dirOf := func(format int) string { return filepath.Join("testdata", fmt.Sprint("format-", format)) }
		if *makeFixture {
			dataDir, backup := fillFixture(current)
			Must(t, os.MkdirAll(dirOf(identity.Format), 0o750))
			writeGzip(t, filepath.Join(dirOf(identity.Format), "data.tar.gz"), dataDir)
			writeGzip(t, filepath.Join(dirOf(identity.Format), "gantry.bak.gz"), backup)
		}
		for format := 1; format <= identity.Format; format++ {
			for file, unpack := range map[string]func(*Node, []byte){
				"data.tar.gz":   untar,
				"gantry.bak.gz": func(s *Node, backup []byte) { s.Restore(backup) },
			} {
				Step(t, fmt.Sprint(format, "-", file), func(t *testing.T) {
					s := fixtureNode(t)
					unpack(s, readGzip(t, filepath.Join(dirOf(format), file)))
					wantCorruption(s)
					s.Restart()
					wantFixture(s)
					if format >= 2 {
						wantVersion2(s)
					}
					s.Stop()
					wantCorruption(s)
				})
			}
		}
	})
}

const fixturePolicy = "rules:\n  - {name: not-that, require: topic.name != 'forbidden', message: not that name}\n"

const fixtureToken = "a-token-that-is-long-enough-for-"

func firstBatchOf(producer int64) []byte {
	return BatchOf([]string{"0", "1"}, func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch, b.FirstSequence = producer, 0, 0 })
}

// fillFixture returns the directory as a power loss leaves it, in a tar, and a backup.
func fillFixture(s *Node) (dataDir, backup []byte) {
	s.CreateUser(api.Anonymous, AllPermissions("*", "*"))
	s.CreateUser("admin", api.UserSettings{Role: new("admin")})
	s.As("admin").ApplyPolicy(fixturePolicy)
	WantText(s.T, s.Call(TopicRequest("forbidden", 1)).Remark, "not that name")
	s.CreatePartitioned("orders", 1)
	s.PutTopic("bulk", 1)
	for i, round := range fixtureRounds {
		topic, group := "events-"+round, "billing-"+round
		CallAPI[api.TopicResult](s.Server, http.MethodPost, "/topics", Fields{
			"name": topic, "queues": 3, "retention": "30d", "owner": "checkout", "description": "Ünïcode", "labels": Fields{"tier": "gold"}, "ordered": true,
		})
		CallAPI[api.GroupResult](s.Server, http.MethodPost, "/groups", Fields{"name": group, "maxRetries": 5})
		s.CreateUser(round, api.UserSettings{Role: new("read-only"), Publish: Patterns("events-*", "!"+topic)})
		CallAPI[any](s.Server, http.MethodPost, "/users/"+round+"/tokens", api.NewToken{Name: "ci", Token: fixtureToken + round})
		s.Store(topic, "keyed", Props("KEYS", "key-"+round, "TAGS", "paid", "colour", "red", MultiDispatch, "%LMQ%"+round))
		failed := s.Store(topic, "failed")
		WantOK(s.T, s.Call(SendBack(failed, Fields{"group": group, "delayLevel": -1})))
		s.Commit(group, topic, 0, 1)
		s.Store(topic, "timer", Delayed(time.Hour))
		s.Store(topic, "half-"+round, HalfMessage())
		producer := KafkaCall[*kmsg.InitProducerIDResponse](s.Server, &kmsg.InitProducerIDRequest{Version: 4, ProducerID: -1}).ProducerID
		s.WantProduced([]any{2 * i}, firstBatchOf(producer))
		Must(s.T, s.CommitRaw(CommitRequest(8, "kafka-"+round, 0, 2, fmt.Sprint(producer))))
		s.Put("deleted-"+round, 0, "gone")
		s.DeleteTopic("deleted-" + round)
		useVersion2(s, round)
		if i == 0 { // which leaves a segment that is sealed, and one that is rewritten
			fillMiB(s.Server, "bulk", 1)
			s.DeleteTopic("bulk")
			fillMiB(s.Server, "filler", 2)
			Eventually(s.T, "a segment is rewritten", func() bool { return s.LogBytes() < 5<<19 })
			s.Restart()
		}
	}
	CallAPI[any](s.Server, http.MethodPatch, "/retention", Fields{"retention": "30d"})
	expireUnread(s)
	client := s.APIClient()
	client.UsePassword(s.Login.User, s.Login.Password)
	Must(s.T, client.Backup(s.Context(), api.BackupOptions{}, func(r io.Reader) (err error) {
		backup, err = io.ReadAll(r)
		return err
	}))
	s.LosePower()

	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	Must(s.T, disk.Walk(s.Disk, "/data", func(path string, info fs.FileInfo) error {
		if info.IsDir() {
			return nil
		}
		data, err := disk.ReadFile(s.Disk, path)
		Must(s.T, errors.Join(err, w.WriteHeader(&tar.Header{Name: path[1:], Mode: 0o600, Size: int64(len(data)), ModTime: fixtureTime})))
		_, err = w.Write(data)
		return err
	}))
	Must(s.T, w.Close())
	return archive.Bytes(), backup
}

func wantFixture(s *Node) {
	t := s.T
	for _, user := range fixtureRounds {
		topic := "events-" + user
		WantCode(t, s.As(user).Call(SendRequest(topic, 0, "refused")), remoting.NoPermission, "user "+user+" may not publish")
		s.DescribeTopic(topic) // by its role, with its password
		client := s.APIClient()
		client.UseToken(fixtureToken + user)
		_, err := api.Call[any](t.Context(), client, http.MethodGet, "/users", nil, nil)
		WantError(t, err, "user "+user+" may not")
	}
	s.As("admin")
	Want(t, "the refusals", len(s.Refusals("forbidden")), 1)
	WantText(t, s.Call(TopicRequest("forbidden", 1)).Remark, "not that name")
	Want(t, "the filler", len(s.Messages("filler", 0)), 8)
	Want(t, "what Kafka's producers sent", ValuesOf(s.FetchAll("orders", 0, 4)), []string{"0", "1", "0", "1"})
	for i, round := range fixtureRounds {
		topic, group := "events-"+round, "billing-"+round
		d := s.DescribeTopic(topic)
		Want(t, topic, []any{s.QueueConfig(topic), time.Duration(d.Retention), d.Owner, d.Description, d.Labels, d.Ordered},
			[]any{QueueConfig{ReadQueueNums: 3, WriteQueueNums: 3, Perm: 6}, 30 * Day, "checkout", "Ünïcode", map[string]string{"tier": "gold"}, true})
		created := s.Changes(topic)[0]
		Want(t, "its line in the audit log", []any{created.Action, created.At.Equal(fixtureTime)}, []any{"topic.create", true})
		Want(t, group, []any{s.DescribeGroup(group).MaxRetries, s.Committed(group, topic, 0)}, []any{int32(5), int64(1)})

		s.WantQueue(topic, 0, "keyed", "failed")
		m := s.Messages(topic, 0)[0]
		Want(t, "the message", []any{m.GetTags(), m.GetProperty("colour"), m.StoreTimestamp}, []any{"paid", "red", fixtureTime.UnixMilli()})
		Want(t, "by key", s.ByKey(topic, "key-"+round), []string{"keyed"})
		s.WantQueue("%LMQ%"+round, 0, "keyed")
		s.WantQueue("%DLQ%"+group, 0, "failed")

		// The group's metadata is the producer's id. Sent again, its batch is answered with the first offset.
		committed := s.CommittedRaw(7, "kafka-"+round, 0)
		Want(t, "the Kafka group's offset", committed.Offset, 2)
		producer, err := strconv.ParseInt(*committed.Metadata, 10, 64)
		Must(t, err)
		s.WantProduced([]any{2 * i}, firstBatchOf(producer))
		s.PutTopic("deleted-"+round, 1)
		Want(t, "where a deleted topic ended", s.MinOffset("deleted-"+round, 0), 1)
	}

	producer := s.TxProducer()
	defer producer.Close()
	s.Advance(10 * time.Second)
	for range fixtureRounds {
		at := Number(t, producer.AwaitRequest(remoting.CheckTransactionState), "commitLogOffset")
		WantOK(t, s.Call(EndTransaction(at, CommitOutcome)))
	}
	s.Advance(time.Hour)
	for _, round := range fixtureRounds {
		s.AwaitQueue("events-"+round, "keyed", "failed", "half-"+round, "timer")
	}
}

func untar(s *Node, archive []byte) {
	for r := tar.NewReader(bytes.NewReader(archive)); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		Must(s.T, err)
		data, err := io.ReadAll(r)
		path := "/" + header.Name
		Must(s.T, errors.Join(err, disk.MakeDir(s.Disk, filepath.Dir(path)), disk.WriteFile(s.Disk, path, data)))
	}
}

func writeGzip(t *testing.T, path string, data []byte) {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(data)
	Must(t, errors.Join(err, w.Close(), os.WriteFile(path, packed.Bytes(), 0o600)))
}

func readGzip(t *testing.T, path string) []byte {
	t.Helper()
	packed, err := os.ReadFile(path)
	Must(t, err)
	r, err := gzip.NewReader(bytes.NewReader(packed))
	Must(t, err)
	data, err := io.ReadAll(r)
	Must(t, err)
	return data
}
