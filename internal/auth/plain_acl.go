package auth

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/human"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/yamlfile"
)

// minImportedBytes is the shortest secret key that Apache takes.
const minImportedBytes = 7

// ImportUsers creates or replaces the accounts of Apache RocketMQ's plain_acl.yml, all or none. A
// user who exists keeps its tokens. It also returns what does not carry over. Unless told to drop them,
// it refuses a file with restrictions that Gantry cannot keep.
func (az *Authorizer) ImportUsers(
	req catalog.Request, fileName string, data []byte, dropRestrictions bool,
) ([]catalog.UserChange, []string, error) {
	var acl plainACL
	if err := acl.read(fileName, data); err != nil {
		return nil, nil, refusal.Invalid.Errorf("%v", err)
	}
	if len(acl.restrictions) > 0 && !dropRestrictions {
		return nil, nil, refusal.Invalid.Errorf("nobody was imported, since Gantry would allow what the file forbids: %s. "+
			"Change those accounts, or import with --drop-restrictions", human.ListSome(acl.restrictions))
	}
	var edits []catalog.UserEdit
	for _, a := range acl.accounts {
		put := az.put(a.name, a.settings()).Edit
		edits = append(edits, catalog.UserEdit{Name: a.name, Edit: func(old *meta.User) (*meta.User, error) {
			u, err := put(old)
			if refusal.ReasonOf(err) == refusal.Invalid {
				err = refusal.Invalid.Errorf("%v", a.at.Errorf("%v", err))
			}
			return u, err
		}})
	}
	changes, err := az.cfg.Catalog.EditUsers(req, edits...)
	return changes, append(acl.warnings, acl.restrictions...), err
}

type plainACL struct {
	accounts     []*plainAccount
	warnings     []string
	restrictions []string // what the file forbids and Gantry cannot
}

type plainAccount struct {
	at             yamlfile.Value
	name, secret   string
	admin          bool
	topics, groups plainPerms
}

// plainPerms are a default, and the names that have their own in its place.
type plainPerms struct {
	fallback plainPerm
	names    []string
	of       map[string]plainPerm
}

type plainPerm struct{ pub, sub bool }

func ignore(yamlfile.Value) error { return nil }

var lineNumber = regexp.MustCompile(`^:\d+`)

// read parses the file. The YAML parser's errors may quote a line, and an error about a key may
// quote the key. Either can be a secret, so such errors give only their position.
func (acl *plainACL) read(fileName string, data []byte) error {
	file, err := yamlfile.Parse(fileName, data)
	if err != nil {
		return fmt.Errorf("%s%s: this is not valid YAML; quote a secret key that has punctuation",
			fileName, lineNumber.FindString(strings.TrimPrefix(err.Error(), fileName)))
	}
	err = readQuietly(file, yamlfile.Fields{
		"dataVersion":                ignore,
		"globalWhiteRemoteAddresses": acl.noteAddresses,
		"accounts":                   func(v yamlfile.Value) error { return v.Items(acl.readAccount) },
	})
	if err == nil && len(acl.accounts) == 0 {
		return fmt.Errorf("%s has no accounts", fileName)
	}
	return err
}

func readQuietly(v yamlfile.Value, fields yamlfile.Fields) error {
	return v.Entries(func(key string, at, value yamlfile.Value) error {
		if fields[key] == nil {
			return at.Errorf("plain_acl.yml has no such key here; is the space after its colon missing?")
		}
		return fields[key](value)
	})
}

func (acl *plainACL) noteAddresses(v yamlfile.Value) error {
	listed := false
	if text, err := v.Text(); err == nil {
		listed = text != ""
	} else {
		// A value that is neither text nor a list names no address.
		_ = v.Items(func(yamlfile.Value) error {
			listed = true
			return nil
		})
	}
	if listed {
		acl.warnings = append(acl.warnings, v.Errorf("Gantry trusts no address, so clients at these need a key too").Error())
	}
	return nil
}

func (acl *plainACL) readAccount(v yamlfile.Value) error {
	a := &plainAccount{at: v}
	err := readQuietly(v, yamlfile.Fields{
		"accessKey": yamlfile.TextInto(&a.name), "secretKey": yamlfile.TextInto(&a.secret), "whiteRemoteAddress": acl.noteAddresses,
		"admin": func(v yamlfile.Value) error {
			choice, err := v.Choice("true", "false")
			a.admin = choice == "true"
			return err
		},
		"defaultTopicPerm": a.topics.readFallback, "topicPerms": a.topics.readList,
		"defaultGroupPerm": a.groups.readFallback, "groupPerms": a.groups.readList,
	})
	switch {
	case err != nil:
		return err
	case a.name == "" || a.secret == "":
		return v.Errorf("an account needs an accessKey and a secretKey")
	case slices.ContainsFunc(acl.accounts, func(other *plainAccount) bool { return other.name == a.name }):
		return v.Errorf("the account %.128s is there twice", a.name)
	case len(a.secret) <= minPasswordBytes:
		acl.warnings = append(acl.warnings, v.Errorf("the secret key of %.128s is short enough to guess; change it", a.name).Error())
	}
	acl.noteRestrictions(a)
	acl.takeGroupTopics(a)
	acl.accounts = append(acl.accounts, a)
	return nil
}

