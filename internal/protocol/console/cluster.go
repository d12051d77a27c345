package console

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"

	"github.com/gantrymq/gantry/internal/brokerrpc"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/cluster"
	"github.com/gantrymq/gantry/internal/human"
	"github.com/gantrymq/gantry/internal/meta"
)

type clusterPage struct {
	cluster.Status
	Settings   []Setting
	Waiting    map[string]string // what each broker's drain waits for
	Leaderless error
}

func (rq *request) cluster() error { return rq.showCluster(http.StatusOK, nil) }

func (rq *request) showCluster(status int, leaderless error) error {
	data := clusterPage{Status: rq.Cluster.Status(rq.ctx), Settings: rq.settings(), Waiting: map[string]string{}, Leaderless: leaderless}
	for _, b := range data.Brokers {
		if b.Leaving() && b.State != meta.Drained && leaderless == nil {
			described, _ := rq.operator.DescribeBroker(rq.ctx, b.Name) // if it does not answer, its nodes' rows show why
			data.Waiting[b.Name] = described.Waiting
		}
	}
	return rq.show(page{Template: "cluster", Section: "cluster", Title: rq.t("Cluster"), Status: status, Live: status == http.StatusOK, Data: data})
}

// settings returns the node's own settings, followed by the cluster's retention.
func (rq *request) settings() []Setting {
	retention, logCap := Setting{Name: "retention"}, Setting{Name: "max-log-size"}
	if inForce, stored := rq.Catalog.Retention(); stored {
		retention.Value = human.FormatDuration(inForce.Age)
		if inForce.MaxLogBytes != catalog.NoLogCap {
			logCap.Value = human.FormatSize(inForce.MaxLogBytes)
		}
	}
	return append(slices.Clone(rq.Settings), retention, logCap)
}

// HasDamageEvents reports whether any node has repaired or lost something.
func (p clusterPage) HasDamageEvents() bool {
	return slices.ContainsFunc(p.Nodes, func(n cluster.Node) bool { return len(n.Events) > 0 })
}

// Used returns the share of a node's disk that is in use, from 0 to 100.
func (clusterPage) Used(n cluster.Node) int64 {
	return 100 * (n.DiskBytes - n.FreeBytes) / max(n.DiskBytes, 1)
}

func (rq *request) clients() error {
	l := rq.listing("name")
	found, err := rq.operator.ListClients(rq.ctx, l.Search, l.Skip, l.Limit)
	if err != nil {
		return err
	}
	l.Total = found.Total
	return rq.show(page{Template: "clients", Section: "cluster", Title: rq.t("Cluster"), Live: true, Warnings: found.Absent, Data: struct {
		List      *listing
		Rows      []brokerrpc.Client
		Addresses string
	}{l, found.Items, "NAMESRV_ADDR=" + rq.clientAddress(rq.NamesrvAddr) + "\nbootstrap.servers=" + rq.clientAddress(rq.KafkaAddr)}})
}

// clientAddress returns the address that a client can use for a listener. If that listens on every address,
// it takes the host that the browser used.
func (rq *request) clientAddress(listener string) string {
	if address, err := netip.ParseAddrPort(listener); err == nil && address.Addr().IsUnspecified() {
		return net.JoinHostPort((&url.URL{Host: rq.r.Host}).Hostname(), strconv.Itoa(int(address.Port())))
	}
	return listener
}
