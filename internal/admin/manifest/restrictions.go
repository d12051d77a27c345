package manifest

import (
	"fmt"

	"github.com/gantrymq/gantry/internal/human"
	"github.com/gantrymq/gantry/internal/meta"
)

// CheckRestrictions refuses an import that would allow what Apache's files forbid.
func (m *Manifest) CheckRestrictions() error {
	if len(m.Restrictions) == 0 {
		return nil
	}
	return fmt.Errorf("nothing was imported, since Gantry would allow what these files forbid: %s. "+
		"Impose the same with users' permissions or the node's settings, and import with --drop-restrictions", human.ListSome(m.Restrictions))
}

func (im *importer) readForbidden(group string, _ Source) error {
	return im.file.members(func(topic string, at Source) error {
		value, err := im.file.value()
		if err != nil {
			return err
		}
		var forbidden meta.Perm
		if !decode(value, &forbidden) {
			return fmt.Errorf("%v: what group %s is forbidden in topic %s cannot be %.80s", at, group, topic, value)
		}
		// Reading is all that Apache's broker looks up there.
		if forbidden.Has(meta.PermRead) {
			im.note(kindGroup, group, "Apache forbids it to read topic %s, but Gantry has no such setting and will let it", topic)
			im.restrict(at, "group %s may not read topic %s", group, topic)
		}
		return nil
	})
}

func (im *importer) restrict(at Source, format string, args ...any) {
	im.Restrictions = append(im.Restrictions, fmt.Sprintf("%s (%v)", fmt.Sprintf(format, args...), at))
}

// checkSkippedTopic notes a permission that somebody has taken from a topic which Gantry makes for itself.
func (im *importer) checkSkippedTopic(t Topic) {
	var usual meta.Perm
	switch kind := meta.KindOf(t.Name); {
	case kind == meta.RetryTopic:
		usual = meta.PermRead | meta.PermWrite
	case kind == meta.DeadLetterTopic:
		usual = meta.PermWrite // RocketMQ 4 makes each one write-only
	case t.Name == meta.TemplateTopic:
		usual = meta.PermInherit // without which no topic is auto-created
	}
	if !t.Perm.Has(usual) {
		im.restrict(t.Source, "topic %s has permission %d", t.Name, t.Perm)
	}
}
