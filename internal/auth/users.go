package auth

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
)

const (
	maxPatterns     = 10_000 // of one user
	maxPatternBytes = 256
)

var (
	namePattern  = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.@+-]{0,127}$`)
	errAnonymous = refusal.Invalid.Errorf("the user %s stands for those who do not sign in, so it has permissions only: no role, password or token",
		meta.Anonymous)
)

func badName(what, name string) error {
	return refusal.Invalid.Errorf("%.40q cannot name a %s: use up to 128 ASCII letters, digits, _, -, +, @ and dots", name, what)
}

// Settings change a user. What is nil stays as it is, and an empty password is none.
type Settings struct {
	Role        *meta.Role
	Password    *string
	Permissions func(*meta.Permissions)

	minPasswordBytes int // 0 is the constant of that name
}

func (az *Authorizer) now() time.Time { return az.cfg.Now().UTC().Truncate(time.Millisecond) }

func (s Settings) applyTo(u *meta.User) error {
	if s.Role != nil {
		u.Role = *s.Role
	}
	if s.Permissions != nil {
		s.Permissions(&u.Permissions)
	}
	if s.Password != nil {
		if err := setPassword(u, *s.Password, cmp.Or(s.minPasswordBytes, minPasswordBytes)); err != nil {
			return err
		}
	}
	switch {
	case !slices.Contains([]meta.Role{meta.NoRole, meta.ReadOnly, meta.Admin}, u.Role):
		return refusal.Invalid.Errorf("there is no role %.40q; there are admin, read-only and none", u.Role)
	case u.Name == meta.Anonymous && (u.Role != meta.NoRole || u.Password != nil):
		return errAnonymous
	}
	return checkPermissions(&u.Permissions)
}

func checkPermissions(r *meta.Permissions) error {
	count := 0
	for _, list := range r.Lists() {
		count += len(*list.Patterns)
		if len(*list.Patterns) == 0 {
			*list.Patterns = nil
		}
		for _, pattern := range *list.Patterns {
			bare := strings.TrimPrefix(pattern, "!")
			isOneLine := utf8.ValidString(bare) && !strings.ContainsFunc(bare, unicode.IsControl)
			if bare == "" || len(bare) > maxPatternBytes || strings.TrimSpace(bare) != bare || !isOneLine {
				return refusal.Invalid.Errorf("%.40q is no pattern for %s: use a name, with * for any text and ! in front for an exception",
					pattern, list.Name)
			}
			if group, ofGroup := meta.OwningGroup(bare); ofGroup {
				return refusal.Invalid.Errorf("%.140s would have no effect: that topic goes with the permissions for the group %.120s", pattern, group)
			}
		}
	}
	if count > maxPatterns {
		return refusal.Invalid.Errorf("a user may have %d patterns, not %d", maxPatterns, count)
	}
	return nil
}

// put returns an edit that creates a user if need be.
func (az *Authorizer) put(name string, s Settings) catalog.UserEdit {
	return catalog.UserEdit{Name: name, Edit: func(old *meta.User) (*meta.User, error) {
		u := meta.User{Name: name, Role: meta.NoRole, CreatedAt: az.now()}
		switch {
		case old != nil:
			u = *old
		case !namePattern.MatchString(name):
			return nil, badName("user", name)
		case name != meta.Anonymous && !az.HasUsers() && az.cfg.Bypass != nil:
			if err := az.cfg.Bypass(); err != nil {
				return nil, refusal.Denied.Errorf("users would protect nothing: %v", err)
			}
		}
		return &u, s.applyTo(&u)
	}}
}

func (az *Authorizer) editOne(req catalog.Request, name string, edit func(*meta.User) (*meta.User, error)) (catalog.UserChange, error) {
	changes, err := az.cfg.Catalog.EditUsers(req, catalog.UserEdit{Name: name, Edit: edit})
	if err != nil {
		return catalog.UserChange{}, err
	}
	return changes[0], nil
}

// NoSuchUser is the refusal for a user who does not exist.
func NoSuchUser(name string) error { return refusal.NoUser.Errorf("user %.128s does not exist", name) }

// edit changes a copy of a user who exists. Its lists are still shared.
func (az *Authorizer) edit(req catalog.Request, name string, change func(*meta.User) error) (catalog.UserChange, error) {
	return az.editOne(req, name, func(old *meta.User) (*meta.User, error) {
		if old == nil {
			return nil, NoSuchUser(name)
		}
		u := *old
		return &u, change(&u)
	})
}

// CreateUser adds a user. The first user turns access control on.
func (az *Authorizer) CreateUser(req catalog.Request, name string, s Settings) (catalog.UserChange, error) {
	return az.editOne(req, name, func(old *meta.User) (*meta.User, error) {
		if old != nil {
			return nil, refusal.Exists.Errorf("user %s already exists", name)
		}
		return az.put(name, s).Edit(nil)
	})
}

// UpdateUser changes a user.
func (az *Authorizer) UpdateUser(req catalog.Request, name string, s Settings) (catalog.UserChange, error) {
	return az.edit(req, name, s.applyTo)
}

// DeleteUser removes a user.
func (az *Authorizer) DeleteUser(req catalog.Request, name string) (catalog.UserChange, error) {
	return az.editOne(req, name, func(old *meta.User) (*meta.User, error) {
		if old == nil {
			return nil, NoSuchUser(name)
		}
		return nil, nil
	})
}
