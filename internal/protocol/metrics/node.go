package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/gantrymq/gantry/internal/cluster"
)

// node reports what every node knows of itself.
func (s *scrape) node() {
	s.put(ready, oneIf(s.Cluster.Ready() == nil))
	status := s.Cluster.LocalStatus()
	s.put(corrupt, oneIf(status.Corrupt))
	s.put(repairs, int64(status.Repairs))
	s.put(losses, int64(status.Losses))
	if !status.ScrubbedAt.IsZero() {
		s.put(scrubbed, status.ScrubbedAt.Unix())
	}
	for group, state := range map[string]cluster.Role{"broker": status.Broker, "catalog": status.Catalog} {
		s.put(hasLeader, oneIf(state.HasLeader), group)
		for _, name := range []string{cluster.Leader, cluster.Follower, cluster.Learner} {
			s.put(role, oneIf(state.Role == name), group, name)
		}
	}
	for _, f := range status.Followers {
		s.put(replicaLive, oneIf(f.Live), f.ID.String(), f.Address)
		s.put(replicaLag, int64(f.Behind), f.ID.String(), f.Address)
	}

	if expiry := s.CertificateExpiry(); !expiry.IsZero() {
		s.put(tlsExpiry, expiry.Unix())
	}

	s.retention()

	stats := s.Broker.Stats.Snapshot()
	s.put(logPosition, int64(s.Broker.LogEnd()))
	s.put(logSize, stats.LogBytes)
	s.put(volumeUsedSize, stats.Disk.TotalBytes-stats.Disk.FreeBytes)
	s.put(diskFree, stats.Disk.FreeBytes)
	s.put(diskReserve, stats.ReserveBytes)

	replies := s.Replies.Usage()
	s.put(replyMemory, int64(replies.UsedBytes))
	s.put(replyLimit, int64(replies.LimitBytes))
	s.put(repliesWaiting, int64(replies.Waiting))
	s.put(slowReaders, replies.Dropped)

	s.put(refusedChanges, s.Catalog.Refused())
	for reason, count := range s.Broker.Stats.RefusedSends() {
		s.put(refusedSends, count, reason)
	}
	count, sum, within := s.Broker.Stats.CommitTimes()
	buckets := map[float64]uint64{}
	for bound, n := range within {
		buckets[bound.Seconds()] = n
	}
	s.to <- prometheus.MustNewConstHistogram(s.descs[commitDuration], count, sum.Seconds(), buckets)
}

func (s *scrape) retention() {
	inForce, stored := s.Catalog.Retention()
	s.put(retention, oneIf(stored)*int64(inForce.Age.Seconds()))
	s.put(ignoredFlags, int64(len(s.Catalog.IgnoredRetentionFlags())))
	if s.leader != nil {
		s.put(expiryPaused, int64(s.leader.Expiry.ExpiryPause().Left.Seconds()))
	}
}

// clients counts connections. Only the leader does, since a follower proxies its own to the leader.
func (s *scrape) clients() {
	all := s.Broker.Stats.Connections()
	var kafka int64
	for _, c := range all {
		kafka += oneIf(c.Info().Kafka)
	}
	s.put(connections, kafka, "kafka")
	s.put(connections, int64(len(all))-kafka, "rocketmq")
	s.put(producers, int64(s.leader.Produce.CountProducers()))
}
