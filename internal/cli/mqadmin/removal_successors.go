package mqadmin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/internal/admin/manifest"
	"github.com/gantrymq/gantry/internal/meta"
)

// A successor is a Gantry broker that the name servers know.
type successor struct {
	master
	topics map[string]topicConfig
	groups map[string]struct{}
}

func (s *removalCheck) successors(ctx context.Context) (all []successor) {
	before := len(s.found)
	for _, b := range s.others {
		g := successor{master: master{b.Name, b.readAddress()}}
		f, err := s.runtimeStats(ctx, g.address)
		if !s.succeeded(err, "whether %s is a Gantry broker", b.Name) || !f.ofGantry() {
			continue
		}
		g.topics, err = s.topicConfigs(ctx, g.address)
		if err == nil {
			g.groups, err = s.groups(ctx, g.address)
		}
		if s.succeeded(err, "the topics and groups of %s", b.Name) {
			all = append(all, g)
		}
	}
	if len(all) == 0 && len(s.found) == before {
		s.add(Obstacle{Kind: kindUnknown, Fix: "gantry serve --register-with " + strings.Join(s.nameServers, ",")},
			"cannot find out what Gantry lacks: the name server knows no Gantry broker")
	}
	return all
}

// checkRoutes asks every name server, since they share nothing and a client may use any.
func (s *removalCheck) checkRoutes(ctx context.Context, topics map[string]topicConfig, successors []successor) {
	for _, nameServer := range s.nameServers {
		var writable []string
		for _, topic := range slices.Sorted(maps.Keys(topics)) {
			users := s.usersTopic(topic)
			if !users && topic != templateTopic && meta.KindOf(topic) != meta.RetryTopic {
				continue
			}
			r, err := s.routeAt(ctx, nameServer, topic)
			if !noSuchTopic(err) && !s.succeeded(err, "the routes of %s", nameServer) {
				break
			}
			if r.permissionOn(s.name).Has(meta.PermWrite) {
				writable = append(writable, topic)
			}
			if strings.Contains(";"+r.OrderConf, ";"+s.name+":") {
				s.add(Obstacle{Kind: kindWritable, Topic: topic, Fix: "mqadmin updateOrderConf -m put -t " + topic + " -v GANTRY_BROKER:QUEUES"},
					"the order conf of %s sends producers to %s, whatever its permission", topic, s.name)
			}
			if users && len(successors) > 0 {
				s.checkTopicOnSuccessors(nameServer, topics[topic], r, successors)
			}
		}
		if len(writable) > 0 {
			s.add(Obstacle{Kind: kindWritable, Count: int64(len(writable)),
				Fix: fmt.Sprintf("mqadmin wipeWritePerm -n %s -b %s", nameServer, s.name)},
				"topics that %s shows as writable on %s, such as %s", nameServer, s.name, writable[len(writable)-1])
		}
	}
}

// permissionOn returns what a route lets clients do on a broker.
func (r route) permissionOn(broker string) (perm meta.Perm) {
	for _, q := range r.Queues {
		if q.Broker == broker && q.ReadQueues > 0 {
			perm |= meta.Perm(q.Perm) & meta.PermRead
		}
		if q.Broker == broker && q.WriteQueues > 0 {
			perm |= meta.Perm(q.Perm) & meta.PermWrite
		}
	}
	return perm
}

// checkTopicOnSuccessors requires that clients can do on Gantry all that the topic allows on Apache.
func (s *removalCheck) checkTopicOnSuccessors(nameServer string, t topicConfig, r route, successors []successor) {
	var exists bool
	var offered meta.Perm
	for _, g := range successors {
		_, has := g.topics[t.Name]
		exists, offered = exists || has, offered|r.permissionOn(g.name)
	}
	o := Obstacle{Kind: kindMissingTopic, Topic: t.Name}
	if !exists {
		o.Fix = fmt.Sprintf("gantry topic create %s --queues %d", t.Name, max(t.WriteQueues, 1))
		if t.Ordered { // writable queues on Gantry would move its keys at once
			o.Fix += " --ordered --permission r"
		}
		s.add(o, "Gantry has no topic %s", t.Name)
	} else if !offered.Has(meta.Perm(t.Perm) & (meta.PermRead | meta.PermWrite)) {
		o.Fix = "check the topic's permission on Gantry, and that --register-with names " + nameServer
		s.add(o, "%s shows %s with permission %d on Gantry, where %s has %d", nameServer, t.Name, offered, s.name, t.Perm)
	}
}

func (s *removalCheck) checkGroups(ctx context.Context, topics map[string]topicConfig, all groupOffsets, successors []successor) {
	groups, err := s.groups(ctx, s.address)
	if !s.succeeded(err, "the broker's groups") {
		return
	}
	for _, g := range successors {
		for group := range groups {
			if _, has := g.groups[group]; !has && manifest.UsersGroup(group) {
				s.add(Obstacle{Kind: kindMissingGroup, Group: group, Fix: "gantry group create " + group}, "Gantry has no group %s", group)
			}
		}
		for topic := range topics {
			for group := range all[topic] {
				if s.usersTopic(topic) && manifest.UsersGroup(group) {
					s.checkOffsets(ctx, g, topic, group, len(successors) > 1)
				}
			}
		}
	}
}

// checkOffsets looks for queues in which a group would start as a new one does, which is at
// the end once the first message is an hour old.
func (s *removalCheck) checkOffsets(ctx context.Context, g successor, topic, group string, oneOfSeveral bool) {
	var without []int
	for queue := range g.topics[topic].ReadQueues {
		has, err := s.hasOffset(ctx, g.address, group, topic, queue)
		if !s.succeeded(err, "the offsets of %s on %s", group, g.name) {
			return
		} else if !has {
			without = append(without, queue)
		}
	}
	o := Obstacle{Kind: kindNoOffsets, Topic: topic, Group: group, Fix: fmt.Sprintf("gantry group reset %s --topic %s --to earliest", group, topic)}
	if oneOfSeveral { // a reset on the other brokers would repeat what was read there
		o.Fix += " --broker " + g.name
	}
	switch {
	case len(without) == 0:
	case len(without) == g.topics[topic].ReadQueues:
		s.add(o, "%s has no offsets in %s on %s, and would skip messages there that are an hour old", group, topic, g.name)
	default: // resetting the other queues would repeat what was read
		for _, queue := range without {
			one := o
			one.Fix += fmt.Sprintf(" --queue %d", queue)
			s.add(one, "%s has no offset in queue %d of %s on %s, and would skip messages there that are an hour old", group, queue, topic, g.name)
		}
	}
}
