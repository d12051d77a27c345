package cluster

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

const ignoredPassword = "this node's admin password differs from the cluster's and is ignored"

// adminPasswords returns those among some passwords with which admin can sign in.
func adminPasswords(n *ClusterNode, passwords ...string) []string {
	return slices.DeleteFunc(passwords, func(password string) bool {
		n.Login = Login{User: "admin", Password: password}
		_, err := TryAPI[any](n.Server, http.MethodGet, "/users", nil, nil)
		return err != nil
	})
}

func TestOnlyAChangeOfANodesOwnSettingResetsTheAdminsPassword(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := NewCluster(t, WithPeerSecret(FirstSecret))
		first, second, third := c.Add(1), c.Add(2), c.Add(3)
		start := func(n *ClusterNode, password, want string) {
			t.Helper()
			n.Stop()
			n.Config.AdminPassword = password
			Must(t, n.Boot())
			Eventually(t, "the node is ready", n.Ready)
			Want(t, "the password after a start with "+password,
				adminPasswords(n, "the-first-one", "a-stray-one", "a-reset-one", "an-added-one"), []string{want})
		}
		start(first, "the-first-one", "the-first-one")
		second.Config.Join, third.Config.Join = first.Internals.PeerAddr, first.Internals.PeerAddr
		start(second, "a-stray-one", "the-first-one")
		WantText(t, second.Log.String(), ignoredPassword)
		start(third, "", "the-first-one")
		c.AwaitStable()
		start(second, "a-stray-one", "the-first-one")

		start(second, "a-reset-one", "a-reset-one")
		start(first, "the-first-one", "a-reset-one")
		start(third, "an-added-one", "an-added-one")
	})
}

func TestFoundersWithDifferentAdminPasswordsKeepOneAndSaySo(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := NewCluster(t, WithPeerSecret(FirstSecret))
		passwords := []string{"that-of-the-first", "that-of-the-second", "that-of-the-third"}
		var starts []<-chan error
		for i, password := range passwords {
			n := c.Add(i + 1)
			n.Config.Peers, n.Config.AdminPassword = c.Peers(1, 2, 3), password
			starts = append(starts, n.StartAsync(t.Context()))
		}
		Must(t, errors.Join(<-starts[0], <-starts[1], <-starts[2]))
		leader := c.AwaitStable()
		var unwarned []string
		for _, n := range c.Nodes {
			if !strings.Contains(n.Log.String(), ignoredPassword) {
				unwarned = append(unwarned, n.Config.AdminPassword)
			}
		}
		Want(t, "the passwords that work", adminPasswords(leader, passwords...), unwarned)
	})
}
