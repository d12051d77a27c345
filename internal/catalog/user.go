package catalog

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
)

const maxUsers = 10_000

// User returns a user, or nil.
func (c *Catalog) User(name string) *meta.User { return lookup(c.state, c.state.users, name) }

// Users returns every user, by name.
func (c *Catalog) Users() []*meta.User { return list(c.state, c.state.users) }

// UsersVersion changes whenever a user does, and takes no lock.
func (c *Catalog) UsersVersion() uint64 { return c.state.usersVersion.Load() }

// A UserEdit is given a user's row, or nil, and returns the new row, or nil to delete it. Edit may
// be called more than once.
type UserEdit struct {
	Name string
	Edit func(old *meta.User) (*meta.User, error)
}

// A UserChange is what an edit did. Its action is "" if all was as asked, or only sessions changed.
type UserChange struct {
	Action        Action
	Before, After *meta.User
}

// EditUsers changes different users, all or none. Once there is a user who can sign in, there is
// always an admin with a password.
func (c *Catalog) EditUsers(req Request, edits ...UserEdit) ([]UserChange, error) {
	return c.editUsers(req, edits)
}

func (c *Catalog) editUsers(req Request, edits []UserEdit, also ...write) (changes []UserChange, _ error) {
	var e Event
	err := c.changeInSeries(req, func(revision uint64) (series [][]write, _ error) {
		before, after := snapshot(c.state, c.state.users), snapshot(c.state, c.state.users)
		changes = nil
		for _, edit := range edits {
			e = Event{By: req.By, Action: UpdateUser, Subject: edit.Name}
			old := before[edit.Name]
			row, err := edit.Edit(old)
			if err != nil {
				return nil, err
			}
			w := c.state.users.put(edit.Name, row)
			after[edit.Name] = row
			switch {
			case row == nil:
				e.Action = DeleteUser
				w = c.state.users.remove(edit.Name)
				delete(after, edit.Name)
			case old == nil:
				e.Action = CreateUser
			}
			change := UserChange{Before: old, After: row}
			writes := []write{w}
			e.Message = describeUserChange(old, row)
			if e.Message != "" || e.Action != UpdateUser {
				change.Action = e.Action
				writes = c.withAuditLine(revision+uint64(len(series)), e, w)
			}
			changes = append(changes, change)
			if !reflect.DeepEqual(old, row) {
				series = append(series, writes)
			}
		}
		if err := checkUsers(before, after); err != nil || req.DryRun != nil {
			return nil, err
		}
		if len(also) > 0 {
			series = append(series, also)
		}
		return series, nil
	})
	if req.DryRun == nil {
		c.recordRefusal(e, err)
	}
	return changes, err
}

func checkUsers(before, after map[string]*meta.User) error {
	if len(after) > maxUsers && len(after) > len(before) {
		return refusal.Denied.Errorf("that would make %d users, and the limit is %d", len(after), maxUsers)
	}
	hasAdmin := func(users map[string]*meta.User) bool {
		for _, u := range users {
			if u.Role == meta.Admin && u.Password != nil {
				return true
			}
		}
		return false
	}
	switch {
	case hasAdmin(after):
	case hasAdmin(before):
		return refusal.Denied.Errorf("that would leave no admin with a password; create another first")
	case len(after) > 1 || len(after) == 1 && after[meta.Anonymous] == nil:
		return refusal.Denied.Errorf("the first user turns access control on, and so must be an admin with a password: " +
			"gantry user create admin --role admin")
	}
	return nil
}

// describeUserChange is for the audit log, so it names no secret.
func describeUserChange(old, row *meta.User) string {
	if row == nil {
		return ""
	}
	if old == nil {
		old = &meta.User{}
	}
	var changes []string
	if row.Role != old.Role {
		changes = append(changes, "role "+string(row.Role))
	}
	for i, now := range row.Permissions.Lists() {
		if !slices.Equal(*now.Patterns, *old.Permissions.Lists()[i].Patterns) {
			changes = append(changes, fmt.Sprint(now.Name, " ", *now.Patterns))
		}
	}
	if row.Password == nil && old.Password != nil {
		changes = append(changes, "password removed")
	} else if !reflect.DeepEqual(row.Password, old.Password) {
		changes = append(changes, "password set")
	}
	tokens := func(these, lacking []meta.Token, what string) {
		for _, t := range these {
			if !slices.ContainsFunc(lacking, func(other meta.Token) bool { return other.Digest == t.Digest }) {
				changes = append(changes, "token "+t.Name+" "+what)
			}
		}
	}
	tokens(old.Tokens, row.Tokens, "removed")
	tokens(row.Tokens, old.Tokens, "added")
	return strings.Join(changes, "; ")
}