// noteRestrictions finds what an account is denied that its user will be allowed.
func (acl *plainACL) noteRestrictions(a *plainAccount) {
	restrict := func(format string, args ...any) {
		acl.restrictions = append(acl.restrictions, a.at.Errorf(format, args...).Error())
	}
	if a.admin {
		// Apache holds an admin to its permissions, the defaults too, once it lists any.
		listsAny := len(a.topics.names)+len(a.groups.names) > 0
		allowsAll := a.topics.allow(plainPerm{pub: true, sub: true}) && a.groups.allow(plainPerm{sub: true})
		if listsAny && !allowsAll {
			restrict("%.128s is an admin, whom no permission binds in Gantry", a.name)
		}
		return
	}
	for _, name := range a.topics.names {
		group, isDeadLetters := strings.CutPrefix(name, meta.DeadLetterPrefix)
		switch perm := a.topics.of[name]; {
		case isDeadLetters && !perm.sub && a.groups.permOf(group).sub:
			restrict("%.128s may not read %.127s, which goes with the permission for its group", a.name, name)
		case name == meta.TraceTopic && !perm.pub:
			restrict("%.128s may not publish to %s, where any publisher or subscriber can", a.name, name)
		}
	}
}

// takeGroupTopics takes the groups' own topics out of an account's list. Apache keeps a group's
// permissions under the name of its retry topic, so an entry for that can close the group.
func (acl *plainACL) takeGroupTopics(a *plainAccount) {
	a.topics.names = slices.DeleteFunc(a.topics.names, func(name string) bool {
		group, ofGroup := meta.OwningGroup(name)
		if meta.KindOf(name) == meta.RetryTopic && !a.topics.of[name].sub {
			a.groups.set(group, plainPerm{})
		} else if ofGroup {
			acl.warnings = append(acl.warnings, a.at.Errorf("%.127s is left out: it goes with the permissions for the group %.120s", name, group).Error())
		}
		return ofGroup
	})
}

func (p *plainPerms) permOf(name string) plainPerm {
	if perm, listed := p.of[name]; listed {
		return perm
	}
	return p.fallback
}

func (p *plainPerms) set(name string, perm plainPerm) {
	if p.of == nil {
		p.of = map[string]plainPerm{}
	}
	if _, listed := p.of[name]; !listed {
		p.names = append(p.names, name)
	}
	p.of[name] = perm
}

// allow reports whether the default and every listed name have a permission.
func (p *plainPerms) allow(wanted plainPerm) bool {
	lacks := func(has plainPerm) bool { return wanted.pub && !has.pub || wanted.sub && !has.sub }
	return !lacks(p.fallback) && !slices.ContainsFunc(p.names, func(name string) bool { return lacks(p.of[name]) })
}

func parsePerm(at yamlfile.Value, text string) (p plainPerm, _ error) {
	switch strings.TrimSpace(text) {
	case "PUB":
		p.pub = true
	case "SUB":
		p.sub = true
	case "PUB|SUB", "SUB|PUB":
		p = plainPerm{true, true}
	case "DENY":
	default:
		// Apache would take it for DENY, which is seldom what was meant.
		return p, at.Errorf("%.40q is not one of PUB, SUB, PUB|SUB and DENY", text)
	}
	return p, nil
}

func (p *plainPerms) readFallback(v yamlfile.Value) error {
	if v.IsEmpty() {
		return nil
	}
	text, err := v.Text()
	if err == nil {
		p.fallback, err = parsePerm(v, text)
	}
	return err
}

func (p *plainPerms) readList(list yamlfile.Value) error {
	return list.Items(func(v yamlfile.Value) error {
		text, err := v.Text()
		name, perm, found := strings.Cut(text, "=")
		name = strings.TrimSpace(name)
		if err != nil || !found || name == "" || strings.ContainsAny(name, "*!") {
			return v.Errorf("expected NAME=PERMISSION, such as orders=PUB|SUB; Apache has no patterns")
		}
		parsed, err := parsePerm(v, perm)
		p.set(name, parsed)
		return err
	})
}

func (p *plainPerms) patterns(has func(plainPerm) bool) (list []string) {
	prefix := ""
	if has(p.fallback) {
		list, prefix = []string{"*"}, "!"
	}
	for _, name := range p.names {
		if has(p.of[name]) != has(p.fallback) {
			list = append(list, prefix+name)
		}
	}
	return list
}

func (a *plainAccount) settings() Settings {
	pub, sub := func(p plainPerm) bool { return p.pub }, func(p plainPerm) bool { return p.sub }
	role, granted := meta.Admin, meta.Permissions{}
	if !a.admin {
		role = meta.NoRole
		granted = meta.Permissions{Publish: a.topics.patterns(pub), Subscribe: a.topics.patterns(sub), Groups: a.groups.patterns(sub)}
	}
	return Settings{Role: &role, Password: &a.secret, Permissions: func(r *meta.Permissions) { *r = granted }, minPasswordBytes: minImportedBytes}
}
