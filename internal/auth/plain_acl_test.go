package auth

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/gantrymq/gantry/internal/testkit"
)

const adminAccount = "accounts:\n- accessKey: root\n  secretKey: hunter2-of-root\n  admin: true\n"

func TestAccountsKeepTheirKeysAndPermissions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		az, _ := newAuthorizer(t)
		file := "globalWhiteRemoteAddresses:\n- 10.10.103.*\n" + adminAccount + `
- accessKey: narrow
  secretKey: 01234567
  whiteRemoteAddress:
  defaultTopicPerm: DENY
  defaultGroupPerm: SUB
  topicPerms: [topicA=DENY, topicB = PUB|SUB, topicC=SUB]
  groupPerms: [groupA=DENY, groupB=PUB|SUB]
- accessKey: wide
  secretKey: hunter2-of-wide
  defaultTopicPerm: SUB|PUB
  topicPerms: [payments=SUB, '%RETRY%g=SUB']
`
		changes, warnings, err := az.ImportUsers(byAdmin, "acl.yml", []byte(file), false)
		testkit.Must(t, err)
		var got []string
		for _, c := range changes {
			got = append(got, fmt.Sprint(c.After.Name, " ", c.After.Role, " ", c.After.Permissions))
		}
		want := "root admin {[] [] [] [] []}; narrow none {[topicB] [topicB topicC] [] [* !groupA] []}; wide none {[* !payments] [*] [] [] []}"
		if strings.Join(got, "; ") != want || len(warnings) != 3 {
			t.Errorf("got %q, with the warnings %q", got, warnings)
		}
		caller, err := az.ByPassword(t.Context(), from, "narrow", "01234567")
		testkit.Must(t, err)

		again, _, err := az.ImportUsers(byAdmin, "acl.yml", []byte(file), false)
		if err != nil || again[1].Action != "" || !caller.May(Publish, "topicB") {
			t.Errorf("importing it again gave %+v, %v", again, err)
		}
	})
}

func TestABadFileImportsNobodyAndQuotesNoSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		az, _ := newAuthorizer(t)
		for file, cause := range map[string]string{
			"": "has no accounts",
			adminAccount + "- accessKey: app\n  secretKey: @hunter2 'x\n":                            "acl.yml:6: this is not valid YAML",
			adminAccount + "- {accessKey: app, secretKey:hunter2-of-app}\n":                          "acl.yml:5: plain_acl.yml has no such key",
			adminAccount + "- accessKey: app\n":                                                      "acl.yml:5: an account needs",
			adminAccount + "- {accessKey: app, secretKey: short}\n":                                  "acl.yml:5: a password must have 7",
			adminAccount + "- {accessKey: root, secretKey: hunter2-again}\n":                         "root is there twice",
			adminAccount + "- {accessKey: app, secretKey: hunter2-x, topicPerms: [orders=pub]}\n":    `"pub" is not one of`,
			adminAccount + "- {accessKey: app, secretKey: hunter2-x, topicPerms: ['ord*=PUB']}\n":    "Apache has no patterns",
			adminAccount + "- {accessKey: anonymous, secretKey: hunter2-x, defaultTopicPerm: PUB}\n": "permissions only",
			"accounts: [{accessKey: app, secretKey: hunter2-of-app}]":                                "must be an admin",
		} {
			_, _, err := az.ImportUsers(byAdmin, "acl.yml", []byte(file), false)
			testkit.WantError(t, err, cause)
			if strings.Contains(err.Error(), "hunter2") || az.HasUsers() {
				t.Errorf("%q: %v; users: %v", file, err, az.HasUsers())
			}
		}
	})
}
