package auth

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/meta"
)

// FirstAdmin names the user whose password a node's settings can give.
const FirstAdmin = "admin"

var errHasUsers = errors.New("the cluster already has users")

// CheckAdminPassword refuses what [Authorizer.LoadAdmin] would.
func CheckAdminPassword(password string) error {
	if err := checkPassword(password, minPasswordBytes); err != nil {
		return fmt.Errorf("the first admin's password cannot be used: %w", err)
	}
	return nil
}

// LoadAdmin makes [FirstAdmin] an admin with a password, unless this node had the same password at its previous
// start, or another node has just applied it. So it is also the way back in when every admin's password is lost.
func (az *Authorizer) LoadAdmin(password string) error {
	marks := az.cfg.Catalog.UserMarks(FirstAdmin)
	if isMarkOf(marks.ThisNode, password) {
		return nil
	}
	mark, err := markOf(password)
	if err != nil {
		return err
	}
	if isMarkOf(marks.Applied, password) {
		return az.cfg.Catalog.MarkUser(FirstAdmin, mark)
	}
	return az.cfg.Catalog.LoadUser(az.putAdmin(password), mark)
}

// JoinWithAdmin comes before [Authorizer.LoadAdmin] on a node that did not found its cluster alone. The password
// that such a node first starts with, which may be "", creates [FirstAdmin] only if the cluster has no users. Otherwise
// it is just recorded, so that a later change to it counts. Ignored reports that it is not the cluster's password.
func (az *Authorizer) JoinWithAdmin(password string) (ignored bool, err error) {
	c := az.cfg.Catalog
	if c.UserMarks(FirstAdmin).ThisNode != nil {
		return false, nil
	}
	if password == "" {
		return false, c.MarkUser(FirstAdmin, "")
	}
	mark, err := markOf(password)
	if err != nil {
		return false, err
	}
	// The check is part of the edit, since the founders of a cluster all get here at once.
	createFirst := func(old *meta.User) (*meta.User, error) {
		if az.HasUsers() {
			return nil, errHasUsers
		}
		return az.putAdmin(password).Edit(old)
	}
	err = c.LoadUser(catalog.UserEdit{Name: FirstAdmin, Edit: createFirst}, mark)
	if !errors.Is(err, errHasUsers) {
		return false, err
	}
	admin := c.User(FirstAdmin)
	known := admin != nil && isPassword(admin.Password, password) || isMarkOf(c.UserMarks(FirstAdmin).Applied, password)
	return !known, c.MarkUser(FirstAdmin, mark)
}

func (az *Authorizer) putAdmin(password string) catalog.UserEdit {
	return az.put(FirstAdmin, Settings{Role: new(meta.Admin), Password: &password})
}

// markOf returns a text that identifies a password and does not reveal it.
func markOf(password string) (string, error) {
	mark, err := json.Marshal(newPassword(password))
	return string(mark), err
}

func isMarkOf(mark *string, password string) bool {
	var marked meta.Password
	return mark != nil && json.Unmarshal([]byte(*mark), &marked) == nil && isPassword(&marked, password)
}
