package catalog

import (
	"fmt"

	"github.com/gantrymq/gantry/internal/meta"
)

// UserMarks identify what the nodes' settings have asked of a user. With them a node can tell that its settings
// have changed, so a change that was made by command outlasts a restart. A mark is nil until it is first stored.
type UserMarks struct {
	Applied  *string // the settings that were last applied, by any node
	ThisNode *string // the settings that this node last had
}

func appliedMarkKey(user string) string { return "user:" + user }

func (c *Catalog) nodeMarkKey(user string) string {
	return fmt.Sprintf("%s:%016x", appliedMarkKey(user), c.cfg.NodeID)
}

// UserMarks returns the marks that are stored for a user.
func (c *Catalog) UserMarks(user string) UserMarks {
	return UserMarks{
		Applied:  lookup(c.state, c.state.loaded, appliedMarkKey(user)),
		ThisNode: lookup(c.state, c.state.loaded, c.nodeMarkKey(user)),
	}
}

// LoadUser makes an edit that this node's settings ask for, and stores their mark as both of the user's marks.
func (c *Catalog) LoadUser(edit UserEdit, mark string) error {
	_, err := c.editUsers(Request{By: meta.Origin{Via: meta.ViaFile}}, []UserEdit{edit},
		c.state.loaded.put(appliedMarkKey(edit.Name), &mark), c.state.loaded.put(c.nodeMarkKey(edit.Name), &mark))
	return err
}

// MarkUser stores the mark of this node's settings, and leaves the user as it is.
func (c *Catalog) MarkUser(user, mark string) error {
	return c.change(func(uint64) ([]write, error) { return []write{c.state.loaded.put(c.nodeMarkKey(user), &mark)}, nil })
}
